"""Step 5: Export, and importing outlines from other programs."""

from pathlib import Path

import numpy as np
from napari.layers import Labels

from topotrace.curves.raster import Window, to_labels
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.image_view import ImageView
from topotrace.gui.origins import source_of
from topotrace.gui.overlay import undisturbed
from topotrace.gui.patches import PlaneReader, is_large
from topotrace.gui.planes import Plane, calibration, data_shape, is_stand_in, placement
from topotrace.gui.session import Session
from topotrace.gui.tools.saving import Saving
from topotrace.gui.tools.targets import with_free_labels
from topotrace.io.exports import Outlined, export
from topotrace.io.models import digest
from topotrace.io.regions import read_found
from topotrace.metrics.measurements import measure
from topotrace.workspace.work import Work, on_plane


class Exporting:
    def __init__(self, session: Session) -> None:
        self.session, self.lane = session, session.lane(stoppable=False)
        self.importing = session.lane()

    def accepted(self) -> tuple[ImageView, tuple[Region, ...]]:
        view = self.session.view
        if view is None or not view.document.work.accepted:
            raise TopoTraceError("Accept some regions first.")
        if self.lane.busy:
            raise TopoTraceError("An export is being written.")
        return view, view.document.work.accepted

    def suggested_stem(self) -> Path:
        if self.session.view is None:
            return Path.home() / "untitled"
        image = self.session.view.image
        source = source_of(image)
        return source.with_suffix("") if source else Path.home() / image.name.replace("/", "-")

    def export(self, stem: Path) -> None:
        view, regions = self.accepted()
        image, work, recipe, model = (
            view.image,
            view.document.work,
            self.session.recipe,
            self.session.model,
        )
        if is_stand_in(image):
            recipe = recipe.with_options(overlay=False)
        planes = {plane: calibration(image, plane) for plane in set(map(Plane.of, regions))}

        def read(region: Region | None, window: Window) -> np.ndarray:
            return Plane.of(region or regions[0]).read(image, window)

        def pixels_of(plane: Plane) -> np.ndarray | PlaneReader | None:
            if is_stand_in(image):
                return None
            return PlaneReader(image, plane) if is_large(image, plane) else plane.read(image)

        def write() -> list[Path]:
            rows = [
                row
                for plane in sorted(planes, key=lambda plane: plane.index)
                for row in measure(on_plane(regions, plane.key), pixels_of(plane), planes[plane])
            ]
            outlined = Outlined(
                (source_of(image) or Path(image.name)).name, data_shape(image), regions, rows, read
            )
            return export(stem, outlined, recipe, model=model and digest(model))

        def done(paths: list[Path]) -> None:
            if recipe.export.geojson or recipe.export.rois:
                self.session.tool(Saving).mark_safe(view, work)
            endings = ", ".join(path.name.removeprefix(stem.name) for path in paths)
            lacking = " The image is missing, so no intensities." if is_stand_in(image) else ""
            self.session.said.emit(f"Wrote {stem.name}{endings}.{lacking}")

        self.lane.start(write, done)

    def to_layer(self) -> None:
        """A new layer each time: the user may have painted in the last one."""
        view, regions = self.accepted()
        shape = data_shape(view.image)

        def done(labels: np.ndarray) -> None:
            layer = Labels(labels, name=f"{view.image.name} labels", **placement(view.image))
            with undisturbed(self.session.viewer):
                self.session.viewer.add_layer(layer)

        self.lane.start(lambda: to_labels(regions, shape), done)

    def importable(self) -> tuple[ImageView, Plane]:
        if self.importing.busy:
            raise TopoTraceError("A file is being imported.")
        return self.session.here()

    def import_regions(self, path: Path) -> None:
        """Accept a file's outlines. Those that name no plane go on the one in view."""
        view, plane = self.importable()
        before = view.document.work

        def read() -> tuple[list[list[Region]], Work, int]:
            found = read_found(path)
            regions = [
                r if len(r.plane) == len(plane.index) else plane.place(r) for r in found.regions()
            ]
            objects = with_free_labels([[r] for r in regions], {r.label for r in before.accepted})
            return objects, before.accept(objects), found.skipped

        def done(result: tuple[list[list[Region]], Work, int]) -> None:
            objects, work, skipped = result
            now = view.document.work
            view.document.commit(work if now is before else now.accept(objects))
            count = len({r.label for r in work.accepted}) - len({r.label for r in before.accepted})
            words = f"Imported {count} of {len(objects)} objects; overlaps are clipped."
            self.session.said.emit(
                f"{words} Skipped {skipped} without an area." if skipped else words
            )

        self.importing.start(read, done, image=view)
