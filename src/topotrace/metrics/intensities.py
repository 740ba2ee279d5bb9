"""The pixels inside an object, and their statistics for each channel and stain."""

import math
import re
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from topotrace.curves.raster import erase, rasterise
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.imaging.white import WHITE_OF_8_BITS

STATISTICS = ("mean", "median", "sd", "min", "max", "sum")
CYTOPLASM, NUCLEUS = "cytoplasm_", "nucleus_"
BACKGROUND, CORRELATION = "background", "correlation_"
NUCLEUS_SHAPES = (
    "area",
    "perimeter",
    "circularity",
    "solidity",
    "major_axis",
    "minor_axis",
    "volume",
)
COLOURS = ("red", "green", "blue")
# Each stain's density in red, green and blue, from Ruifrok and Johnston (2001).
STAINS = {"haematoxylin": (0.65, 0.70, 0.29), "DAB": (0.27, 0.57, 0.78)}

# Least squares leaves a residual at right angles to both stains, as QuPath's H-DAB does.
_UNMIXING = np.linalg.pinv([np.divide(each, np.linalg.norm(each)) for each in STAINS.values()])
_MAX_CORRELATED = 8  # channels; the number of pairs grows with the square
_MIN_LIGHT = 1 / 255  # of white; black would have an infinite density


class Intensities:
    """This measures the channels of one image, and knows their columns."""

    def __init__(self, channels: Sequence[str], rgb: bool, white: float | None = None) -> None:
        self._white = white or WHITE_OF_8_BITS
        count = self._channel_count = len(channels)
        self._rgb = rgb and count > 1
        if self._rgb and count not in (3, 4):
            raise TopoTraceError(f"An RGB image has three channels, or four; this has {count}.")
        if count == 1:
            self.mean_columns, endings = ["mean"], [""]
        else:
            self.mean_columns = ["mean", *(f"mean_{number}" for number in range(1, count + 1))]
            names = [*(*COLOURS, "alpha")[:count], *STAINS] if rgb else channel_words(channels)
            endings = [f"_{name}" for name in names]
        self.columns = [statistic + ending for ending in endings for statistic in STATISTICS]
        self.cytoplasm_columns = [CYTOPLASM + column for column in self.columns]
        self.background_columns = [BACKGROUND + ending for ending in endings]
        are_correlated = not self._rgb and count <= _MAX_CORRELATED
        self._pairs = list(combinations(range(count), 2)) if are_correlated else []
        self.correlation_columns = [
            CORRELATION + endings[first][1:] + endings[second] for first, second in self._pairs
        ]

    def of_object(self, pieces: Sequence[Region], image: Any) -> dict[str, Any]:
        """Return an object's means over all channels and by number, and all its statistics."""
        return self.of_values(values_inside(pieces, image))

    def of_values(self, values: np.ndarray) -> dict[str, Any]:
        """Do as `of_object` does, with the object's (N, channels) values."""
        statistics = self._statistics(values)
        means = statistics[:: len(STATISTICS)][: self._channel_count]
        row = dict(zip(self.columns, statistics, strict=True)) | self._correlations(values)
        return row | dict(zip(self.mean_columns, [sum(means) / len(means), *means], strict=False))

    def of_cytoplasm(
        self, pieces: Sequence[Region], nuclei: Sequence[Region], image: Any
    ) -> dict[str, float]:
        """Return the statistics of an object without the pixels of its nuclei."""
        return self.of_cytoplasm_values(values_inside(pieces, image, without=nuclei))

    def of_cytoplasm_values(self, values: np.ndarray) -> dict[str, float]:
        """Do as `of_cytoplasm` does, with the cytoplasm's (N, channels) values."""
        return dict(zip(self.cytoplasm_columns, self._statistics(values), strict=True))

    def of_background_values(self, values: np.ndarray) -> dict[str, Any]:
        """Return the medians of the (N, channels) values round an object."""
        if not len(values):
            return dict.fromkeys(self.background_columns)
        medians = _medians(self._ordered(values)).tolist()
        return dict(zip(self.background_columns, medians, strict=True))

    def _ordered(self, values: np.ndarray) -> np.ndarray:
        """Return a sorted row of values for each channel and stain."""
        if self._rgb:
            values = np.column_stack([values, stain_densities(values[:, :3], self._white)])
        ordered = np.array(values.T, float, order="C")
        ordered.sort()
        return ordered

    def _correlations(self, values: np.ndarray) -> dict[str, Any]:
        """Return Pearson's r for each pair of channels. It is None if either is constant."""
        if not (self._pairs and len(values)):
            return dict.fromkeys(self.correlation_columns)
        centred = np.array(values.T, float, order="C")
        centred -= values[0, :, None]  # a constant channel becomes exactly 0
        centred -= centred.sum(axis=1, keepdims=True) / len(values)
        products = (centred @ centred.T).tolist()
        correlations = {}
        for column, (first, second) in zip(self.correlation_columns, self._pairs, strict=True):
            spread = math.sqrt(products[first][first] * products[second][second])
            correlations[column] = products[first][second] / spread if spread else None
        return correlations

    def _statistics(self, values: np.ndarray) -> list[float]:
        count = len(values)
        if not count:
            return [math.nan] * len(self.columns)
        ordered = self._ordered(values)
        total = ordered.sum(axis=1)
        mean = total / count
        median = _medians(ordered)
        sd = np.sqrt(np.square(ordered - mean[:, None]).sum(axis=1) / max(count - 1, 1))
        return np.array([mean, median, sd, ordered[:, 0], ordered[:, -1], total]).T.ravel().tolist()


