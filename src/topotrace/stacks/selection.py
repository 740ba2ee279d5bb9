"""Choosing among each frame's candidates by how they agree with the frames beside it."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from topotrace.stacks.detections import Detection
from topotrace.stacks.frame_candidates import FrameCandidates
from topotrace.stacks.linking import best_selection, possible_links
from topotrace.stacks.motion import Motion

_WORTH_WEIGHT = 5.0  # a typical object's worth in one frame, in the units of the links' costs


def select_in_windows(
    frames: Iterable[FrameCandidates], length: int
) -> Iterator[FrameCandidates | None]:
    """Yield None as each frame is read, and each frame in turn once its `chosen` is final.

    Of a window of `length` frames, the first two thirds are decided and the rest only looked at.
    """
    window: list[FrameCandidates] = []
    decided = 0  # the window begins with the last frame that was decided, if there is one
    for frame in frames:
        if len(window) == length:
            _select(window, decided)
            last = 2 * length // 3
            yield from window[decided : last + 1]
            window, decided = window[last:], 1
        window.append(frame)
        yield None
    _select(window, decided)
    yield from window[decided:]


def _select(window: list[FrameCandidates], decided: int) -> None:
    """Set what is `chosen` in each frame of a window, but for the first that are `decided`."""
    # A frame in which nothing stands out is empty or lost, and is bridged later as a gap.
    frames = [frame for frame in window if frame.chosen]
    if len(frames) < 2 or not any(frame.is_open for frame in frames):
        return
    is_open = [not (decided and frame is window[0]) and frame.is_open for frame in frames]
    motion = Motion.estimate([frame.chosen for frame in frames])
    for order in (1, -1):
        carried: list[Detection] = []
        for (source, _), (target, may_change) in pairwise(
            list(zip(frames, is_open, strict=True))[::order]
        ):
            drift = motion.offsets[target.number] - motion.offsets[source.number]
            carried = target.carry_from(source, carried, drift) if may_change else []

    film = [f.options if free else f.chosen for f, free in zip(frames, is_open, strict=True)]
    links = [link for pair in pairwise(film) for link in possible_links(*pair, motion)]
    rewards = [_WORTH_WEIGHT * each.worth for options in film for each in options]
    opened = [frame for frame, free in zip(frames, is_open, strict=True) if free]
    exclusive = [group for frame in opened for group in frame.exclusive_groups()]
    fixed = [each for frame in frames if frame not in opened for each in frame.chosen]
    chosen, _ = best_selection(film, links, rewards, exclusive, fixed)
    for frame in opened:
        frame.chosen = [each for each in frame.options if each in chosen]
