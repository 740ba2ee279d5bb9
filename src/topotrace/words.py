"""Wording that messages share."""

UNNAMED_GROUP = "objects"  # what a user reads for the group None, until it is given a name
_SINGULARS = {
    "nuclei": "nucleus",
    "nucleoli": "nucleolus",
    "foci": "focus",
    "puncta": "punctum",
    "mitochondria": "mitochondrion",
    "bacteria": "bacterium",
    "glomeruli": "glomerulus",
    "cilia": "cilium",
    "colonies": "colony",
    "bodies": "body",
}


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 hole" or "2 holes"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def group_title(group: str | None) -> str:
    """Return a group's name as a user reads it."""
    return group or UNNAMED_GROUP


def counted_objects(number: int, group: str | None) -> str:
    """Count a group's objects in the user's word, as in "50 nuclei" or "1 nucleus".

    A name that is no plural describes them instead, as in "3 myelin objects".
    """
    name = group_title(group)
    last = name.split()[-1]
    if last.lower() in _SINGULARS:
        singular = name.removesuffix(last) + _SINGULARS[last.lower()]
    elif name.endswith("s") and not name.endswith(("ss", "us", "is")):
        singular = name[: -2 if name.endswith(("sses", "ches", "shes", "xes")) else -1]
    else:
        name, singular = f"{name} objects", f"{name} object"
    return f"{number:,} {singular if number == 1 else name}"


def some_names(names: list[str], shown: int = 5) -> str:
    """List the first few names, and count the rest."""
    rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest


def rounded(value: float) -> str:
    """Write a number to three digits, or whole if it has more."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