def _medians(ordered: np.ndarray) -> np.ndarray:
    count = ordered.shape[1]
    return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2


def nucleus_columns(intensities: Intensities | None) -> dict[str, str]:
    """Return the columns that a cell has of its nucleus, each with the nucleus's own column."""
    own = (*NUCLEUS_SHAPES, *(intensities.columns if intensities else ()))
    return {NUCLEUS + column: column for column in own}


def of_nucleus(row: dict[str, Any], intensities: Intensities | None) -> dict[str, Any]:
    """Return what a cell's row takes from that of its nucleus."""
    return {name: row[own] for name, own in nucleus_columns(intensities).items() if own in row}


def channel_words(channels: Sequence[str]) -> list[str]:
    """Return what each channel is called in columns: its name, or its number if it has none.

    A name that two channels share, or that is another channel's number, gains its own number.
    """
    numbers = [str(number) for number in range(1, len(channels) + 1)]
    words = [
        number if name == f"channel {number}" else _plain_word(name) or number
        for name, number in zip(channels, numbers, strict=True)
    ]
    while True:
        taken = [word.casefold() for word in words] + numbers
        unique = [
            word if word == number or taken.count(word.casefold()) == 1 else f"{word}_{number}"
            for word, number in zip(words, numbers, strict=True)
        ]
        if unique == words:
            return words
        words = unique


def _plain_word(name: str) -> str:
    """Return a name with underscores for spaces and punctuation. Signs stay, as in CD4+."""
    return re.sub(r"[^\w+.-]+", "_", name).strip("_")


def stain_densities(colours: np.ndarray, white: float) -> np.ndarray:
    """Return the optical density of each stain in (N, 3) colours."""
    densities = -np.log10(np.maximum(colours.astype(float) / white, _MIN_LIGHT))
    return densities @ _UNMIXING


def values_inside(
    pieces: Sequence[Region], image: Any, without: Sequence[Region] = ()
) -> np.ndarray:
    """Return the regions' pixels as (N, channels), but for those with a missing value."""
    parts = []
    for piece in pieces:
        window, mask = rasterise(piece, image.shape[:2])
        for other in without:
            erase(other, window, mask)
        parts.append(np.atleast_3d(image[window])[mask])
    values = np.concatenate(parts)
    return values[np.isfinite(values).all(axis=1)] if values.dtype.kind == "f" else values
