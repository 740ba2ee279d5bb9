"""Step 5: Export."""

from pathlib import Path

import numpy as np
from napari.layers import Labels

from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.image_view import ImageView
from topotrace.gui.overlay import undisturbed
from topotrace.gui.planes import Plane, calibration, data_shape, placement
from topotrace.gui.session import Session
from topotrace.io.exports import export
from topotrace.metrics.measurements import measure
from topotrace.workspace.work import on_plane


class Exporting:
    def __init__(self, session: Session) -> None:
        self.session, self.lane = session, session.lane(stoppable=False)

    def accepted(self) -> tuple[ImageView, tuple[Region, ...]]:
        view = self.session.view
        if view is None or not view.document.work.accepted:
            raise TopoTraceError("Accept some regions first.")
        if self.lane.busy:
            raise TopoTraceError("An export is being written.")
        return view, view.document.work.accepted

    def suggested_stem(self) -> Path:
        image = self.accepted()[0].image
        source = image.source.path
        return (
            Path(source).with_suffix("") if source else Path.home() / image.name.replace("/", "-")
        )

    def export(self, stem: Path) -> None:
        view, regions = self.accepted()
        image = view.image
        planes = {plane: calibration(image, plane) for plane in set(map(Plane.of, regions))}

        def work() -> list[Path]:
            rows = [
                row
                for plane in sorted(planes, key=lambda plane: plane.index)
                for row in measure(on_plane(regions, plane.key), plane.read(image), planes[plane])
            ]
            return export(stem, regions, data_shape(image), rows)

        def done(paths: list[Path]) -> None:
            self.session.said.emit(f"Wrote {', '.join(path.name for path in paths)}.")

        self.lane.start(work, done)

    def to_layer(self) -> None:
        """A new layer each time: the user may have painted in the last one."""
        view, regions = self.accepted()
        shape = data_shape(view.image)

        def done(labels: np.ndarray) -> None:
            layer = Labels(labels, name=f"{view.image.name} labels", **placement(view.image))
            with undisturbed(self.session.viewer):
                self.session.viewer.add_layer(layer)

        self.lane.start(lambda: to_labels(regions, shape), done)
