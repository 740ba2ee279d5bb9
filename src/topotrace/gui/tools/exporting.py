"""Export the accepted objects as files, or as a Labels layer."""

from pathlib import Path

import numpy as np
from napari.layers import Labels

from topotrace.curves.raster import to_labels
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.coordinates import placement
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.overlay import keeping_selection
from topotrace.gui.session.session import Session
from topotrace.gui.tools.autosave import Autosave
from topotrace.gui.tools.colouring import ColourTool
from topotrace.gui.tools.doubting import DoubtTool
from topotrace.gui.tools.grouping import GroupTool
from topotrace.io.exports import export, export_paths
from topotrace.io.models import digest
from topotrace.jobs.analysis import analyse
from topotrace.parameters import Recipe


class ExportTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._folder = Path.home()  # of the last export, for an image that has no file
        self._runner = session.runners.add(stoppable=False)

    def require_accepted(self) -> ImageView:
        view = self.session.view
        if view is None or not view.document.work.objects:
            raise TopoTraceError("Accept some objects first.")
        if self._runner.busy:
            raise TopoTraceError("An export is being written.")
        return view

    def suggested_stem(self) -> Path:
        if self.session.view is None:
            return Path.home() / "untitled"
        source = self.session.view.source
        if source.path:
            return source.path.with_suffix("")
        return self._folder / source.name.replace("/", "-")

    def paths(self, stem: Path) -> list[Path]:
        """List the files that `export` would write."""
        view = self.require_accepted()
        work = view.document.work
        return export_paths(stem, self._recipe(view), work.groups, view.source, work.accepted)

    def export(self, stem: Path) -> None:
        view = self.require_accepted()
        source, work, paths = view.source, view.document.work, self.paths(stem)
        recipe, model = self._recipe(view), self.session.workspace.model
        groups = view.document.completed(self.session.tool(GroupTool).job())
        self._folder = stem.parent
        with_doubts = self.session.tool(DoubtTool).doubt_annotator(view)
        style = self.session.tool(ColourTool).overlay_style(view)

        def write() -> None:
            doubted, has_pixels = with_doubts(work.accepted), not source.is_stand_in
            regions, rows, tables = analyse(doubted, source, groups, intensities=has_pixels)
            export(
                stem,
                source,
                regions,
                rows,
                recipe,
                groups=groups,
                tables=tables,
                style=style,
                model=model and digest(model),
            )

        def done(_: None) -> None:
            if recipe.export.geojson or recipe.export.rois:
                self.session.tool(Autosave).mark_safe(view, work)
            lacking = " The image is missing, so no intensities." if source.is_stand_in else ""
            self.session.said.emit(f"Wrote {len(paths)} files that begin {stem.name}.{lacking}")

        self._runner.start(write, done)

    def to_layer(self) -> None:
        """Add the group in use as a new Labels layer. The user may have painted in the last one."""
        view = self.require_accepted()
        regions = view.document.work.accepted_in(view.document.group)

        def done(labels: np.ndarray) -> None:
            layer = Labels(labels, name=f"{view.source.name} labels", **placement(view.image))
            with keeping_selection(self.session.viewer):
                self.session.viewer.add_layer(layer)

        self._runner.start(lambda: to_labels(regions, view.source.shape), done)

    def _recipe(self, view: ImageView) -> Recipe:
        recipe = self.session.workspace.recipe
        return recipe.with_options(overlay=False) if view.source.is_stand_in else recipe
