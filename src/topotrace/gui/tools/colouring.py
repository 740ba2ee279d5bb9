"""What the colours of the accepted outlines show, and whether their ids are drawn."""

import numpy as np
from napari.utils.colormaps.standardize_color import transform_color

from topotrace.curves.region import Region
from topotrace.gui.canvas.colours import Tints, diverging_colours, label_colours
from topotrace.gui.session.session import Session
from topotrace.gui.tools.doubting import DoubtTool
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.metrics.columns import numeric_columns

_PLAIN_MODES = ("class", "group", "id", "doubt")
_TAILS = (2, 98)  # percentiles that get the scale's two ends


class ColourTool:
    """By default an outline has its class's colour or, if it has no class, its group's."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.mode = _PLAIN_MODES[0]
        self.shows_ids = False
        self._doubts = session.tool(DoubtTool)
        self._measuring = session.tool(MeasureTool)
        self._measuring.wanted_by.append(self._needs_measurements)
        self._painting = session.runners.debounce(self._paint)
        self._measuring.measured.connect(self._painting.request)
        session.changed.connect(self._painting.request)

    @property
    def modes(self) -> list[str]:
        columns = numeric_columns(list(self._measuring.rows().values())[:1])
        return list(dict.fromkeys([*_PLAIN_MODES, *columns, self.mode]))

    def colour_by(self, mode: str) -> None:
        self.mode = mode
        self.session.changed.emit()

    def show_ids(self, shown: bool) -> None:
        self.shows_ids = shown
        self.session.changed.emit()

    def _needs_measurements(self) -> bool:
        return self.mode not in _PLAIN_MODES or (self.mode == "class" and self._measuring.has_rule)

    def _paint(self) -> None:
        if (view := self.session.view) is None:
            return
        for group, shapes in view.groups.items():
            is_in_use, regions = group == view.document.group, view.document.work.accepted_in(group)
            shapes.show_ids(self.shows_ids and is_in_use)
            shapes.tint(self._tints(regions) if is_in_use or self.mode == "class" else {})

    def _tints(self, regions: list[Region]) -> Tints:
        if self.mode == "group" or not regions:
            return {}
        if self.mode == "id":
            return dict(zip(regions, label_colours([r.label or 0 for r in regions]), strict=True))
        if self.mode == "doubt":
            return _colours_by_value(
                {region: self._doubts.value(region) for region in regions}, (0, 1)
            )
        group = regions[0].group
        rows = self._measuring.rows_of(group) if self._needs_measurements() else {}
        values = {region.label: row.get(self.mode) for region, row in rows.items()}
        if self.mode != "class":
            return _colours_by_value({region: values.get(region.label) for region in regions})
        classes = {region: region.category or values.get(region.label) for region in regions}
        settings = self._measuring.classes_of(group)
        names = filter(None, set(classes.values()))
        colours = {name: transform_color(settings.colour_of(name))[0] for name in names}
        return {region: colours[name] for region, name in classes.items() if name}


def _colours_by_value(
    values: dict[Region, float | None], ends: tuple[float, float] | None = None
) -> Tints:
    known = {r: value for r, value in values.items() if value is not None and np.isfinite(value)}
    if not known:
        return {}
    numbers = np.array(list(known.values()), float)
    shares = np.interp(numbers, ends or np.percentile(numbers, _TAILS), (0, 1))
    return dict(zip(known, diverging_colours(shares), strict=True))
