"""Leica's LIF files."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import liffile

from topotrace.io.readers.stored import LAZY_FROM, Series, Stored, by_position
from topotrace.io.readers.units import step_of, step_of_metres

_CHANNELS = ("C", "λ", "Λ")  # detectors, and the wavelengths of emission and of excitation
_POSITION = "M"


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List each image of a project, and each position in one, as a series."""
    lazy = path.stat().st_size >= LAZY_FROM
    with liffile.LifFile(path) as file:
        found = []
        for image in file.images:
            whole = Series(image.path, partial(_load, image, lazy))
            found += by_position(whole, image.sizes, _POSITION)
        yield found


def _load(image: Any, lazy: bool) -> Stored:
    letters = [
        "C" if name.startswith(_CHANNELS) else name if name in set("TZYXSM") else "N"
        for name in image.sizes
    ]
    if "Y" not in letters and "Z" in letters:  # a section along the optical axis
        letters[letters.index("Z")] = "Y"
    steps = {}
    for name, letter in zip(image.sizes, letters, strict=True):
        if letter in "TZYX" and len(places := image.coords.get(name, ())) > 1:
            size = places[1] - places[0]
            steps[letter] = step_of(size, "second") if letter == "T" else step_of_metres(size)
    data = image.asarray(out="memmap" if lazy else None)
    return Stored(data, "".join(letters), steps, rgb=image.sizes.get("S") == 3)
