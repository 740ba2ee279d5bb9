"""What the colours of the accepted outlines show, and whether their ids are drawn."""

from contextlib import suppress
from dataclasses import replace
from operator import attrgetter

import numpy as np
from napari.layers import Image

from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.colours import Tints, diverging_colours, label_colours
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.layer_display import display_of
from topotrace.gui.session.session import Session
from topotrace.gui.tools.doubting import DoubtTool
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.gui.tools.outline_display import OutlineDisplay
from topotrace.io.legend import LegendEntry
from topotrace.io.objects import OverlayStyle
from topotrace.metrics.columns import describe, is_number
from topotrace.parameters.classes import LEFT_OUT
from topotrace.parameters.figure import ChannelDisplay, FigureSettings

PLAIN_MODES = ("class", "group", "id", "doubt")
_TAILS = (2, 98)  # percentiles that get the scale's two ends


class ColourTool:
    """By default an outline has its class's colour or, if it has no class, its group's."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.mode = PLAIN_MODES[0]
        self.shows_ids = False
        self._first_limits: dict[object, list[float]] = {}  # by each layer's unique id
        self._doubts = session.tool(DoubtTool)
        self._measuring = session.tool(MeasureTool)
        self._measuring.wanted_by.append(self._needs_measurements)
        self._painting = session.runners.debounce(self._paint)
        self._measuring.measured.connect(self._painting.request)
        session.changed.connect(self._painting.request)

    def colour_by(self, mode: str) -> None:
        self.mode = mode
        self.session.changed.emit()

    def show_ids(self, shown: bool) -> None:
        self.shows_ids = shown
        self.session.changed.emit()

    def batch_figure(self, recorded: FigureSettings) -> FigureSettings:
        """Return the settings of a batch's pictures: the screen's, or else those recorded.

        Only a contrast that the user has set counts. napari's own would clip a brighter image.
        """
        if (view := self.session.view) is None:
            return recorded
        display = display_of(view.source, self._has_new_limits)
        return self._figure(display or recorded.display)

    def _figure(self, display: tuple[ChannelDisplay, ...]) -> FigureSettings:
        is_filled = self.session.tool(OutlineDisplay).is_filled
        return FigureSettings(show_ids=self.shows_ids, fill_outlines=is_filled, display=display)

    def _has_new_limits(self, layer: Image) -> bool:
        limits = list(layer.contrast_limits)
        return limits != self._first_limits.get(layer.unique_id, limits)

    def overlay_style(self, view: ImageView) -> OverlayStyle:
        """Return what makes an exported picture look as the canvas does."""
        figure = self._figure(display_of(view.source))
        style = OverlayStyle(figure, shows_classes=self.mode == "class")
        with suppress(TopoTraceError):  # no plane is in view in 3D
            style = replace(style, plane=view.plane())
        if self.mode == "class":
            return style
        tints = self._tints(view.document.work.accepted_in(view.document.group))
        colours = {region.label or 0: colour for region, colour in tints.items()}
        return replace(style, colours=colours, legend=self._colour_scale() if tints else ())

    def _colour_scale(self) -> list[LegendEntry]:
        """Return the values at the ends and the middle of the colour scale, if it has any."""
        if self.mode == "id":
            return []
        heading, ends = self.mode, np.array([0, 1])
        if self.mode != "doubt":
            rows = [row for row in self._measuring.rows().values() if is_number(row.get(self.mode))]
            heading = describe(self.mode, rows[0]["unit"], rows[0].get("time_unit")).heading
            ends = np.percentile([float(row[self.mode]) for row in rows], _TAILS)
        steps = zip(
            np.linspace(ends[0], ends[1], 3), diverging_colours(np.linspace(0, 1, 3)), strict=True
        )
        return [LegendEntry(f"{heading}: {value:.4g}", colour) for value, colour in steps]

    def _needs_measurements(self) -> bool:
        return self.mode not in PLAIN_MODES or (self.mode == "class" and self._measuring.has_rule)

    def _paint(self) -> None:
        if (view := self.session.view) is None:
            return
        for layer in view.source.layers:
            self._first_limits.setdefault(layer.unique_id, list(layer.contrast_limits))
        for group, shapes in view.groups.items():
            is_in_use, regions = group == view.document.group, view.document.work.accepted_in(group)
            shapes.show_ids(self.shows_ids and is_in_use)
            shapes.tint(self._tints(regions) if is_in_use or self.mode == "class" else {})

    def _tints(self, regions: list[Region]) -> Tints:
        if self.mode == "group" or not regions:
            return {}
        if self.mode == "id":
            colours = label_colours([region.label or 0 for region in regions])
            return dict(zip(regions, colours, strict=True))
        if self.mode == "doubt":
            return _colours_by_value(
                {region: self._doubts.value(region) for region in regions}, (0, 1)
            )
        group = regions[0].group
        if not self._needs_measurements():
            regions = list(filter(attrgetter("category"), regions))
        rows = self._measuring.rows_of(group) if self._needs_measurements() else {}
        values = {region.label: row.get(self.mode) for region, row in rows.items()}
        if self.mode != "class":
            return _colours_by_value({region: values.get(region.label) for region in regions})
        classes = {region: region.category or values.get(region.label) for region in regions}
        left_out = {
            region.label for region in self._measuring.left_out(group) if self._needs_measurements()
        }
        classes |= {region: LEFT_OUT for region in regions if region.label in left_out}
        settings = self._measuring.classes_of(group)
        names = filter(None, set(classes.values()))
        by_name = {name: settings.colour_of(name) for name in names}
        return {region: by_name[name] for region, name in classes.items() if name}


def _colours_by_value(
    values: dict[Region, float | None], ends: tuple[float, float] | None = None
) -> Tints:
    known = {r: value for r, value in values.items() if value is not None and np.isfinite(value)}
    if not known:
        return {}
    numbers = np.array(list(known.values()), float)
    shares = np.interp(numbers, ends or np.percentile(numbers, _TAILS), (0, 1))
    return dict(zip(known, diverging_colours(shares), strict=True))
