"""Outlines that only need to be seen. A Vectors layer redraws many times faster than Shapes."""

from collections.abc import Iterable

import numpy as np
from napari.layers import Layer, Vectors
from napari.viewer import ViewerModel

from topotrace.curves.region import Region
from topotrace.gui.overlay import YELLOW, Overlay
from topotrace.gui.planes import Plane


def sides_of(regions: Iterable[Region]) -> np.ndarray:
    rings = [ring for region in regions for ring in region.rings]
    sides = [np.stack([ring, np.roll(ring, -1, axis=0)], axis=1) for ring in rings]
    return np.concatenate([np.empty((0, 2, 2)), *sides])


def sides_round(mask: np.ndarray, window: tuple[slice, ...]) -> np.ndarray:
    """The pixel edges round a mask that fills a window."""
    padded = np.pad(mask, 1)
    across, down = (
        np.argwhere(padded[1:] != padded[:-1]),
        np.argwhere(padded[:, 1:] != padded[:, :-1]),
    )
    sides = [across[:, None] + [(0, -1), (0, 0)], down[:, None] + [(-1, 0), (0, 0)]]
    return np.concatenate(sides) + [span.start for span in window] - 0.5


class LineLayer(Overlay):
    def __init__(
        self, viewer: ViewerModel, image: Layer, suffix: str, colour: str = YELLOW
    ) -> None:
        super().__init__(viewer, image, suffix)
        self.colour = colour

    def open(self) -> Vectors:
        nothing = np.zeros((0, 2, self.image.ndim))
        return self.ensure(
            Vectors, nothing, vector_style="line", edge_color=self.colour, opacity=1, visible=False
        )

    def show(self, sides: np.ndarray, plane: Plane, most: int = 16_000) -> None:
        """Draw (N, 2, 2) starts and ends. Too many are thinned to a dashed line."""
        if not len(sides):
            self.hide()
            return
        sides = sides[:: -(-len(sides) // most)]
        starts, ends = plane.embed(sides[:, 0]), plane.embed(sides[:, 1])
        vectors = np.zeros((-(-len(sides) // 2048) * 2048, *(2, starts.shape[1])))
        vectors[:, 0] = starts[0]
        vectors[: len(sides), 0], vectors[: len(sides), 1] = starts, ends - starts
        layer = self.open()
        if layer.visible and (len(layer.data), layer.edge_width) == (
            len(vectors),
            self.line_width(),
        ):
            layer.data[:] = vectors
            layer.refresh(thumbnail=False, extent=False, highlight=False)
        else:
            layer.data, layer.edge_width = vectors, self.line_width()
            layer.edge_color, layer.visible = self.colour, True

    def hide(self) -> None:
        if self.layer is not None:
            self.layer.visible = False
