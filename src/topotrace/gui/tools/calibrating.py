"""An image's calibration: from its file where napari's reader left it out, or as typed."""

from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np

from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.file_layers import channel_levels, layers_of, title_of
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.layer_source import ORIGIN, LayerSource, claimed_origin, finest_level
from topotrace.gui.canvas.layer_units import scale_layers
from topotrace.gui.projects import origins
from topotrace.gui.session.session import Session
from topotrace.imaging.fingerprint import fingerprint, has_fingerprint
from topotrace.imaging.stacks import depth_axis_of, time_axis_of, voxel_size
from topotrace.io.images import ImageFile, open_images
from topotrace.jobs.groups import pixel_size_of
from topotrace.jobs.units import with_image_units
from topotrace.metrics.units import Sampling
from topotrace.words import counted
from topotrace.workspace.project import AxesRecord, Origin


class _Reading(NamedTuple):
    """What our reader makes of a file that napari's reader opened."""

    files: list[ImageFile]
    is_misread: bool  # napari shows channels as slices, other values, or only the first series


class CalibrateTool:
    """Steps are noted beside the layer, since masks that are opened later would miss a scaled one.

    The layer gets them only when napari's scale bar is shown, which reads nothing else.
    """

    def __init__(self, session: Session) -> None:
        self.session = session
        self._runner = session.runners.add()
        self._looked_at: WeakSet[ImageView] = WeakSet()
        self._looking = session.runners.debounce(self._look_at_files)  # once all channels are in
        session.images.added.connect(self.look_at_new_images)
        session.rested.connect(self._serve_scale_bar)
        session.viewer.canvas.overlays.scale_bar.events.visible.connect(self._serve_scale_bar)

    def look_at_new_images(self, *_: ImageView) -> None:
        """Read their files' descriptions. With every dock closed, layers are left alone."""
        if self.session.open_docks:
            self._looking.request()

    def add_file(self, file: ImageFile, scaled: bool = False) -> ImageView:
        """Show a file with its calibration. Unless `scaled`, it is in pixels, as from Ctrl+O."""
        view = self.session.images.add(layers_of(file, title_of(file), scaled))
        if not scaled:
            view.source.describe(_axes_of(file))
        return view

    def set_pixel_size(self, size: float, unit: str) -> None:
        """Make the pixels of the image in use square, and of this size."""
        self._set_step([-2, -1], size, unit, is_typed=True)

    def set_z_step(self, size: float, unit: str) -> None:
        if (axis := depth_axis_of(self.session.require_view().source)) is not None:
            self._set_step([axis], size, unit, is_z_step_typed=unit != "pixel")

    def set_frame_interval(self, size: float, unit: str) -> None:
        if (axis := time_axis_of(self.session.require_view().source)) is not None:
            self._set_step([axis], size, unit, is_interval_typed=unit != "pixel", frame_times=())

    def name_axes(self, names: str) -> None:
        """Give the axes letters. A z step that was typed for what proves to be time is dropped."""
        source = self.session.require_view().source
        axis = depth_axis_of(source)
        if axis is not None and names[axis] == "T" and source.axes_record().is_z_step_typed:
            self.set_z_step(1, "pixel")
        source.describe(source.axes_record().model_copy(update={"names": names}))

    def _set_step(self, axes: list[int], size: float, unit: str, **typed: object) -> None:
        source = self.session.require_view().source
        if not 0 < size < np.inf:
            raise TopoTraceError("Type a number above 0.")
        self._record_units()
        scale, units = list(source.scale), list(source.units)
        for axis in axes:
            scale[axis], units[axis] = size, unit
        changes = {"scale": tuple(scale), "units": tuple(units), **typed}
        source.describe(source.axes_record().model_copy(update=changes))
        self.session.setup_changed.emit()
        self.session.changed.emit()
        depth, note = depth_axis_of(source), ""
        if depth is not None and not voxel_size(source, depth):
            missing = "Pixel size" if units[-1] == "pixel" else "Z step"
            note = f"Solids are measured in voxels until you type the {missing} too."
        self.session.said.emit(note)

    def _record_units(self) -> None:
        """Give the numbers that were used on this image without a unit the one that it has now."""
        view, workspace = self.session.require_view(), self.session.workspace
        used, sampling = view.document.work.groups, Sampling.of(view.source)
        if not pixel_size_of(workspace.groups):  # which would be their unit in a batch
            workspace.amend_groups(lambda groups: with_image_units(groups, used, sampling))

    def _serve_scale_bar(self, *_: Any) -> None:
        viewer, views = self.session.viewer, self.session.images.views
        if viewer.canvas.overlays.scale_bar.visible and self.session.view:
            ours = {layer for view in views for layer in view.layers}
            scale_layers(viewer, self.session.view, [x for x in viewer.layers if x not in ours])

    def _look_at_files(self) -> None:
        views = [view for view in self.session.images.views if view not in self._looked_at]
        asked = {
            view: (claimed_origin(view.image), [finest_level(x) for x in view.source.layers])
            for view in views
            if view.source.path and ORIGIN not in view.image.metadata
        }

        def done(readings: dict[ImageView, _Reading | None]) -> None:
            self._looked_at.update(readings)
            for view, reading in readings.items():
                if reading and view in self.session.images.views:
                    self._apply(view, reading)

        if asked:
            self._runner.start(lambda: {view: _read(*each) for view, each in asked.items()}, done)

    def _apply(self, view: ImageView, reading: _Reading) -> None:
        source, file = view.source, reading.files[0]
        if source.is_calibrated:
            return
        if reading.is_misread and not view.has_work:
            self._open_again(view, reading.files)
        elif source.shape == file.shape:
            source.describe(_axes_of(file))
        elif source.shape[-2:] == file.shape[-2:]:  # as when several files make a stack
            scale, units = source.scale[:-2] + file.scale[-2:], source.units[:-2] + file.units[-2:]
            source.describe(AxesRecord(names=source.axes, scale=scale, units=units))

    def _open_again(self, view: ImageView, files: list[ImageFile]) -> None:
        images = self.session.images
        in_use = images.in_use
        images.close(view)
        opened = [self.add_file(file) for file in files]
        shown = opened[0] if in_use is view or in_use is None else in_use
        self.session.viewer.layers.selection.active = shown.image
        contents = f"{counted(len(files), 'image')}, {counted(len(files[0].channels), 'channel')}"
        self.session.said.emit(f"Opened {files[0].name}: {contents}.")


