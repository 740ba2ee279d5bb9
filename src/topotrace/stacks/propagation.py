"""Carrying outlines from slice to slice."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely

from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region, numbered
from topotrace.errors import TopoTraceError
from topotrace.imaging.filters import blur
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.active_contour.evolution import Evolution, Outcome, on_clear_edge
from topotrace.models.model import Model
from topotrace.parameters import Recipe, RefineSettings, refuse_options
from topotrace.segmentation.options import check_refine_options
from topotrace.stacks.contrast import SMOOTHING, Contrast, cap_within
from topotrace.stacks.template_matching import follow, lay_over

# These are in pixels.
_WEAK_EDGE_REACH = 1.2
_SHAPE_CHANGE = 2.3  # well beyond that reach, so only a clear edge moves an outline so far
_MATCHING_BLUR = 1
_CONTRAST_MARGIN = 3
_MIN_AREA = 4

_MIN_CORRELATION = 0.25  # from one slice to the next
_MIN_CONTRAST = 0.25  # as a share of the contrast where the user accepted the object
# An object that dims more slowly than this, as in bleaching, has not ended.
_RECENT_SLICES = 8
# Past a slice with this share of an object's mass, what swells again is another.
_MAX_WAIST_RATIO = 0.6
_TAPER = 0.9  # the share of that mass which the slice before a waist has at most
_REGROWTH = 1.25
_MIN_RECOGNISED = 0.2  # the share of an outline's pixels that a model must take for an object


def propagate(
    stack: np.ndarray,
    regions: Iterable[Region],
    start: int,
    *,
    model: Model | None = None,
    rgb: bool | None = None,
    **options: Any,
) -> list[list[Region]]:
    """Carry regions from one slice of a stack through all the others.

    Parameters
    ----------
    stack : (Z, H, W) or (Z, H, W, channels) array
        The slices of a volume, or the frames of a film.
    regions : iterable of Region
        The objects as they are on slice `start`.
    start : int
        The index of that slice.
    model : Model, optional
        Each slice is refined with it, as in `refine`. An object ends where it no longer sees one.
    rgb : bool, optional
        Whether three channels are colour. By default, only 8-bit or 0-to-1 triples are.
    **options
        The fields of `RefineSettings`.

    Returns
    -------
    slices : list of list of Region
        The regions of each slice, with their labels and holes kept. An object that has gone is
        absent from there on.

    Examples
    --------
    >>> import numpy as np
    >>> import topotrace as tt
    >>> image = np.pad(np.ones((20, 20)), 20)
    >>> stack = np.stack([image, np.roll(image, 3, axis=1), 0 * image])
    >>> slices = tt.propagate(stack, tt.from_labels(image > 0), start=0)
    >>> [len(regions) for regions in slices]
    [1, 1, 0]
    """
    if np.ndim(stack) not in (3, 4) or not 0 <= start < len(stack):
        raise TopoTraceError(
            f"Slice {start} is not in a stack (Z, H, W) of shape {np.shape(stack)}."
        )
    slices: list[list[Region]] = [[] for _ in range(len(stack))]
    slices[start] = [region.replace(plane=(start,)) for region in numbered(regions)]
    settings = Recipe().with_options_for(["refine"], options).refine
    refuse_options(options, ["skip_refine"], "on outlines that are given")
    check_refine_options(options, model)
    rgb = NormalisedImage.of(stack[start], rgb).rgb  # all slices are read alike

    def read(index: int) -> NormalisedImage:
        return NormalisedImage.of(stack[index], rgb)

    for index, found in iter_propagate(
        read, len(stack), slices[start], start, settings, model=model
    ):
        slices[index] = [region.replace(plane=(index,)) for region in found]
    return slices


@dataclass(frozen=True)
class _Track:
    """A track is one object on its way through the stack."""

    region: Region
    guide: Region  # what the next slice starts from
    deviation: float  # of its raw values, where the user last accepted it
    reach: float  # how many pixels BAC may add to the motion
    recent: tuple[Contrast, ...]  # on the last few slices; empty unless its intensity sets it apart
    masses: tuple[float, ...]  # its area times its contrast on those
    recognised: bool  # whether the model recognised it where the user accepted it


def iter_propagate(
    read: Callable[[int], NormalisedImage],
    count: int,
    regions: Sequence[Region],
    start: int,
    settings: RefineSettings,
    fixed: Mapping[int, Sequence[Region]] | None = None,
    model: Model | None = None,
) -> Iterator[tuple[int, list[Region]]]:
    """Yield each slice's index and new regions, outwards from `start`.

    `read` returns any of the `count` slices. The `fixed` regions of a slice stay as they are.
    Where one has the label of a propagated object, that object goes on from it.
    """
    labels = {region.label for region in regions}
    for indices in (range(start + 1, count), range(start - 1, -1, -1)):
        image = read(start)
        tracks = _start_tracks(regions, image, model)
        for index in indices:
            if not (tracks or fixed):
                break
            obstacles = fixed.get(index, ()) if fixed else ()
            corrections = [region for region in obstacles if region.label in labels]
            corrected = {region.label for region in corrections}
            tracks = [track for track in tracks if track.region.label not in corrected]
            previous = image
            image = read(index)
            tracks = _advance_tracks(tracks, previous, image, obstacles, settings, model)
            yield index, [track.region for track in tracks]
            tracks += _start_tracks(corrections, image, model)


def _start_tracks(
    accepted: Sequence[Region], image: NormalisedImage, model: Model | None
) -> list[_Track]:
    if not accepted:
        return []
    tracks, values = [], _smoothed_values(image)
    for region, clear in zip(accepted, on_clear_edge(image, accepted), strict=True):
        reach = np.inf if clear else _WEAK_EDGE_REACH
        contrast = Contrast.of(region, values)
        recent = (contrast,) if contrast.is_clear and not region.holes else ()
        masses = (region.area * contrast.magnitude,)
        recognised = _is_recognised(region, image, model)
        tracks.append(
            _Track(region, region, _deviation(region, image), reach, recent, masses, recognised)
        )
    return tracks


def _advance_tracks(
    tracks: list[_Track],
    before: NormalisedImage,
    after: NormalisedImage,
    obstacles: Sequence[Region],
    settings: RefineSettings,
    model: Model | None,
) -> list[_Track]:
    """Follow each track into the next slice and refine it there. Lost ones are dropped."""
    if not tracks:
        return []
    # A slice whose other channels are empty would be worked on as grey.
    old, new = (blur(each.with_all_channels().values(), _MATCHING_BLUR) for each in (before, after))
    followed, correlations = zip(*(follow(track.guide, old, new) for track in tracks), strict=True)
    # The best matches come first, and so win any contested area.
    order = sorted(range(len(tracks)), key=lambda i: -correlations[i])
    order = [i for i in order if correlations[i] > _MIN_CORRELATION]
    tracks = [tracks[i] for i in order]
    predictions = [followed[i] for i in order]
    reaches = [track.reach for track in tracks]
    state = Evolution(
        after,
        predictions,
        settings,
        evidence=model.evidence(after) if model else None,
        shapes=model.shape if model else None,
        obstacles=obstacles,
        reaches=reaches,
    ).finish()
    advanced, values = [], _smoothed_values(after)
    lost_channel = after.channels < before.channels  # which says nothing of where objects end
    for track, prediction, region, outcome in zip(
        tracks, predictions, state.regions, state.outcomes, strict=True
    ):
        gone = outcome in (Outcome.NO_ROOM, Outcome.COLLAPSED)
        whole = not gone and len(region.holes) == len(track.guide.holes)
        visible = _deviation(region, after) >= _MIN_CONTRAST * track.deviation
        visible = visible and (not track.recognised or _is_recognised(region, after, model))
        if whole and visible and region.area >= _MIN_AREA:
            # Small errors on a weak edge would add up from slice to slice, and thicken a wall. So
            # the accepted shape goes on, unless a clear edge has shown the shape to have changed.
            changed = shapely.hausdorff_distance(region.polygon, prediction.polygon) > _SHAPE_CHANGE
            guide = region if changed else lay_over(prediction, region)
            moved = replace(track, region=region, guide=guide)
            if continued := moved if lost_channel else _unless_ended(moved, values):
                advanced.append(continued)
    return sorted(advanced, key=lambda track: track.region.label or 0)


def _unless_ended(track: _Track, values: np.ndarray) -> _Track | None:
    """Return a track without the blur at its pole, or None if it has passed that pole."""
    if not track.recent:
        return track
    full = max(track.recent, key=lambda each: each.magnitude)
    contrast = Contrast.of(track.region, values)
    region: Region | None = track.region
    # Brighter surroundings lower the contrast too, but are no sign of a pole.
    own = contrast._replace(difference=contrast.background + contrast.difference - full.background)
    if contrast.has_faded_from(full) and own.has_faded_from(full):
        region = cap_within(track.region, values, full._replace(background=contrast.background))
    if region is None:
        return None
    mass, last = region.area * contrast.magnitude, track.masses[-1]
    # A waist is reached by degrees, whereas a lamp's flicker dims one frame alone.
    tapered = len(track.masses) > 1 and track.masses[-2] < _TAPER * max(track.masses)
    if tapered and last < _MAX_WAIST_RATIO * max(track.masses) and mass > _REGROWTH * last:
        return None
    recent = (*track.recent, contrast)[-_RECENT_SLICES:]
    masses = (*track.masses, mass)[-_RECENT_SLICES:]
    return replace(track, region=region, recent=recent, masses=masses)


def _is_recognised(region: Region, image: NormalisedImage, model: Model | None) -> bool:
    """Tell whether there is a model, and it sees an object in a region."""
    (rows, columns), mask = rasterise(region, image.shape)
    if model is None or not mask.any():
        return False
    evidence = model.evidence(image).inside_on(Grid.over((rows, columns)))
    return bool(np.mean(evidence[mask] > 0) >= _MIN_RECOGNISED)


def _smoothed_values(image: NormalisedImage) -> np.ndarray:
    """Return a slice's smoothed values in the stack's own units, which all slices share."""
    return blur(np.nan_to_num(np.atleast_3d(image.raw), posinf=0, neginf=0), SMOOTHING)


def _deviation(region: Region, image: NormalisedImage) -> float:
    """Return the standard deviation of the raw values in and round a region."""
    around = region.shaped(region.polygon.convex_hull.buffer(_CONTRAST_MARGIN, quad_segs=2))
    window, mask = rasterise(around, image.shape)
    values = np.atleast_3d(image.raw[window])[mask]
    return float(np.linalg.norm(np.nanstd(values, axis=0))) if len(values) else 0.0
