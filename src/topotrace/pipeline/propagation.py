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
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning.model import Model
from topotrace.methods.active_contour.evolution import Evolution, Outcome, on_clear_edge
from topotrace.methods.active_contour.motion import followed, laid_over
from topotrace.parameters import Recipe, RefineSettings
from topotrace.pipeline.options import check_refine_options

_TETHER = 1.2  # pixels that BAC may add to the motion, on a weak edge
_LEAST_MATCH = 0.25  # the correlation from one slice to the next
_LEAST_CONTRAST = 0.25  # as a share of the contrast where the user accepted the object


def propagate(
    stack: np.ndarray,
    regions: Iterable[Region],
    start: int,
    *,
    model: Model | None = None,
    **options: Any,
) -> list[list[Region]]:
    """Carry regions from one slice of a stack through all the others.

    Parameters
    ----------
    stack : (Z, H, W) or (Z, H, W, channels) array
    regions : iterable of Region
        On slice `start`.
    model : Model, optional
        Each slice is refined with it, as in `refine`.
    **options
        The fields of `RefineSettings`.

    Returns
    -------
    For each slice its regions, with their labels and holes kept. An object that has gone is
    absent from there on.
    """
    if np.ndim(stack) not in (3, 4) or not 0 <= start < len(stack):
        raise TopoTraceError(
            f"Slice {start} is not in a stack (Z, H, W) of shape {np.shape(stack)}."
        )
    slices: list[list[Region]] = [[] for _ in range(len(stack))]
    slices[start] = [region.replace(plane=(start,)) for region in numbered(regions)]
    settings = Recipe().with_options_for(["refine"], options).refine
    check_refine_options(options, model)
    for index, found in iter_propagate(
        lambda i: NormalisedImage(stack[i]), len(stack), slices[start], start, settings, model=model
    ):
        slices[index] = [region.replace(plane=(index,)) for region in found]
    return slices


@dataclass(frozen=True)
class _Track:
    region: Region
    guide: Region  # what the next slice starts from
    contrast: np.ndarray  # where the user last accepted it, in the stack's own values
    tether: float


def _tracks(accepted: Sequence[Region], picture: NormalisedImage) -> list[_Track]:
    return [
        _Track(region, region, _contrast(region, picture), np.inf if clear else _TETHER)
        for region, clear in zip(accepted, on_clear_edge(picture, accepted), strict=True)
    ]


def iter_propagate(
    read: Callable[[int], NormalisedImage],
    count: int,
    regions: Sequence[Region],
    start: int,
    settings: RefineSettings,
    fixed: Mapping[int, Sequence[Region]] | None = None,
    model: Model | None = None,
) -> Iterator[tuple[int, list[Region]]]:
    """Yield each slice's new regions, outwards from `start`.

    `fixed` regions stay as they are. Where one has a carried label, that is carried on from it.
    """
    for step in (1, -1):
        picture = read(start)
        tracks = _tracks(regions, picture)
        labels = {region.label for region in regions}
        for index in range(start + step, count if step > 0 else -1, step):
            there = (fixed or {}).get(index, ())
            keys = [region for region in there if region.label in labels]
            if not (tracks or fixed):
                break
            before, picture = picture, read(index)
            tracks = [t for t in tracks if t.region.label not in {key.label for key in keys}]
            tracks = _moved(tracks, before, picture, there, settings, model)
            yield index, [track.region for track in tracks]
            tracks += _tracks(keys, picture)


def _moved(
    tracks: list[_Track],
    before: NormalisedImage,
    after: NormalisedImage,
    obstacles: Sequence[Region],
    settings: RefineSettings,
    model: Model | None,
) -> list[_Track]:
    if not tracks or before.channels != after.channels:  # a blank slice has lost its colours
        return []
    old, new = (blur(picture.values(), 1) for picture in (before, after))
    guesses = [(track, *followed(track.guide, old, new)) for track in tracks]
    guesses = sorted((g for g in guesses if g[2] > _LEAST_MATCH), key=lambda guess: -guess[2])
    tethers = [guess[0].tether for guess in guesses]
    state = Evolution(
        after,
        [guess[1] for guess in guesses],
        settings,
        model=model,
        obstacles=obstacles,
        tethers=tethers,
    ).finish()
    moved = []
    for (track, guess, _), region, outcome in zip(
        guesses, state.regions, state.outcomes, strict=True
    ):
        whole = outcome is not Outcome.NO_ROOM and len(region.holes) == len(track.guide.holes)
        clear = np.linalg.norm(_contrast(region, after)) >= _LEAST_CONTRAST * np.linalg.norm(
            track.contrast
        )
        if whole and clear and region.area >= 4:
            # Small errors on a weak edge would add up from slice to slice, and thicken a wall. So
            # the accepted shape goes on, unless a clear edge has shown the shape to have changed.
            changed = (
                shapely.hausdorff_distance(region.polygon, guess.polygon) > 1.5 * _TETHER + 0.5
            )
            guide = region if changed else laid_over(guess, region)
            moved.append(replace(track, region=region, guide=guide))
    return sorted(moved, key=lambda track: track.region.label or 0)


def _contrast(region: Region, picture: NormalisedImage) -> np.ndarray:
    around = region.shaped(region.polygon.convex_hull.buffer(3, quad_segs=2))
    window, mask = rasterise(around, picture.shape)
    values = np.atleast_3d(picture.raw[window])[mask]
    return np.nanstd(values, axis=0) if len(values) else np.zeros(1)
