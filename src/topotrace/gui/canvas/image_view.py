"""One image with its document, and the layers that show the document."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image, Layer
from napari.viewer import ViewerModel
from psygnal import Signal
from qtpy.QtGui import QPainter

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, on_plane
from topotrace.curves.region_index import RegionIndex
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.coordinates import plane_in_view, visible_box
from topotrace.gui.canvas.guides import Guide, Guides
from topotrace.gui.canvas.layer_source import CHANNEL, LayerSource
from topotrace.gui.canvas.mark_layers import MarkLayers
from topotrace.gui.canvas.overlay import Overlay
from topotrace.gui.canvas.painting import to_screen
from topotrace.gui.canvas.read_window import ReadWindow
from topotrace.gui.canvas.region_layer import Edits, RegionLayer
from topotrace.imaging.channels import channel_numbers, named_channels
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.preprocessing import with_calibration
from topotrace.jobs.groups import Group
from topotrace.parameters.colours import CANDIDATE
from topotrace.words import group_title
from topotrace.workspace.document import Document
from topotrace.workspace.marks import Marks
from topotrace.workspace.objects import Change, GroupName
from topotrace.workspace.work import Work

_FOLLOWED = ("name", "scale", "translate", "rotate", "shear", "affine", "units")
_BOX_MARGIN = 0.1  # of a box's width, read round it in a large image
_MIN_MARGIN = 16  # pixels


class ImageView:
    """A view keeps the layers in step with the document, and commits the user's edits."""

    layer_created = Signal(Layer)  # one that the user can act on
    marked = Signal(object)  # the gesture, so that a cut can share the mark's undo step
    pixels_changed = Signal()
    needs_painting = Signal()

    def __init__(
        self,
        viewer: ViewerModel,
        source: LayerSource,
        document: Document,
        colour_of: Callable[[GroupName], str],
        settings_of: Callable[[GroupName], Group],
    ) -> None:
        self.viewer = viewer
        self.source = source
        self.document = document
        self._colour_of = colour_of
        self._settings_of = settings_of
        self._is_in_use = True
        self._shows_marks = False
        self.overlays: list[Overlay] = []
        self._named: dict[str, Overlay] = {}
        self.groups: dict[GroupName, RegionLayer] = {}
        self.candidates = self._add_region_layer("candidates", CANDIDATE)
        self.guides = Guides()
        self.guides.changed.connect(self.needs_painting)
        self.live, self.preview = Guide(self.guides, "live"), Guide(self.guides, "preview")
        self.marks = MarkLayers(self.overlay("strokes"), self.overlay("box"))
        self._last_read: tuple[ReadWindow, NormalisedImage] | None = None
        self._reading = threading.Lock()
        document.changed.connect(self._show)
        document.selection_changed.connect(self._highlight)
        self.candidates.edited.connect(self._on_candidate_edits)
        self.marks.marked.connect(self._on_marks)
        self.marks.created.connect(self.layer_created)
        self._watch_layers()

    @property
    def image(self) -> Image:
        """The first of the image's layers, whose place and shape they all share."""
        return self.source.layer

    @property
    def has_work(self) -> bool:
        return not self.document.work.is_empty

    @property
    def layers(self) -> list[Layer]:
        """The image's layers, and those of ours on it that exist."""
        ours = (overlay.layer for overlay in self.overlays)
        return [*self.source.layers, *(layer for layer in ours if layer is not None)]

    @property
    def region_layers(self) -> list[RegionLayer]:
        return [self.candidates, *self.groups.values()]

    @property
    def settled(self) -> bool:
        """Whether the layers and the document agree."""
        return self.marks.settled and all(each.settled for each in self.region_layers)

    @property
    def is_drawn(self) -> bool:
        """Whether the canvas agrees with the document, though the layers may lag behind."""
        return all(each.is_drawn for each in self.region_layers)

    def paint(self, painter: QPainter) -> None:
        """Paint what no layer shows."""
        plane = self.plane()
        transform = to_screen(self.viewer, self.image, plane)
        for shapes in self.region_layers:
            shapes.paint(painter, plane, transform)
        if self._is_in_use:
            self.guides.paint(painter, plane, transform)

    def set_channels(self, layers: list[Image]) -> None:
        self.source.layers = layers
        self._watch_layers()
        self._follow_image()
        self._on_pixels()

    def plane(self) -> Plane:
        return plane_in_view(self.viewer, self.image)

    def window(self, plane: Plane) -> ReadWindow:
        """Return the whole plane or, if that is large, what is in the user's box or in view."""
        if boxes := on_plane(self.document.work.marks.boxes, plane):
            return self.window_round(plane, boxes, _BOX_MARGIN)
        return self.window_in_sight(plane)

    def window_in_sight(self, plane: Plane) -> ReadWindow:
        box = visible_box(self.viewer, self.image, plane)
        return self.on_channels(ReadWindow.covering(self.image, plane, box), self.document.group)

    def on_channels(self, window: ReadWindow, group: GroupName) -> ReadWindow:
        """Return a window that reads the channels on which a group is outlined, in its way."""
        settings = self._settings_of(group).recipe.image.for_preprocessing()
        settings = with_calibration(settings, self.source.calibration(window.plane), window.step)
        return replace(window, channels=self.channels_for(group), settings=settings)

    def channels_for(self, group: GroupName) -> tuple[int, ...] | None:
        """Return the places of the channels on which a group is outlined, or None for all."""
        job = self._settings_of(group)
        settings, learnt = job.recipe.image, job.learnt_channels
        if not (settings.channels or learnt) or self._was_outlined_on_its_only_channel(group):
            return None
        if not settings.channels:
            places = channel_numbers((), self.source.channels, learnt)
            return None if places == tuple(range(len(self.source.channels))) else places
        try:
            return channel_numbers(settings.channels, self.source.channels, learnt)
        except TopoTraceError:  # they may have the names that the user gave another image's
            names = named_channels(self.source.channels, settings.channel_names)
            return channel_numbers(settings.channels, names, learnt)

    def names_of(self, window: ReadWindow) -> tuple[str, ...]:
        """Return the names of a window's channels for a model, which must hold no file's name."""
        layers, names = self.source.layers, self.source.channels
        from_files = (each.source.path and CHANNEL not in each.metadata for each in layers)
        if len(layers) == 1 or any(from_files):
            return ()
        return tuple(names[place] for place in window.channels or range(len(names)))

    def _was_outlined_on_its_only_channel(self, group: GroupName) -> bool:
        """Such an image stays editable when its group is later given the channels of another."""
        return len(self.source.channels) == 1 and group in self.document.work.groups

    def window_round(self, plane: Plane, regions: Sequence[Region], margin: float) -> ReadWindow:
        """Return a window that holds the regions. `margin` is a share of the widest one."""
        boxes = np.array([region.bounds for region in regions]).reshape(-1, 2, 2)
        room = margin * np.ptp(boxes, axis=1).max() + _MIN_MARGIN
        corners = np.array([boxes.min((0, 1)) - room, boxes.max((0, 1)) + room])
        window = ReadWindow.covering(self.image, plane, corners)
        return self.on_channels(window, self.document.group)

    def read(self, window: ReadWindow) -> NormalisedImage:
        """Read a window, or reuse the last one that was read. Call it in a worker."""
        with self._reading:
            last = self._last_read
            image = last[1] if last and last[0] == window else window.read_image(self.source)
            self._last_read = (window, image)
            return image

    def has_read(self, window: ReadWindow) -> bool:
        """Say whether `read` would return at once."""
        return self._last_read is not None and self._last_read[0] == window

    def overlay(self, suffix: str) -> Overlay:
        """Return the helper layer that is named after the image with this suffix."""
        if suffix not in self._named:
            self._named[suffix] = Overlay(self.viewer, self.source, suffix)
            self.overlays.append(self._named[suffix])
        return self._named[suffix]

    def group_layer(self, group: GroupName) -> RegionLayer:
        if group not in self.groups:
            shapes = self._add_region_layer(group_title(group), self._colour_of(group))
            shapes.edited.connect(partial(self._on_accepted_edits, group))
            self.groups[group] = shapes
        return self.groups[group]

    def set_in_use(self, is_in_use: bool) -> None:
        """Of an image that is not in use, only the layers of accepted outlines stay in the list."""
        if is_in_use == self._is_in_use:
            return
        self.marks.read()
        self._is_in_use = is_in_use
        self._show()
        self.needs_painting.emit()
        if not is_in_use:
            for overlay in self.overlays:
                if overlay not in self.groups.values():
                    overlay.remove()

    def show_marks(self, shown: bool) -> None:
        """Give the marks their layers, or take those away. The marks stay in the work."""
        self.marks.read()
        self._shows_marks = shown
        if not shown:
            self.marks.remove()
            self.guides.hide("repairs")
        self._show()

    def fit_to_view(self) -> None:
        for shapes in self.region_layers:
            shapes.fit_to_view()

    def close(self) -> None:
        for shapes in self.region_layers:
            shapes.close()

    def _add_region_layer(self, suffix: str, colour: str) -> RegionLayer:
        shapes = RegionLayer(self.viewer, self.source, suffix, colour)
        shapes.picked.connect(self.document.select)
        shapes.created.connect(self.layer_created)
        shapes.needs_painting.connect(self.needs_painting)
        self.overlays.append(shapes)
        return shapes

    def _watch_layers(self) -> None:
        for layer in self.source.layers:
            layer.events.data.connect(self._on_data)
        for event in (self.image.events.scale, self.image.events.units):
            event.connect(self._on_rescaled)
        for name in _FOLLOWED:
            getattr(self.image.events, name).connect(self._follow_image)

    def _show(self) -> None:
        work = self.document.work
        for group in dict.fromkeys([*self.groups, *work.groups]):
            self.group_layer(group).show(work.index(group))
        self.candidates.show(RegionIndex(self.document.candidates if self._is_in_use else ()))
        self._highlight()
        self.marks.show(work.marks)
        if self._shows_marks and self._is_in_use:
            self.marks.reopen()

    def _highlight(self) -> None:
        for shapes in self.region_layers:
            shapes.highlight(self.document.selection)

    def _on_accepted_edits(self, group: GroupName, edits: Edits) -> None:
        work = self.document.work.reject(edits.removed).reshape(edits.reshaped)
        self._commit_edits(work.apply(map(Change, edits.drawn), group))

    def _on_candidate_edits(self, edits: Edits) -> None:
        work = self.document.work.reject(edits.removed, self.document.group)
        drawn = [piece for pieces in edits.drawn for piece in pieces]
        self._commit_edits(work.reshape(edits.reshaped).keep(drawn))

    def _commit_edits(self, work: Work) -> None:
        self.document.commit(work)
        self._show()  # an edit that was refused has to be taken off the layer

    def _on_marks(self, marks: Marks) -> None:
        gesture = object()
        self.document.commit(self.document.work.with_marks(marks), gesture)
        self.marked.emit(gesture)

    def _on_rescaled(self, _: Any) -> None:
        self.source.describe(None)  # what the user gives the layer in napari is the later word

    def _on_data(self, event: Any) -> None:
        if event.source in self.source.layers:
            self._on_pixels()

    def _on_pixels(self) -> None:
        self._last_read = None
        self.pixels_changed.emit()

    def _follow_image(self, _: Any = None) -> None:
        for overlay in self.overlays:
            overlay.follow_image()
