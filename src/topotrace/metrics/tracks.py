"""How a track moves, from the rows that it has in each frame."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from topotrace.metrics.columns import FRAME_COLUMNS, POSITIONS, Row, counts_in_averages, is_number

Track = Mapping[int, Row]  # by frame

_CENTRE = ("centre_depth", "centre_row", "centre_column")
_NOT_AVERAGED = {"id", "parent", "mother", "score", *POSITIONS, *FRAME_COLUMNS}
_MAX_OVER_FRAMES = ("doubt", "touches_frame")


class Clock(NamedTuple):
    """When frames were taken: at their recorded times if there are any, or else evenly."""

    interval: float = 1.0
    unit: str = "frame"
    times: Sequence[float] = ()

    def between(self, first: int, last: int) -> float:
        """Return the time from one frame to a later one."""
        if self.times:
            return self.times[last] - self.times[first]
        return (last - first) * self.interval


def motion(track: Track, clock: Clock) -> dict[int, Row]:
    """Return each frame's time, speed and displacement. A speed is since the last detection."""
    frames = sorted(track)
    speeds = {
        now: _distance(track[before], track[now]) / clock.between(before, now)
        for before, now in pairwise(frames)
    }
    return {
        frame: {
            "frame": frame,
            "time": clock.between(0, frame),
            "time_unit": clock.unit,
            "speed": speeds.get(frame),
            "displacement": _distance(track[frames[0]], track[frame]),
        }
        for frame in frames
    }


def measure_track(track: Track, clock: Clock) -> Row:
    """Return a whole track's span and path, and then the averages of its frames' measurements."""
    frames = sorted(track)
    rows = [track[frame] for frame in frames]
    duration = clock.between(frames[0], frames[-1])
    path_length = math.fsum(_distance(*pair) for pair in pairwise(rows))
    parents = Counter(row["parent"] for row in rows if row.get("parent"))
    return (
        {name: rows[0].get(name) for name in ("id", "name", "class", "group")}
        | {
            "parent": next((each for each in parents if 2 * parents[each] > len(rows)), None),
            "mother": rows[0].get("mother"),
            "first_frame": frames[0],
            "last_frame": frames[-1],
            "duration": duration,
            "path_length": path_length,
            "displacement": _distance(rows[0], rows[-1]),
            "mean_speed": path_length / duration if duration else None,
            "unit": rows[0].get("unit"),
            "time_unit": clock.unit,
        }
        | averages(rows)
    )


def averages(rows: Sequence[Row]) -> Row:
    """Return the mean of each measurement over an object's rows, and the greatest of a warning.

    Rows with an invented wall count only if there are no others.
    """
    values = defaultdict(list)
    for row in list(filter(counts_in_averages, rows)) or rows:
        for column, value in row.items():
            if column not in _NOT_AVERAGED and is_number(value):
                values[column].append(value)
    return {name: (max if name in _MAX_OVER_FRAMES else fmean)(own) for name, own in values.items()}


def _distance(first: Row, second: Row) -> float:
    return math.hypot(*(first.get(name, 0) - second.get(name, 0) for name in _CENTRE))
