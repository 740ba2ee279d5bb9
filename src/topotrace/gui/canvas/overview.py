"""A picture of the outlines that a Shapes layer has no room for."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QImage, QPainter, QTransform

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.curves.region_index import RegionIndex
from topotrace.gui.canvas.painting import LINE_WIDTH, draw_outlines

_BATCH_SIZE = 300  # regions that are drawn between two turns of the event loop
_MIN_ID_WIDTH = 16  # pixels on the screen, of an object whose id is written


@dataclass
class Overview:
    """The picture is of one view of one plane. It moves with the camera until another is ready."""

    regions: RegionIndex  # on the plane
    plane: Plane
    transform: QTransform  # to the picture
    size: tuple[int, int]  # the height and the width
    colour_of: Callable[[Region], str | None]  # None for a region that is to be left out
    is_filled: bool
    shows_ids: bool

    def __post_init__(self) -> None:
        self.picture = QImage(*self.size[::-1], QImage.Format.Format_ARGB32_Premultiplied)
        self.picture.fill(0)

    def draw(self) -> Iterator[None]:
        """Draw all that is in view, in short steps."""
        regions = self._regions_in(QRectF(self.picture.rect()))
        for start in range(0, len(regions), _BATCH_SIZE):
            with QPainter(self.picture) as painter:
                self._draw(painter, regions[start : start + _BATCH_SIZE])
            yield

    def redraw(self, changed: Collection[Region]) -> None:
        """Draw anew just the places of regions that have gone or changed colour."""
        for region in changed:
            box = self._box_of(region).adjusted(-LINE_WIDTH, -LINE_WIDTH, LINE_WIDTH, LINE_WIDTH)
            box = box.intersected(QRectF(self.picture.rect())).toAlignedRect()
            if region.lies_in == self.plane and not box.isEmpty():
                with QPainter(self.picture) as painter:
                    painter.setClipRect(box)
                    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
                    painter.fillRect(box, Qt.GlobalColor.black)
                    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceOver)
                    self._draw(painter, self._regions_in(QRectF(box)))

    def paint(self, painter: QPainter, transform: QTransform) -> None:
        painter.save()
        painter.setTransform(self.transform.inverted()[0] * transform)
        painter.drawImage(0, 0, self.picture)
        painter.restore()

    def _box_of(self, region: Region) -> QRectF:
        top, left, bottom, right = region.bounds
        return self.transform.mapRect(QRectF(top, left, bottom - top, right - left))

    def _regions_in(self, box: QRectF) -> list[Region]:
        box = box.adjusted(-LINE_WIDTH, -LINE_WIDTH, LINE_WIDTH, LINE_WIDTH)
        return self.regions.in_box(self.transform.inverted()[0].mapRect(box).getCoords())

    def _draw(self, painter: QPainter, regions: Sequence[Region]) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        drawn = {region: colour for region in regions if (colour := self.colour_of(region))}
        draw_outlines(painter, drawn, self.transform, self.is_filled)
        if self.shows_ids:
            self._write_ids(painter, list(drawn))

    def _write_ids(self, painter: QPainter, regions: Sequence[Region]) -> None:
        painter.setPen(Qt.GlobalColor.white)
        for region in regions:
            box, text = self._box_of(region), str(region.label)
            if box.width() >= max(painter.fontMetrics().horizontalAdvance(text), _MIN_ID_WIDTH):
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