def typed_settings(source: LayerSource) -> dict[str, object]:
    """Return the steps that the user has typed for an image, as a recipe's settings."""
    axes, depth, time = source.axes_record(), depth_axis_of(source), time_axis_of(source)
    settings: dict[str, object] = {}
    if axes.is_typed:
        settings |= {"pixel_size": axes.scale[-1], "pixel_unit": axes.units[-1]}
    if axes.is_z_step_typed and depth is not None:
        settings |= {"z_step": axes.scale[depth], "z_unit": axes.units[depth]}
    if axes.is_interval_typed and time is not None:
        settings |= {"frame_interval": axes.scale[time], "time_unit": axes.units[time]}
    return settings


def _axes_of(file: ImageFile) -> AxesRecord:
    return AxesRecord(
        names=file.axes, scale=file.scale, units=file.units, frame_times=file.frame_times
    )


def _read(origin: Origin, arrays: list[Any]) -> _Reading | None:
    """Return None for a file that our reader does not know, or whose axes it cannot tell."""
    with suppress(TopoTraceError):
        files = open_images(origin.files[0])
        if (
            origin.reader != origins.NAPARI or len(arrays) > 1
        ):  # then someone has chosen how to read
            return _Reading(files, is_misread=False)
        shown = fingerprint(arrays[0])
        ours = [levels[0] for file in files for levels in channel_levels(file)]
        if len(ours) == 1 and has_fingerprint(ours[0], shown):
            return _Reading(files, is_misread=False)
        # A layer that was edited, stacked or split since is the user's, and stays.
        return _Reading(files, origins.is_whole_file(origin.files[0], shown))
    return None
