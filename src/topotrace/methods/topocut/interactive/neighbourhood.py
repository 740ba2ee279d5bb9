"""This module decides how far one corrective stroke spreads, in a plane or a volume.

The stroke's *side* is the object for an object stroke, and the background for a background stroke.
That side can only grow, and only within the stroke's *reach*, so a stroke never undoes good work
elsewhere.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import widened, window_round
from topotrace.evidence.log_ratio import by_densities, by_mixtures
from topotrace.generators import run_to_end
from topotrace.imaging.filters import enlarge, shrink
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.interactive.coarse import settled_beyond
from topotrace.methods.topocut.interactive.colours import (
    SMOOTHNESS,
    edge_weights,
    learn_colours,
    saturate,
)
from topotrace.methods.topocut.interactive.position import geodesic_nearness
from topotrace.methods.topocut.interactive.volume import voxel_weights
from topotrace.methods.topocut.solver import solve
from topotrace.parameters import CutSettings, TopologySettings

Window = tuple[slice, ...]

# A stroke is put in the middle of a mistake, so its gap to its side tells the mistake's size.
_REACH_IN_GAPS = 3.0
_MIN_REACH_SHARE = 0.3  # of the object's width
_MIN_REACH = 4  # pixels
_RIM_SHARE = 0.25  # of the reach; so much beyond it shows the colours that stay
_MAX_REACHED_PERCENTILE = 80  # of the other side's distances; the rest always stays

_WORKING_PIXELS = 12_000
_BAND = 1  # working pixels on each side of the outline that are decided again at full size
_SAMPLE_RADIUS = 2  # working pixels round a stroke that show its colours, as a click has too few
_COLOUR_WEIGHT = 0.25  # a dab shows few of its part's colours
_GEODESIC_WEIGHT = 2.0  # nats, for nearness along paths that avoid edges
_GAP_WEIGHT = 3.0  # nats, for lying between the stroke and its side
_RELUCTANCE = 1.0  # nats against any change
_SMOOTHNESS_SHARE = 0.5  # of a first cut's, as a mistake is often a thin part
_ANY_TOPOLOGY = TopologySettings(components=None)


@dataclass(frozen=True)
class Scene:
    """A scene is the image that a correction looks at, and how it is to be cut."""

    read: Callable[[Window], np.ndarray]  # gives a window's values, with channels last
    spacing: tuple[float, ...]
    settings: CutSettings
    flow: Flow
    model_log_ratio: Callable[[Window], np.ndarray] | None = None

    def distance_to(self, mask: np.ndarray) -> np.ndarray:
        """Return each pixel's distance to a mask, in units of a pixel's shortest side."""
        return ndi.distance_transform_edt(~mask, np.divide(self.spacing, min(self.spacing)))

    def weights(self, values: np.ndarray) -> list[np.ndarray]:
        """Weigh the pairs of neighbours."""
        smoothness = _SMOOTHNESS_SHARE * self.settings.smoothness
        if len(self.spacing) == 3:
            return voxel_weights(values, smoothness, self.spacing)
        return edge_weights(values, SMOOTHNESS * smoothness)

    def cut(self, gain: np.ndarray, values: np.ndarray, settled: np.ndarray) -> np.ndarray:
        """Return the plain cut of a log ratio."""
        iterations = solve(
            -gain,
            self.weights(values),
            _ANY_TOPOLOGY,
            settled=settled.astype(np.int8),
            neighbours=8 if gain.ndim == 2 else None,
            flow=self.flow,
        )
        return run_to_end(iterations).mask


class Reach(NamedTuple):
    """The reach of a stroke is the part of the image that it may change."""

    window: Window
    gap: float  # the stroke's mean distance from its side
    radius: float


def find_reach(scene: Scene, stroke: np.ndarray, mask: np.ndarray, *, adds: bool) -> Reach:
    """Choose the reach of a stroke that adds to a mask, or takes from it."""
    voxel = np.prod(np.divide(scene.spacing, min(scene.spacing)))
    width = (np.count_nonzero(mask) * voxel) ** (1 / mask.ndim)
    box = window_round(stroke)
    side = mask if adds else ~mask
    gap = width  # unless there is some of the side to measure to
    margin = _MIN_REACH
    while margin < 4 * max(mask.shape):  # the window doubles, so a small gap is found quickly
        window = widened(box, mask.shape, share=0, pixels=margin)
        if side[window].any():
            gap = scene.distance_to(side[window])[stroke[window]].mean()
            if gap <= margin:
                break
        margin *= 2
    least = scene.settings.band or max(_MIN_REACH_SHARE * width, _MIN_REACH)
    radius = max(min(_REACH_IN_GAPS * gap, gap + width), least)
    margin = int((1 + _RIM_SHARE) * radius) + 1
    return Reach(widened(box, mask.shape, share=0, pixels=margin), gap, radius)


def spread_stroke(
    scene: Scene,
    reach: Reach,
    stroke: np.ndarray,
    side: np.ndarray,
    kept: np.ndarray,
    *,
    adds: bool,
) -> np.ndarray:
    """Return the pixels that join the stroke's side. All masks are those of the reach's window.

    The `kept` pixels cannot join.
    """
    values = scene.read(reach.window)
    factor = max(round(np.sqrt(side.size / _WORKING_PIXELS)), 1) if side.ndim == 2 else 1

    def shrunk(image: np.ndarray) -> np.ndarray:
        if factor == 1:
            return image
        return shrink(np.ascontiguousarray(image, np.float32)[..., None], factor)[..., 0]

    small_values = values if factor == 1 else shrink(values, factor)
    small_stroke = shrunk(stroke) > 0
    small_side = (shrunk(side) >= 0.5) & ~small_stroke
    other = ~small_side & ~small_stroke
    if not other.any():
        return stroke
    distance = factor * scene.distance_to(small_stroke)
    radius = min(reach.radius, np.percentile(distance[other], _MAX_REACHED_PERCENTILE))
    stays = other & ((distance >= radius) | (shrunk(kept) >= 0.5))
    near = small_stroke | (other & ~stays & (distance <= _SAMPLE_RADIUS * factor))
    gain = _gain(scene, small_values, near, stays, distance / reach.gap, small_side)
    if scene.model_log_ratio:
        from_model = _COLOUR_WEIGHT * saturate(shrunk(scene.model_log_ratio(reach.window)))
        gain += np.tanh(from_model if adds else -from_model)  # it was wrong here, so it says little
    grown = scene.cut(gain, small_values, 1 * (small_side | small_stroke) - stays)
    if factor > 1:
        settled = enlarge(settled_beyond(grown, _BAND), factor, side.shape)
        settled[kept | enlarge(stays, factor, side.shape)] = -1
        settled[side | stroke] = 1
        grown = scene.cut(enlarge(gain, factor, side.shape), values, settled)
    pieces, _ = ndi.label(grown & ~side)
    return np.isin(pieces, pieces[stroke]) & ~side


def _gain(
    scene: Scene,
    values: np.ndarray,
    stroke: np.ndarray,
    stays: np.ndarray,
    distance_in_gaps: np.ndarray,
    side: np.ndarray,
) -> np.ndarray:
    """Return the log ratio of each pixel's going with the stroke rather than with what stays."""
    position = _GAP_WEIGHT * np.clip(1 - distance_in_gaps, 0, 1)
    if side.ndim == 2:
        nearness = geodesic_nearness(values, stroke, stays)
    else:
        near, far = scene.distance_to(stroke), scene.distance_to(stays)
        nearness = (far - near) / (far + near + 1e-6)
    position = position + _GEODESIC_WEIGHT * nearness
    fit = by_mixtures if scene.settings.appearance == "mixtures" else by_densities
    log_ratio = learn_colours(fit, values, stroke, stays | (~side & (nearness < 0)))
    colour = saturate(log_ratio(values.reshape(side.size, -1))).reshape(side.shape)
    return _COLOUR_WEIGHT * colour + scene.settings.nearness * position - _RELUCTANCE
