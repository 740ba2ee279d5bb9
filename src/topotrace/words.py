"""Wording that messages share."""


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 hole" or "2 holes"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"
