"""A film's lineage as a tree, and any measurement against time.

Both take a row for each track in each frame, with its `id`, `mother`, `frame` and `time`.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from topotrace.metrics.columns import Row, describe, is_number
from topotrace.metrics.units import in_time_unit, readable_time_unit

_LINE, _SELECTED = "#56b4e9", "#e69f00"
_MAX_LABELS = 20  # with more branches than this, their ids would overlap


@dataclass(frozen=True)
class TrackLines:
    """The line that is drawn for each track, with the frame of each of its points."""

    axes: Axes
    points: dict[int, np.ndarray]
    frames: dict[int, list[int]]
    selected: LineCollection

    def highlight(self, ids: Collection[int]) -> None:
        self.selected.set_segments([_line(self.points[i]) for i in ids if i in self.points])

    def nearest(self, x: float, y: float, reach: float) -> tuple[int, int] | None:
        """Return the id and the frame of the track near a place on the canvas, if there is one."""
        shown = {i: self.axes.transData.transform(points) for i, points in self.points.items()}
        click = shapely.Point(x, y)
        distances = {i: shapely.LineString(_line(own)).distance(click) for i, own in shown.items()}
        label = min(distances, key=distances.__getitem__, default=None)
        if label is None or distances[label] > reach:
            return None
        return label, self.frames[label][np.hypot(*(shown[label] - (x, y)).T).argmin()]


def draw_time_course(axes: Axes, rows: Sequence[Row], column: str) -> TrackLines:
    """Draw one column of each track against time."""
    time_unit, tracks = _by_track(rows, column)
    points = {i: np.array([(row["time"], row[column]) for row in own]) for i, own in tracks.items()}
    unit = rows[0]["unit"] if rows else "pixel"
    axes.set_ylabel(describe(column, unit, time_unit).heading, parse_math=False)
    return _draw(axes, tracks, points, time_unit)


def draw_lineage(axes: Axes, rows: Sequence[Row]) -> TrackLines:
    """Draw each track as a line through time, which forks into its daughters' lines."""
    time_unit, tracks = _by_track(rows, "time")
    mothers = {i: own[0]["mother"] for i, own in tracks.items() if own[0].get("mother") in tracks}
    levels = _levels(list(tracks), mothers)
    points = {i: np.array([(row["time"], levels[i]) for row in own]) for i, own in tracks.items()}
    forks = [
        [points[mother][-1], (points[mother][-1, 0], levels[i]), points[i][0]]
        for i, mother in mothers.items()
    ]
    axes.add_collection(LineCollection(forks, colors="grey", linewidths=0.8))
    named = list(tracks) if len(tracks) - len(set(mothers.values())) <= _MAX_LABELS else []
    leaves = [i for i in named if i not in mothers.values()]
    axes.set_yticks([levels[i] for i in leaves], list(map(str, leaves)))
    axes.set_ylabel("track")
    lines = _draw(axes, tracks, points, time_unit)
    axes.set_ylim(max(levels.values(), default=0) + 0.5, -0.5)
    return lines


def _levels(ids: list[int], mothers: dict[int, int]) -> dict[int, float]:
    """Give each track without daughters a level of its own, and a mother the mean of theirs."""
    daughters = defaultdict(list)
    for each in ids:
        daughters[mothers.get(each)].append(each)
    order, waiting = [], daughters[None][::-1]
    while waiting:
        order.append(waiting.pop())
        waiting += daughters[order[-1]][::-1]
    free = count()
    # Tracks that name each other as mothers, as an imported file may, are reached from no root.
    levels: dict[int, float] = {i: next(free) for i in order if not daughters[i]}
    levels |= {i: next(free) for i in sorted(set(ids) - set(order))}
    for each in filter(daughters.get, reversed(order)):
        levels[each] = float(np.mean([levels[daughter] for daughter in daughters[each]]))
    return levels


def _by_track(rows: Sequence[Row], column: str) -> tuple[str, dict[int, list[Row]]]:
    """Return a unit of time that suits the film, and in it the rows that have a value."""
    length = max((row["time"] for row in rows), default=0)
    time_unit = readable_time_unit(length, rows[0]["time_unit"] if rows else "frame")
    tracks = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row["id"], row["frame"])):
        if is_number(row.get(column)):
            tracks[row["id"]].append(in_time_unit(row, time_unit))
    return time_unit, dict(tracks)


def _draw(
    axes: Axes, tracks: dict[int, list[Row]], points: dict[int, np.ndarray], time_unit: str
) -> TrackLines:
    selected = LineCollection([], colors=_SELECTED, linewidths=3, capstyle="round", zorder=3)
    axes.add_collection(LineCollection(list(points.values()), colors=_LINE, linewidths=1.2))
    axes.add_collection(selected, autolim=False)
    if lone := [own[0] for own in points.values() if len(own) == 1]:
        axes.plot(*np.transpose(lone), ".", color=_LINE)
    axes.autoscale_view()
    axes.xaxis.set_major_locator(
        MaxNLocator("auto", steps=[1, 2, 5, 10], integer=time_unit == "frame")
    )
    axes.set_xlabel(time_unit if time_unit == "frame" else describe("time", "", time_unit).heading)
    axes.spines[["top", "right"]].set_visible(False)
    frames = {i: [row["frame"] for row in own] for i, own in tracks.items()}
    return TrackLines(axes, points, frames, selected)


def _line(points: np.ndarray) -> np.ndarray:
    """Return a track's points, and a lone one twice, since a line needs two."""
    return points if len(points) > 1 else points[[0, 0]]
