"""Wording that messages share."""


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 hole" or "2 holes"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some_names(names: list[str], shown: int = 5) -> str:
    """List the first few names, and count the rest."""
    rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest


def rounded(value: float) -> str:
    """Write a number to three digits, or whole if it has more."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
