"""The objects of one frame, and the faint ones that other frames may confirm."""

from collections.abc import Sequence

import numpy as np

from topotrace.candidates.candidates import Candidates
from topotrace.curves.overlap import disjoint
from topotrace.curves.raster import rasterise, to_labels
from topotrace.curves.region import Region, by_label
from topotrace.imaging.normalised import NormalisedImage
from topotrace.models.model import Model
from topotrace.parameters import Recipe
from topotrace.segmentation.choosing import choose_objects
from topotrace.segmentation.doubt import Doubter
from topotrace.segmentation.objects import find_objects
from topotrace.segmentation.proposing import CandidatePool
from topotrace.stacks.clumps import parts_of
from topotrace.stacks.detections import Detection

_MIN_CONTRAST = 1.0  # percent
_BACKGROUND_STRIDE = 4  # pixels
_FAINT_SIZES = (0.35, 2.5)  # times the median area of the objects that stand out
_FAINT_SOLIDITY = 0.85
_FAINT_EVENNESS = 0.6
_MAX_TAKEN = 0.1  # the share of a faint object that others may cover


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
    # Dim objects and the parts of clumps often lie below the automatic T.
    candidates = pool.at(
        recipe.propose.threshold if is_constrained else recipe.propose.threshold or 0
    )
    faint = [] if is_constrained else _faint_objects(pool, candidates, recipe, regions)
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
        if not is_constrained and len(pieces) == 1 and index < len(clear):
            parts = parts_of(pieces[0], candidates)
            if all(part.area >= recipe.choose.min_area for part in parts):
                detections[-1].parts = parts
    return detections


def _faint_objects(
    pool: CandidatePool, candidates: Candidates, recipe: Recipe, clear: Sequence[Region]
) -> list[Region]:
    """Return the candidates that are above the noise and like the clear objects, but dimmer."""
    found, grid = candidates.table.properties, pool.grid
    sizes = found.area * grid.factor**2 / np.median([region.area for region in clear])
    centres = np.rint(grid.to_image(found.centre)).astype(int)
    taken = to_labels(clear, pool.image.shape) > 0
    is_free = ~taken[tuple(np.minimum(centres, np.subtract(taken.shape, 1)).T)]
    salience = candidates.scores.salience
    if not (leading := candidates.scores.stands_out).any():
        return []
    usual_slope = found.slope[leading].sum(axis=0)
    rows = np.flatnonzero(
        is_free
        & (salience > 0)
        & (found.slope @ usual_slope > 0)
        & (sizes > _FAINT_SIZES[0])
        & (sizes < _FAINT_SIZES[1])
        & (found.solidity > _FAINT_SOLIDITY)
        & (found.evenness > _FAINT_EVENNESS)
    )
    if not len(rows):
        return []
    offered = candidates.take(rows)
    offered = offered.with_weights(np.full(len(rows), 2 / salience[rows].min()))  # all stand out
    regions = [each for each in choose_objects(pool, offered, recipe) if each.label is None]
    return [
        pieces[0]
        for region, pieces in zip(regions, disjoint(regions, clear), strict=True)
        if pieces and pieces[0].area > (1 - _MAX_TAKEN) * region.area
    ]
