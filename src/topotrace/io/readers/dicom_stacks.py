"""DICOM frames in order of place and time. The order in which they are stored means nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from topotrace.imaging.source import PatientSpace
from topotrace.io.readers.dicom_frames import Frame, frame_count

_SAME_DEPTH = 0.005  # mm
_SAME_DIRECTION = 0.001  # of a cosine
_OFF_GRID = 0.1  # of a step; positions are often stored with few digits
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # from DICOM's axes to NIfTI's
_CLOCKS = ("trigger_time", "clock_time")


@dataclass(frozen=True)
class Stack:
    """Frames, time by time and then slice by slice. Lengths are in mm, and times in ms."""

    frames: Sequence[Frame]
    sizes: dict[str, int]  # of those of T and Z that are longer than one
    z_step: float | None
    times: Sequence[float] = ()
    patient_space: PatientSpace | None = None


def stack_of(frames: Sequence[Frame]) -> Stack:
    """Put frames on a regular grid, or raise a ValueError that says why they are not on one."""
    first = frames[0]
    if any(frame.position is None for frame in frames):
        return in_stored_order(frames)
    _require_alike(frames)
    slices = [_in_time(at_depth) for at_depth in _by_depth(frames)]
    _require_complete(slices)
    step = _step_between(slices) if len(slices) > 1 else None
    counts = {"T": len(slices[0]), "Z": len(slices)}
    sizes = {axis: count for axis, count in counts.items() if count > 1}
    return Stack(
        [frame for volume in zip(*slices, strict=True) for frame in volume],
        sizes,
        first.nominal_z_step if step is None else abs(float(step @ _normal(first))),
        _times(slices[0]),
        None if list(sizes) == ["T"] else _patient_space(slices[0][0], step),
    )


def in_stored_order(frames: Sequence[Frame]) -> Stack:
    """Stack frames as they come, whatever their positions."""
    header, count = frames[0].header, len(frames)
    if count == 1:
        return Stack(frames, {}, None)
    if intervals := header.get("FrameTimeVector"):
        return Stack(frames, {"T": count}, None, np.cumsum(intervals, dtype=float).tolist())
    if "FrameTime" in header:
        times = float(header.FrameTime or 0) * np.arange(count)
        return Stack(frames, {"T": count}, None, times.tolist())
    return Stack(frames, {"Z": count}, frames[0].nominal_z_step)


def is_parallel(frame: Frame, other: Frame) -> bool:
    """Tell whether two frames have their rows and columns in the same directions."""
    assert frame.directions is not None and other.directions is not None
    return bool(np.abs(frame.directions - other.directions).max() < _SAME_DIRECTION)


def _normal(frame: Frame) -> np.ndarray:
    assert frame.directions is not None
    return np.asarray(frame.directions[2])


def _require_alike(frames: Sequence[Frame]) -> None:
    if not all(is_parallel(frames[0], frame) for frame in frames):
        raise ValueError("its frames are not parallel, as in a localiser, so they are no volume")
    if len({frame.pixel_size for frame in frames}) > 1:
        raise ValueError("its frames have different pixel sizes")


def _by_depth(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Gather the frames of each slice. Slices run the way that the scanner numbered them."""
    depths = np.array([frame.position for frame in frames]) @ _normal(frames[0])
    if depths[0] > depths[-1]:
        depths = -depths
    order = np.argsort(depths, kind="stable")
    starts = np.flatnonzero(np.diff(depths[order]) > _SAME_DEPTH) + 1
    return [[frames[index] for index in part] for part in np.split(order, starts)]


def _in_time(frames: list[Frame]) -> list[Frame]:
    if len(frames) == 1:
        return frames
    if len({frame.contrast for frame in frames}) > 1:
        raise ValueError("it has several echoes or kinds of picture of each slice; export one")
    for name in ("time_point", *_CLOCKS):
        if _distinct(frames, name):
            return sorted(frames, key=attrgetter(name))
    raise ValueError(
        f"{_name(frames[0])} and {_name(frames[1])} are of the same slice, and not of two times"
    )


def _distinct(frames: Sequence[Frame], name: str) -> list[float]:
    """Return a fact of each frame, if all have it and no two share it."""
    values = [getattr(frame, name) for frame in frames]
    return values if None not in values and len(set(values)) == len(values) else []


def _times(frames: Sequence[Frame]) -> list[float]:
    if len(frames) == 1:
        return []
    for name in _CLOCKS:
        if (times := _distinct(frames, name)) and times == sorted(times):
            return [time - times[0] for time in times]
    interval = float(frames[0].header.get("TemporalResolution") or 0)
    return [interval * number for number in range(len(frames))]


def _require_complete(slices: Sequence[list[Frame]]) -> None:
    fewest, most = min(slices, key=len), max(slices, key=len)
    if len(fewest) < len(most):
        raise ValueError(
            f"a frame is missing, since the slice of {_name(fewest[0])} has {len(fewest)} of "
            f"{len(most)} times"
        )


def _step_between(slices: Sequence[list[Frame]]) -> np.ndarray:
    """Return the vector from each slice to the next. A tilted gantry makes it oblique."""
    positions = np.array([frames[0].position for frames in slices])
    even, step = np.linspace(positions[0], positions[-1], len(positions), retstep=True)
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    if np.linalg.norm(positions - even, axis=1).max() > _OFF_GRID * np.linalg.norm(step):
        at = int(gaps.argmax())
        raise ValueError(
            f"a slice is missing or the slices are unevenly spaced: {_name(slices[at][0])} and "
            f"{_name(slices[at + 1][0])} are {gaps[at]:.3g} mm apart, others {gaps.min():.3g} mm"
        )
    return np.asarray(step)


def _patient_space(first: Frame, step: np.ndarray | None) -> PatientSpace | None:
    if first.pixel_size is None or first.directions is None:
        return None
    (height, width), (across, down, normal) = first.pixel_size, first.directions
    if step is None:
        step = (first.nominal_z_step or 1) * normal
    affine = np.eye(4)
    affine[:3] = np.array([width * across, height * down, step, first.position]).T
    return PatientSpace(_LPS_TO_RAS @ affine, _LPS_TO_RAS @ affine)


def _name(frame: Frame) -> str:
    return f"frame {frame.index + 1}" if frame_count(frame.header) > 1 else frame.path.name
