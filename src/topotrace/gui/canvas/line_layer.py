"""Outlines that only need to be seen. A Vectors layer redraws many times faster than Shapes."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from napari.layers import Vectors
from napari.viewer import ViewerModel

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.gui.canvas.colours import YELLOW
from topotrace.gui.canvas.layer_source import LayerSource
from topotrace.gui.canvas.overlay import Overlay

_ALLOCATION_STEP = 2048  # lines that are allotted at a time


def sides_of(regions: Iterable[Region]) -> np.ndarray:
    return ring_sides([ring for region in regions for ring in region.rings])


def ring_sides(rings: Sequence[np.ndarray]) -> np.ndarray:
    """Return the start and the end of each side of the rings, as (N, 2, 2)."""
    if not rings:
        return np.empty((0, 2, 2))
    starts = np.concatenate(rings)
    lasts = np.cumsum([len(ring) for ring in rings]) - 1
    following = np.arange(1, len(starts) + 1)
    following[lasts] = np.append(0, lasts[:-1] + 1)
    return np.stack([starts, starts[following]], axis=1)


def sides_round(mask: np.ndarray, window: tuple[slice, ...]) -> np.ndarray:
    """Return the pixel edges round a mask that fills a window."""
    padded = np.pad(mask, 1)
    across = np.argwhere(padded[1:] != padded[:-1])
    down = np.argwhere(padded[:, 1:] != padded[:, :-1])
    sides = [across[:, None] + [(0, -1), (0, 0)], down[:, None] + [(-1, 0), (0, 0)]]
    return np.concatenate(sides) + [span.start for span in window] - 0.5


def sides_between(labels: np.ndarray) -> np.ndarray:
    """Return the pixel edges between unequal labels."""
    across = np.argwhere(labels[1:] != labels[:-1])
    down = np.argwhere(labels[:, 1:] != labels[:, :-1])
    sides = [across[:, None] + [(1, 0), (1, 1)], down[:, None] + [(0, 1), (1, 1)]]
    return np.concatenate(sides) - 0.5


def in_stack(sides: np.ndarray, plane: Plane) -> np.ndarray:
    """Return a plane's sides in the coordinates of the whole stack."""
    return np.stack([plane.embed(sides[:, 0]), plane.embed(sides[:, 1])], axis=1)


class LineLayer(Overlay):
    """Lines are rewritten in place, and hidden by shrinking to nothing: any other change makes
    napari draw the layer's thumbnail, which takes a tenth of a second."""

    def __init__(
        self, viewer: ViewerModel, source: LayerSource, suffix: str, colour: str = YELLOW
    ) -> None:
        super().__init__(viewer, source, suffix)
        self.colour = colour
        self._is_tinted = False

    @property
    def showing(self) -> bool:
        return self.layer is not None and bool(self.layer.data[:, 1].any())

    def open(self) -> Vectors:
        return self.ensure(Vectors, self._nothing(), **self._style())

    def make_ready(self) -> bool:
        """Make the layer without adding it, and say whether that had to be done."""
        return self.prepare(Vectors, self._nothing(), **self._style())

    def _nothing(self) -> np.ndarray:
        """Return one line without length. From it, those that are added later take their colour."""
        return np.zeros((1, 2, self.image.ndim))

    def _style(self) -> dict[str, Any]:
        return {"vector_style": "line", "edge_color": self.colour, "opacity": 1}

    def draw(
        self, sides: np.ndarray, most: int = 16_000, colours: np.ndarray | None = None
    ) -> None:
        """Draw (N, 2, axes) starts and ends. Too many are thinned to a dashed line."""
        if not len(sides):
            self.hide()
            return
        stride = math.ceil(len(sides) / most)
        sides = sides[::stride]
        layer = self.open()
        starts, ends = sides[:, 0], sides[:, 1]
        fits = len(sides) <= len(layer.data) <= 4 * len(sides) + _ALLOCATION_STEP
        room = (
            len(layer.data) if fits else math.ceil(len(sides) / _ALLOCATION_STEP) * _ALLOCATION_STEP
        )
        vectors = np.zeros((room, 2, starts.shape[1]))
        vectors[:, 0] = starts[0]
        vectors[: len(sides), 0], vectors[: len(sides), 1] = starts, ends - starts
        if not layer.visible:
            layer.visible = True  # first, since a hidden layer keeps the slice of its old data
        if layer.edge_width != self.line_width():
            layer.edge_width = self.line_width()
        if fits:
            layer.data[:] = vectors
            layer.refresh(thumbnail=False, extent=False, highlight=False)
        else:
            layer.data = vectors
        if colours is not None:
            layer.edge_color = np.resize(colours[::stride], (room, colours.shape[1]))
        elif self._is_tinted:
            layer.edge_color = self.colour
        self._is_tinted = colours is not None

    def hide(self) -> None:
        if self.layer is not None and self.showing:
            self.layer.data[:, 1] = 0
            self.layer.refresh(thumbnail=False, extent=False, highlight=False)
