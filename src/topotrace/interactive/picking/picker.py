"""Click to outline."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from topotrace.curves.raster import Window
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.imaging.channels import on_chosen_channels
from topotrace.imaging.normalised import NormalisedImage
from topotrace.interactive.picking.clicks import (
    Click,
    effective_clicks,
    pixel_at,
    read_box,
    read_clicks,
)
from topotrace.interactive.picking.constraints import (
    changed_round,
    constrain,
    constrain_near,
    seeds_in,
)
from topotrace.interactive.picking.corrective_click import CorrectiveClick
from topotrace.interactive.picking.evidence_levels import EvidenceLevels
from topotrace.interactive.picking.pyramid import Pyramid
from topotrace.interactive.picking.sam_scorer import SamScorer
from topotrace.interactive.picking.scorer import Scorer
from topotrace.interactive.picking.sheaths import Sheaths, is_in_hole
from topotrace.interactive.picking.sources import EvidenceShapes, ProposedShapes
from topotrace.interactive.picking.taken import Taken
from topotrace.interactive.picking.windows import (
    joined,
    mask_in,
    obeys,
    redrawn,
    traced,
    trimmed,
    window_for,
)
from topotrace.interactive.sam_prompts import Prompt, predict_masks
from topotrace.models.model import Model
from topotrace.parameters import Recipe
from topotrace.pretrained.sam import Embedding, Outline, embed
from topotrace.segmentation.counts import wanted_counts
from topotrace.segmentation.proposing import CandidatePool

_CACHE_SIZE = 256  # answers


class Picker:
    """Outlines one object at a time from clicks or a box.

    Making a picker takes about twice as long as `propose`; each click is then quick.

    Parameters
    ----------
    image : (H, W) or (H, W, channels) array
        The image to click on.
    model : Model, optional
        What `train` learnt of the objects' appearance and holes.
    pretrained : bool, optional
        Whether the network SAM 2.1 advises. This needs the `pretrained` extra, downloads 156 MB
        the first time, and takes some seconds for each image. The answers obey the same rules.
    recipe : Recipe, optional
        It chooses the channels, finds the candidates and limits the holes.
    rgb : bool, optional
        Whether three channels are red, green and blue. By default they are if they are 8-bit or
        lie between 0 and 1.
    pool : CandidatePool, optional
        The candidates of this image, recipe and model, if they have been found already.

    Examples
    --------
    >>> import numpy as np, topotrace as tt
    >>> rows, columns = np.indices((64, 64))
    >>> image = np.hypot(rows - 30, columns - 30) < 12
    >>> region = tt.Picker(image).outline([(30, 30, True)])
    >>> round(region.area / int(image.sum()), 1)
    1.0
    """

    def __init__(
        self,
        image: np.ndarray | NormalisedImage,
        *,
        model: Model | None = None,
        pretrained: bool | Embedding = False,
        recipe: Recipe | None = None,
        rgb: bool | None = None,
        pool: CandidatePool | None = None,
    ) -> None:
        recipe = recipe or Recipe()
        image = on_chosen_channels(image, recipe.image, rgb, model.channel_names if model else ())
        self.shape = image.shape
        if pretrained and not isinstance(pretrained, Embedding):
            pretrained = embed(image, may_download=True)
        if pretrained:
            pretrained.require_shape(self.shape)
        self._embedding = pretrained or None
        pool = pool or CandidatePool(image, recipe.propose, model)
        self._scorer = _scorer_of(image, pool)
        learnt = model.topology if model else None
        self._holes = wanted_counts(learnt, recipe.propose.interior, recipe.choose).holes
        self._sheaths = Sheaths(image, pool, self._holes)
        self._taken = Taken.nothing(self.shape)
        self._start = lru_cache(_CACHE_SIZE)(self._make_start)
        self._boxed = lru_cache(_CACHE_SIZE)(self._make_boxed)
        self._step = lru_cache(_CACHE_SIZE)(self._make_step)

    def outline(
        self,
        clicks: Iterable[Sequence[float]],
        box: Sequence[float] | None = None,
        *,
        taken: Sequence[Region] = (),
    ) -> Region:
        """Return the object that some clicks or a box point out, in one piece.

        Parameters
        ----------
        clicks : sequence of (row, column, inside)
            In the order made. Each is obeyed, and the later of two on one pixel wins. Click in
            the middle of the object, and then in the middle of what is wrong. A first click in
            the hole of a ring, such as an axon, gives the ring.
        box : (top, left, bottom, right), optional
            A box round the object. The clicks then correct what it gives.
        taken : sequence of Region
            The answer keeps out of these.
        """
        others = self._keep_out_of(taken)
        made = self._read(clicks, others)
        if box is not None:
            rows, columns = read_box(box, self.shape)
            region = self._boxed((rows.start, rows.stop), (columns.start, columns.stop), others)
        elif any(click.inside for click in effective_clicks(made)):
            first = next(click for click in made if click.inside)
            made = (first, *(click for click in made if click is not first))
            region = self._start(first, others)
            if is_in_hole(region, first):
                made = (first._replace(inside=False), *made[1:])
        else:
            raise TopoTraceError("Click inside the object, or draw a box round it.")
        for count in range(1 if box is not None else 2, len(made) + 1):
            region = self._step(region, made[:count], others)
        return region

    def preview(self, row: float, column: float, *, taken: Sequence[Region] = ()) -> Region | None:
        """Return what one click here would give, or None if it would give nothing."""
        pixel, others = pixel_at(row, column, self.shape), self._keep_out_of(taken)
        if pixel is None or others.cover[pixel]:
            return None
        with suppress(TopoTraceError):
            return self._start(Click(*pixel, True), others)
        return None

    def correct(
        self, region: Region, clicks: Iterable[Sequence[float]], *, taken: Sequence[Region] = ()
    ) -> Region:
        """Change any outline near the last click, so that it obeys all the clicks.

        The region keeps its label, name and class, and must not itself be in `taken`.
        """
        others = self._keep_out_of(taken)
        made = self._read(clicks, others)
        if len(made) > 1 and is_in_hole(region, made[0]):  # it pointed at a ring
            made = (made[0]._replace(inside=False), *made[1:])
        standing = tuple(effective_clicks(made))
        for count, click in enumerate(standing[:-1], 1):
            if not obeys(region, click):
                region = self._step(region, standing[:count], others)
        return self._step(region, made, others)

    def _keep_out_of(self, regions: Sequence[Region]) -> Taken:
        taken = self._taken.changed_to(regions)
        if taken is not self._taken:
            self._taken = taken
            for answers in (self._start, self._boxed, self._step):
                answers.cache_clear()
        return taken

    def _read(self, clicks: Iterable[Sequence[float]], taken: Taken) -> tuple[Click, ...]:
        made = read_clicks(clicks, self.shape)
        if any(click.inside and taken.cover[click.pixel] for click in made):
            raise TopoTraceError("That click is on an object that is already accepted.")
        return made

    def _scorer_for(self, prompt: Prompt) -> Scorer:
        if self._embedding is None:
            return self._scorer
        return SamScorer(self._scorer, predict_masks(self._embedding, prompt))

    def _make_start(self, click: Click, taken: Taken) -> Region:
        if ring := self._sheaths.at_click(click, taken):
            return self._constrained(ring, [] if is_in_hole(ring, click) else [click], taken)
        extent = slice(0, self.shape[0]), slice(0, self.shape[1])
        if self._embedding and self._embedding.has_tiles:
            extent = window_for(self._scorer.first_outline(click.pixel, taken), [], self.shape)
        region = self._scorer_for(Prompt(extent, [click])).first_outline(click.pixel, taken)
        return self._sheaths.checked(self._constrained(region, [click], taken))

    def _make_boxed(self, rows: tuple[int, int], columns: tuple[int, int], taken: Taken) -> Region:
        box = slice(*rows), slice(*columns)
        free = taken.cover[box] == 0
        if not free.any():
            raise TopoTraceError("All that the box holds is already accepted.")
        if ring := self._sheaths.in_box(box, taken):
            return self._constrained(ring, [], taken)
        places = np.argwhere(free)
        middle = places[np.linalg.norm(places - np.subtract(free.shape, 1) / 2, axis=1).argmin()]
        centre = rows[0] + int(middle[0]), columns[0] + int(middle[1])
        region = self._scorer_for(Prompt(box, box=box)).boxed_outline(centre, box, taken)
        mask = mask_in(region, box) & free
        mask[tuple(middle)] |= not mask.any()
        mask = constrain(mask, seeds_in(box, [], ~free), self._holes)
        region = traced(mask, box)
        return self._sheaths.checked(trimmed(region, taken.overlapping(region), box))

    def _constrained(self, region: Region, clicks: Sequence[Click], taken: Taken) -> Region:
        """Return the region itself if it breaks no rule, or else the nearest that does not."""
        window = window_for(region, clicks, self.shape)
        mask = before = mask_in(region, window)
        seeds = seeds_in(window, clicks, taken.cover[window] > 0)
        for click in clicks:
            if click.inside and not obeys(region, click):
                mask = changed_round(click, mask, np.zeros_like(mask), seeds, window)
        return self._redrawn(region, before, constrain(mask, seeds, self._holes), window, taken)

    def _make_step(self, region: Region, made: tuple[Click, ...], taken: Taken) -> Region:
        clicks = effective_clicks(made)
        if not clicks or obeys(region, clicks[-1]):
            return self._constrained(region, clicks, taken)
        window = window_for(region, clicks, self.shape)
        corrective = CorrectiveClick(mask_in(region, window), window, clicks)
        side = self._scorer.hole_at(corrective, taken) if self._holes.most else None
        if side is None:
            prompt = Prompt(window, clicks, previous=Outline(corrective.mask, window))
            near, coarse_side = self._scorer_for(prompt).correction(corrective, taken)
            window = joined(window, near.window_of(coarse_side), self.shape)
            side = near.enlarged(coarse_side, window)
        before = mask_in(region, window)
        seeds = seeds_in(window, clicks, taken.cover[window] > 0)
        mask = changed_round(clicks[-1], before, side, seeds, window)
        mask = constrain_near(clicks[-1], before, mask, seeds, window, self._holes)
        corrected = self._redrawn(region, before, mask, window, taken)
        return corrected.with_attributes(invented_wall=False)

    def _redrawn(
        self, region: Region, before: np.ndarray, after: np.ndarray, window: Window, taken: Taken
    ) -> Region:
        region = redrawn(region, before, after, window, self.shape)
        return trimmed(region, taken.overlapping(region), window)


def _scorer_of(image: NormalisedImage, pool: CandidatePool) -> Scorer:
    """The pixels' own candidates always compete, as a click may be on what the evidence missed."""
    evidence = pool.decoder.evidence
    if evidence is None:
        return Scorer(Pyramid(image), [ProposedShapes(pool.at(0.0))])
    trained = pool.model is not None
    sources = [
        ProposedShapes(pool.of_pixels.at(0.0)),
        EvidenceShapes(pool.at(None), evidence, trained=trained),
    ]
    levels = EvidenceLevels.of(evidence, pool.searched, trained=trained)
    return Scorer(Pyramid(image, levels), sources, pool.grid.hollow if trained else None)
