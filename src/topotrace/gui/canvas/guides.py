"""Lines that come and go: a run under way, what the mouse would do, and where doubt lies."""

from collections.abc import Sequence

import numpy as np

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.curves.rings import closed, side_lengths
from topotrace.gui.canvas.debouncer import Debouncer
from topotrace.gui.canvas.line_layer import LineLayer, in_stack

_PAUSE_MS = 8  # between making the layer, adding it and filling it
_CIRCLE_SIDES = 32
_BAND_WIDTH = 14  # pixels on the screen, where the doubt is complete
_BAND_STEP = 7  # pixels on the screen between the band's lines, so that the edge shows through
_MIN_DOUBT = 0.3  # the band leaves out what is less doubtful


class Guides:
    """Several drawings share one layer, each under its own name."""

    def __init__(self, lines: LineLayer) -> None:
        self.lines = lines
        self.parts: dict[str, np.ndarray] = {}  # sides, in the coordinates of the whole stack
        self.is_put_away = False
        self.drawing = Debouncer(self.draw, _PAUSE_MS)

    def show(self, name: str, sides: np.ndarray, plane: Plane) -> None:
        self.parts[name] = in_stack(sides, plane)
        self.draw()

    def hide(self, name: str) -> None:
        if self.parts.pop(name, None) is not None:
            self.draw()

    def show_band(self, region: Region, doubts: Sequence[np.ndarray]) -> None:
        """Draw a band along a region's rings that is as wide as each vertex is doubtful."""
        pixel = self.lines.line_width(1)
        bands = [_band(*pair, pixel) for pair in zip(region.rings, doubts, strict=True)]
        self.show("band", np.concatenate(bands), region.lies_in)

    def draw(self) -> None:
        if not self.parts or self.is_put_away or self.lines.image not in self.lines.viewer.layers:
            self.lines.hide()
        elif self.lines.layer is None:
            if not self.lines.make_ready():
                self.lines.open()
            self.drawing.request()
        else:
            self.lines.draw(np.concatenate(list(self.parts.values())))


class Guide:
    """One of the drawings, such as the outlines of a run that is under way."""

    def __init__(self, guides: Guides, name: str) -> None:
        self._guides, self._name = guides, name

    @property
    def showing(self) -> bool:
        return len(self._guides.parts.get(self._name, ())) > 0

    def show(self, sides: np.ndarray, plane: Plane) -> None:
        self._guides.show(self._name, sides, plane)

    def hide(self) -> None:
        self._guides.hide(self._name)


def path_sides(path: np.ndarray) -> np.ndarray:
    return np.stack([path[:-1], path[1:]], axis=1)


def circle_sides(centre: np.ndarray, radius: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, _CIRCLE_SIDES + 1)
    return path_sides(centre + radius * np.column_stack([np.sin(angles), np.cos(angles)]))


def box_sides(corner: np.ndarray, opposite: np.ndarray) -> np.ndarray:
    (top, left), (bottom, right) = corner, opposite
    return path_sides(
        closed(np.array([(top, left), (top, right), (bottom, right), (bottom, left)]))
    )


def _band(ring: np.ndarray, doubts: np.ndarray, pixel: float) -> np.ndarray:
    """Return lines across a ring. `pixel` is the size of one of the screen's in the image."""
    travelled = np.append(0, np.cumsum(side_lengths(ring)))
    places = np.arange(0, travelled[-1], _BAND_STEP * pixel)
    points = np.column_stack([np.interp(places, travelled, axis) for axis in closed(ring).T])
    doubt = np.interp(places, travelled, np.append(doubts, doubts[0]))
    along = np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0)
    angles = np.arctan2(*along.T)
    across = np.column_stack([np.cos(angles), -np.sin(angles)])
    across *= (doubt * _BAND_WIDTH * pixel / 2)[:, None]
    return np.stack([points - across, points + across], axis=1)[doubt >= _MIN_DOUBT]
