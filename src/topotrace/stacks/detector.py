"""The objects of one frame, and the faint ones that other frames may confirm."""

from collections.abc import Sequence

import numpy as np

from topotrace.candidates.candidates import Candidates
from topotrace.candidates.outline_walk import mean_values
from topotrace.curves.overlap import disjoint
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region, by_label
from topotrace.imaging.normalised import NormalisedImage
from topotrace.models.model import Model
from topotrace.parameters import Recipe
from topotrace.segmentation.choosing import choose_objects
from topotrace.segmentation.doubt import Doubter
from topotrace.segmentation.objects import find_objects
from topotrace.segmentation.proposing import CandidatePool
from topotrace.stacks.detections import Detection

_MIN_CONTRAST = 1.0  # percent
_BACKGROUND_STRIDE = 4  # pixels
_FAINT_SIZES = (0.2, 2.5)  # times the median area of the objects that stand out
_FAINT_SIGMA_VALUE = 1 / 3  # times the σ₁ at which objects stand out in the evidence
_FAINT_SOLIDITY, _FAINT_EVENNESS = 0.85, 0.6  # on the pixels alone
_MIN_FAINT_CONTRAST = 0.04  # times the median contrast of the objects that stand out
_MAX_TAKEN = 0.2  # the share of a faint object that others may cover


def detect(
    frame: int, image: NormalisedImage, recipe: Recipe, model: Model | None
) -> list[Detection]:
    """Return the objects that `segment` finds, with their doubts, and then the faint ones."""
    pool = CandidatePool(image, recipe.propose, model)
    clear = list(by_label(find_objects(pool, recipe)).values())
    if not clear:
        return []
    regions = [region for pieces in clear for region in pieces]
    # A model, a count or a minimum score has already said which objects are wanted.
    is_constrained = model or recipe.choose.count or recipe.choose.min_score
    faint = [] if is_constrained else _faint_objects(pool, recipe, regions)
    doubts = iter(Doubter(image, recipe=recipe, pool=pool).values([*regions, *faint]))
    values = image.values()
    background = np.median(values[::_BACKGROUND_STRIDE, ::_BACKGROUND_STRIDE], axis=(0, 1))
    detections = []
    for index, pieces in enumerate([*clear, *([region] for region in faint)]):
        window, mask = rasterise(pieces[0], image.shape)
        inside = values[window][mask].mean(axis=0) if mask.any() else background
        contrast = max(float(np.linalg.norm(inside - background)), _MIN_CONTRAST)
        doubted = [piece.with_attributes(doubt=next(doubts)) for piece in pieces]
        detections.append(Detection.flat(frame, doubted, contrast))
        detections[-1].faint = index >= len(clear)
    # An empty gap between objects lasts from frame to frame too, so time cannot rule it out.
    usual = np.median([each.contrast for each in detections if not each.faint])
    return [d for d in detections if not d.faint or d.contrast > _MIN_FAINT_CONTRAST * usual]


def _faint_objects(pool: CandidatePool, recipe: Recipe, clear: Sequence[Region]) -> list[Region]:
    """Return the best faint candidates that lie between the clear objects, and have their size."""
    candidates = _faint_candidates(pool, recipe)
    if not len(candidates):
        return []
    table, grid = candidates.table, candidates.table.grid
    sizes = table.properties.area * grid.factor**2 / np.median([region.area for region in clear])
    taken = np.zeros((*grid.shape, 1), np.float32)
    for region in clear:
        window, mask = grid.rasterise(region)
        taken[window][mask] = 1
    is_free = mean_values(table.masks, taken)[0][:, 0] < _MAX_TAKEN
    rows = np.flatnonzero(is_free & (sizes > _FAINT_SIZES[0]) & (sizes < _FAINT_SIZES[1]))
    if not len(rows):
        return []
    weight = 2 / candidates.scores.salience[rows].min()  # so that all stand out
    offered = candidates.take(rows).with_weights(np.full(len(rows), weight))
    regions = [each for each in choose_objects(pool, offered, recipe) if each.label is None]
    return [
        pieces[0]
        for region, pieces in zip(regions, disjoint(regions, clear), strict=True)
        if pieces and pieces[0].area > (1 - _MAX_TAKEN) * region.area
    ]


def _faint_candidates(pool: CandidatePool, recipe: Recipe) -> Candidates:
    """Return the candidates that would be objects if less were asked of them.

    In evidence they stand out at a lower σ₁. In pixels they are above the noise, compact, and of
    the clear objects' polarity.
    """
    threshold = recipe.propose.threshold or 0  # they often lie below the automatic T
    if pool.decoder.evidence is not None:
        assert pool.settings.sigma_value
        lower = {"sigma_value": _FAINT_SIGMA_VALUE * pool.settings.sigma_value}
        candidates = CandidatePool(pool.image, pool.settings.model_copy(update=lower)).at(threshold)
        return candidates.take(np.flatnonzero(candidates.scores.stands_out))
    candidates = pool.at(threshold)
    found, scores = candidates.table.properties, candidates.scores
    usual_slope = found.slope[scores.stands_out].sum(axis=0)
    is_compact = (found.solidity > _FAINT_SOLIDITY) & (found.evenness > _FAINT_EVENNESS)
    is_like_clear = is_compact & (found.slope @ usual_slope > 0)
    return candidates.take(np.flatnonzero(is_like_clear & (scores.salience > 0)))
