"""The outlines that one frame of a film may have, and the objects that the chosen ones become."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely

from topotrace.candidates.candidates import Candidates
from topotrace.candidates.choice import choose
from topotrace.candidates.sources import LEVEL_SET
from topotrace.curves.joining import joined
from topotrace.curves.overlap import disjoint, frame_of, polygons_in
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region, by_label
from topotrace.curves.specks import without_specks
from topotrace.parameters import ChoiceSettings, Recipe
from topotrace.segmentation.choosing import chooses_singly, with_wanted_counts
from topotrace.segmentation.doubt import Doubter
from topotrace.segmentation.limits import Limits
from topotrace.segmentation.objects import find_objects, refine_chosen
from topotrace.segmentation.proposing import CandidatePool
from topotrace.stacks.clumps import divide_among
from topotrace.stacks.detections import Detection, has_neck
from topotrace.stacks.template_matching import follow

_MIN_CONTRAST = 1.0  # percent
_BACKGROUND_STRIDE = 4  # pixels

# One frame alone asks a salience of 1 of an object.
_MIN_SALIENCE = 0.04  # of a candidate that is offered at all
_LASTING_SALIENCE = 0.04  # what is asked of an object that lasts,
_TAUGHT_SALIENCE = 0.6  # or where a model has said which objects are wanted
_FAINT_SALIENCE = 0.5  # is given to a faint candidate, whose own score means little
_WORTH_POWER = 0.5  # below 1, two objects that last outweigh their clump more readily

_FAINT_SIZES = (0.2, 2.5)  # times the median area of the objects that stand out
_FAINT_FILLED = 16  # percent; the least chance of being inside, in the evidence
_FAINT_SOLIDITY, _FAINT_EVENNESS = 0.85, 0.6
_MIN_FAINT_CONTRAST = 0.04  # times the median contrast of the objects that stand out

# For outlines that are carried from the next frame:
_MIN_CORRELATION = 0.6
_MIN_KEPT = 0.5  # the share of its size and of its contrast that an object must keep
_COPY_WORTH = -0.05  # so it is chosen only to bridge a gap
# These are the shares of their worth that outlines keep when they are divided or joined.
_NECKED_PARTS_WORTH, _PARTS_WORTH, _UNION_WORTH = 0.97, 0.7, 0.85
_SAME_OBJECT = 0.6  # IoU


class FrameCandidates:
    """A frame's `options`, which may overlap, and those of them that are `chosen` so far.

    The frame is not `is_open` to any choice but its own if the recipe or the model asks for a
    count, a shape, or objects in several pieces.
    """

    def __init__(self, number: int, pool: CandidatePool, recipe: Recipe, frame_count: int) -> None:
        self.number, self._pool, self._recipe = number, pool, recipe
        self._values = values = pool.image.values()
        background = np.median(values[::_BACKGROUND_STRIDE, ::_BACKGROUND_STRIDE], axis=(0, 1))
        self._squares = ((values - background) ** 2).sum(axis=2)
        self.is_open = frame_count > 1 and chooses_singly(pool, recipe)
        if self.is_open:
            self._offer_candidates(frame_count)
        else:
            objects = by_label(find_objects(pool, recipe)).values()
            self.options = self.chosen = [self._detection(pieces) for pieces in objects]

    def exclusive_groups(self) -> list[list[Detection]]:
        """Return the options that hold the middle of each. Only one of a group can be an object."""
        areas = [each.footprint for each in self.options]
        points, holders = shapely.STRtree(areas).query(shapely.point_on_surface(areas), "within")
        groups = np.split(holders, np.flatnonzero(np.diff(points)) + 1)
        distinct = dict.fromkeys(tuple(sorted(group)) for group in groups if len(group) > 1)
        return [[self.options[row] for row in group] for group in distinct]

    def carry_from(
        self, other: "FrameCandidates", carried: Sequence[Detection], drift: np.ndarray
    ) -> list[Detection]:
        """Offer the objects of a neighbouring frame that this one has missed, joined or split.

        Those that were `carried` into that frame go on in place of what they lie in. The result is
        the options that stand for them here.
        """
        middles = shapely.STRtree([each.footprint.point_on_surface() for each in carried])
        sources = [d for d in other.chosen if not middles.query(d.footprint, "contains").size]
        sources += carried
        moved = shapely.points([each.centre + drift for each in sources])
        tree = shapely.STRtree([each.footprint for each in self.chosen])
        reach = np.median([each.radius for each in sources]) / 2
        rows, holders = tree.query_nearest(moved, reach, all_matches=False)
        options = []
        for holder in np.flatnonzero(np.bincount(holders) > 1):
            options += self._parts(
                self.chosen[holder], [sources[i] for i in rows[holders == holder]]
            )
        offered = shapely.STRtree([each.footprint for each in self.options])
        for row in np.setdiff1d(np.arange(len(sources)), rows):
            sizes = [self.options[index].size for index in offered.query(moved[row], "within")]
            if not any(_MIN_KEPT < size / sources[row].size < 1 / _MIN_KEPT for size in sizes):
                options += self._copy(sources[row], other)
        for whole in self._joined_halves(other.chosen, drift):
            self._offer(whole, offered)
        return [self._offer(each, offered) for each in options]

    def finished(self) -> list[Detection]:
        """Return the chosen objects with their holes, refined, within the limits, and doubted."""
        pool, recipe = self._pool, self._recipe
        objects = [each.regions for each in sorted(self.chosen, key=lambda each: -each.worth)]
        if self.is_open:
            regions = [pieces[0] for pieces in disjoint([one for (one,) in objects]) if pieces]
            if pool.grid.hollow:
                regions = [pool.grid.hollow(region) for region in regions]
            regions = with_wanted_counts(pool, [[region] for region in regions], recipe)
            limits = Limits(recipe.choose, pool.searched.data_box)
            objects = list(filter(limits.allow, refine_chosen(pool, regions, recipe)))
            # The doubts go by the same candidates that were offered.
            settings = recipe.propose.replace(threshold=recipe.propose.threshold or 0)
            recipe = recipe.model_copy(update={"propose": settings})
        regions = [kept for pieces in objects for r in pieces for kept in without_specks([r])[:1]]
        doubts = Doubter(pool.image, recipe=recipe, pool=pool).values(regions) if regions else []
        doubted = [r.with_attributes(doubt=doubt) for r, doubt in zip(regions, doubts, strict=True)]
        return [self._detection(pieces) for pieces in by_label(doubted).values()]

    def _detection(self, regions: list[Region], worth: float = 0.0) -> Detection:
        window, mask = rasterise(regions[0], self._squares.shape)
        contrast = np.sqrt(self._squares[window][mask].sum() / max(mask.sum(), 1))
        detection = Detection.flat(self.number, regions, max(float(contrast), _MIN_CONTRAST))
        detection.worth = worth
        return detection

    def _offer_candidates(self, frame_count: int) -> None:
        """Offer what the frame would choose alone, what else stands out a little, and the faint."""
        pool, settings = self._pool, self._recipe.choose
        self.options, self.chosen = [], []
        threshold = self._recipe.propose.threshold
        candidates = _without_holes(pool.at(threshold or 0))
        table, scores = candidates.table, candidates.scores
        is_wanted = scores.rank >= settings.min_score * scores.rank.max(initial=0)
        usual = pool.settings.threshold or 0 if threshold is None else threshold
        is_clear = is_wanted & (table.persistence > usual)
        own = set(choose(candidates.take(np.flatnonzero(is_clear)), ChoiceSettings()))
        clear = [
            row
            for row in np.flatnonzero(is_clear & scores.stands_out).tolist()
            if candidates[row] in own
        ]
        if not own:
            return
        is_offered = np.isin(np.arange(len(table)), clear)
        if pool.decoder.evidence is not None:
            is_basin = (table.source_feature(LEVEL_SET) == 0) & ~table.is_background
            is_offered |= is_wanted & is_basin & (scores.salience > _MIN_SALIENCE)
        needed = max(_TAUGHT_SALIENCE if pool.model else _LASTING_SALIENCE, 1 / frame_count**2)
        unit = np.median(scores.additive[clear]) if clear else scores.additive.max()
        for row in np.flatnonzero(is_offered):
            worth = (scores.additive[row] / unit) ** _WORTH_POWER
            worth *= 1 - needed / scores.salience[row]
            self.options.append(self._detection([candidates[int(row)]], worth))
        # `choose` clips candidates that overlap a little. Those are offered as it left them.
        offered = {each.regions[0] for each in self.options}
        self.options += [self._detection([each], 1.0) for each in own if each not in offered]
        self.chosen = [each for each in self.options if each.regions[0] in own]
        if not pool.model and not settings.min_score:
            self._offer_faint(candidates, max(_FAINT_SALIENCE - needed, 0))

    def _offer_faint(self, candidates: Candidates, worth: float) -> None:
        """Offer compact candidates of the usual size that lie apart from all other options."""
        table, scores = candidates.table, candidates.scores
        found, factor = table.properties, table.grid.factor
        sizes = found.area * factor**2 / np.median([each.size for each in self.chosen])
        is_faint = (sizes > _FAINT_SIZES[0]) & (sizes < _FAINT_SIZES[1]) & ~scores.stands_out
        is_faint &= (found.solidity > _FAINT_SOLIDITY) & (found.evenness > _FAINT_EVENNESS)
        if self._pool.decoder.evidence is None:
            usual_slope = found.slope[scores.stands_out].sum(axis=0)
            is_faint &= (found.slope @ usual_slope > 0) & (scores.salience > 0)
        else:
            is_faint &= found.inside[:, 0] > _FAINT_FILLED
        tree = shapely.STRtree([each.footprint for each in self.options])
        middles = shapely.points(table.grid.ring_to_image(found.centre))
        is_faint[tree.query(middles, "within")[0]] = False
        # An empty gap between objects lasts from frame to frame too, so time cannot rule it out.
        min_contrast = _MIN_FAINT_CONTRAST * np.median([each.contrast for each in self.chosen])
        for row in table.best_disjoint(scores.additive, is_faint):
            faint = self._detection([candidates[int(row)]], worth * min(sizes[row], 1) / 2)
            if faint.contrast > min_contrast and not tree.query(faint.footprint, "contains").size:
                self.options.append(faint)

    def _parts(self, whole: Detection, sources: list[Detection]) -> list[Detection]:
        """Return an outline divided among the objects that it seems to join, if all fit in it."""
        sizes = np.array([each.size for each in sources])
        shift = whole.centre - np.average([each.centre for each in sources], 0, sizes)
        seeds = [[region.shifted(shift) for region in each.regions] for each in sources]
        parts = [part for part in divide_among(whole.regions[0], seeds) if part]
        areas = np.array([part.area for part in parts])
        if len(parts) < len(sources) or (areas < _MIN_KEPT * sizes).any():
            return []
        share = _NECKED_PARTS_WORTH if has_neck(whole.footprint) else _PARTS_WORTH
        worths = share * whole.worth * areas / areas.sum()
        return [self._detection([part], worth) for part, worth in zip(parts, worths, strict=True)]

    def _joined_halves(self, sources: list[Detection], drift: np.ndarray) -> Iterator[Detection]:
        """Yield the unions, if they have no neck, of outlines that lie in one object next door."""
        middles = shapely.points([each.centre - drift for each in self.chosen])
        rows, holders = shapely.STRtree([d.footprint for d in sources]).query(middles, "within")
        for holder in np.flatnonzero(np.bincount(holders) > 1):
            halves = [self.chosen[row] for row in rows[holders == holder]]
            union, *apart = joined([each.regions[0].polygon for each in halves])
            if not apart and not has_neck(union):
                worth = _UNION_WORTH * sum(each.worth for each in halves)
                yield self._detection([halves[0].regions[0].shaped(union)], worth)

    def _copy(self, source: Detection, other: "FrameCandidates") -> list[Detection]:
        """Return an object of another frame where this one shows it, if it does."""
        region, correlation = follow(source.regions[0], other._values, self._values)
        within = polygons_in(region.polygon.intersection(frame_of(self._squares.shape)))
        if correlation < _MIN_CORRELATION or not within or within[0].area < _MIN_KEPT * source.size:
            return []
        copy = self._detection([region.shaped(within[0])], _COPY_WORTH)
        return [copy] if copy.contrast > _MIN_KEPT * source.contrast else []

    def _offer(self, new: Detection, offered: shapely.STRtree) -> Detection:
        """Add an option, unless nearly the same was `offered`, and return the one that is kept."""
        for row in offered.query(new.footprint.point_on_surface(), "within"):
            old = self.options[row]
            shared = old.footprint.intersection(new.footprint).area
            if shared > _SAME_OBJECT * (old.size + new.size - shared):
                old.worth = max(old.worth, new.worth)
                return old
        self.options.append(new)
        return new


def _without_holes(candidates: Candidates) -> Candidates:
    """Return candidates that are traced with no cut for their holes, which only objects need."""
    table = replace(candidates.table, grid=replace(candidates.table.grid, hollow=None))
    return Candidates(table, candidates.scores)
