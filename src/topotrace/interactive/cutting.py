"""This module runs TopoCut on an image, with each object in a window of its own."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage as ndi
from skimage.morphology import convex_hull_image

from topotrace.curves.raster import to_labels, window_round
from topotrace.curves.region import Region, numbered
from topotrace.errors import TopoTraceError
from topotrace.evidence.evidence import Evidence
from topotrace.generators import run_to_end
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.interactive.marked_objects import MarkedObjects
from topotrace.interactive.network_prior import network_log_ratio
from topotrace.interactive.results import CutProgress, CutResult, checked_previous, with_window
from topotrace.interactive.rings import Ring, RingFinder
from topotrace.interactive.sam_prompts import sam_log_ratio
from topotrace.interactive.volumes import iter_cut_volume
from topotrace.methods.topocut.exact import room_needed
from topotrace.methods.topocut.flow import Flow, LocalFlow
from topotrace.methods.topocut.interactive.box import Cutting, cut_or_correct, split_box
from topotrace.methods.topocut.interactive.correction import Scene, Window, correct
from topotrace.methods.topocut.interactive.plane import cut_object
from topotrace.methods.topocut.interactive.ring import (
    asks_for_ring,
    find_hole_middle,
    surroundings_of_ring,
)
from topotrace.methods.topocut.interactive.seeds import Seeds
from topotrace.methods.topocut.solver import (
    BACKGROUND,
    OBJECT,
    Spacing,
    checked_seeds,
    placed,
    solve,
)
from topotrace.models.model import Model
from topotrace.parameters import Recipe, TopologySettings
from topotrace.pretrained.sam import Embedding, embed
from topotrace.segmentation.options import CutSource, check_cut_options

# A window holds this much background round a box.
_WINDOW_SHARE = 0.25  # of the box's size
_WINDOW_PIXELS = 8
_CORRECTION_PIXELS = 16  # round an object that is corrected, beside its own size
_RING_SMOOTHNESS = 0.1  # log odds; the evidence is smooth already
_WHOLE = (slice(0, None), slice(0, None))

# Unless it is set, the band round a region follows the side of a square of the same area.
_BANDS_PER_SIDE = 6
_MIN_BAND = 4  # pixels


def cut(
    image: np.ndarray,
    seeds: np.ndarray | None = None,
    *,
    components: int | None = 1,
    holes: int | None = None,
    exact: bool = False,
    model: Model | None = None,
    pretrained: bool = False,
    regions: Iterable[Region] = (),
    hole_seeds: np.ndarray | None = None,
    previous: np.ndarray | None = None,
    spacing: Spacing | None = None,
    rgb: bool | None = None,
    **options: Any,
) -> np.ndarray:
    """Cut objects out of an image, each with the topology asked for.

    The seeds teach the colours of object and background. These, the image's edges and the object
    that the shipped network sees at the seeds make an energy, which `topocut` then minimises.
    With `evidence="image"` the network is left out, as in the paper.

    Parameters
    ----------
    image : (H, W) or (H, W, channels) array
        The image. A volume has Z as one more axis in front.
    seeds : (H, W) array, or (Z, H, W) to cut a volume
        0 is unmarked, 1 background, and each value from 2 up an object. For a box or a lasso,
        mark all that is outside as background; no object stroke is then needed. Strokes then
        correct what the box gives, and one beyond the box opens it there.
    components, holes, exact
        As in `topocut`, for each object.
    model : Model, optional
        Its evidence adds to what the strokes teach, in place of the shipped network's.
    pretrained : bool, optional
        Whether the network SAM 2.1 adds its evidence, in 2D. This needs the `pretrained` extra,
        downloads 156 MB the first time, and takes some seconds.
    regions : iterable of Region
        Outlines to decide anew within a band, instead of object strokes. They keep their labels.
        If there are strokes, only their neighbourhood is decided anew.
    hole_seeds : (H, W) boolean array
        Background that the object has to close round.
    previous : array, optional
        The labels that an earlier cut gave, or a mask. They change only near the seeds that
        disagree with them, which is also faster, unless a hole seed lies outside their convex
        hull. Give all the seeds, old and new.
    spacing : three floats, optional
        A voxel's size, for a volume.
    rgb : bool, optional
        Whether three channels are red, green and blue. By default they are taken for colour only
        if they have 8 bits or lie between 0 and 1.
    **options
        The other fields of `TopologySettings` and `CutSettings`. One that would have no effect,
        such as `band` without regions, is refused.

    Returns
    -------
    labels : integer array
        0 is background, and an object has its seeds' value, or 2 if it had none.

    Examples
    --------
    One stroke finds a bright square, and `holes=0` fills the dark spot in it.

    >>> import numpy as np
    >>> from topotrace import cut
    >>> image = np.zeros((60, 60))
    >>> image[15:45, 15:45] = 1
    >>> image[30:38, 26:34] = 0
    >>> seeds = np.zeros((60, 60), int)
    >>> seeds[22, 20:40] = 2
    >>> labels = cut(image, seeds, holes=0)
    >>> int(labels[34, 30]), int(labels[5, 5])
    (2, 0)
    """
    options |= {"components": components, "holes": holes, "exact": exact, "pretrained": pretrained}
    recipe = Recipe().with_options_for(["topology", "cut"], options)
    regions = list(regions)
    in_3d = seeds is not None and np.ndim(seeds) == 3
    inputs = {
        "model": model,
        "regions": regions or None,
        "hole_seeds": hole_seeds,
        "spacing": spacing,
    }
    source: CutSource = "regions" if regions else "seeds"
    check_cut_options(options | inputs, recipe.topology, source, ndim=3 if in_3d else 2)
    if seeds is not None and in_3d:
        iterations = iter_cut_volume(image, recipe, seeds, spacing, previous=previous, rgb=rgb)
        return run_to_end(iterations).labels
    normalised = NormalisedImage.of(image, rgb)
    iterations = iter_cut(
        normalised,
        recipe,
        seeds,
        model=model,
        embedding=embed(normalised, may_download=True) if recipe.cut.pretrained else None,
        regions=regions,
        hole_seeds=hole_seeds,
        previous=previous,
    )
    return run_to_end(iterations).labels


def iter_cut(
    image: NormalisedImage,
    recipe: Recipe,
    seeds: np.ndarray | None,
    *,
    model: Model | None = None,
    embedding: Embedding | None = None,
    regions: Sequence[Region] = (),
    hole_seeds: np.ndarray | None = None,
    previous: np.ndarray | None = None,
    box: np.ndarray | None = None,
    taken: np.ndarray | None = None,
    flow: Flow | None = None,
) -> Generator[CutProgress, None, CutResult]:
    """Run `cut` on a 2D image, yielding its progress.

    Earlier objects bar later ones, as do `taken` pixels. A `box` is the mask of a box or a lasso.
    If it is given, the seeds hold only strokes, so background strokes beyond it never give way.
    SAM advises if there is an `embedding`, whatever the recipe says, but not on local corrections.
    """
    shape = image.shape
    if embedding:
        embedding.require_shape(shape)
    strokes, beyond_box = split_box(checked_seeds(seeds, shape), box)
    holes = checked_seeds(None if hole_seeds is None else np.where(hole_seeds, 1, 0), shape) > 0
    previous = checked_previous(previous, shape)
    starts = _labels_of(regions, shape) if regions and previous is None else previous
    taken = np.zeros(shape, bool) if taken is None else taken
    if not (on_object := strokes >= OBJECT).any() or image.valid[on_object].any():
        taken = taken | ~image.valid  # unless the user says that the constant area is the object
    # No stroke has the value 1, so such a label cannot have come from strokes.
    by_nearest = starts is not None and bool(regions or (starts == BACKGROUND).any())
    marked = MarkedObjects(strokes, beyond_box, holes, taken, starts, by_nearest)
    evidence = model.evidence(image) if model else None
    cutter = _Cutter(image, recipe, evidence, embedding, flow or LocalFlow())
    result = CutResult.empty(shape, marked.labels[-1])
    is_correction = previous is not None or bool(strokes.any() or holes.any())
    for label in marked.labels:
        start = marked.start_of(label)
        if start is None or (previous is not None and _misses_hole(start, marked, label)):
            window, iterations = cutter.from_marks(marked, label, result.labels)
        elif is_correction and _can_correct(start, marked, label, recipe.topology):
            window, iterations = cutter.near_strokes(marked, label, result.labels, start)
        else:
            window, iterations = cutter.in_band(marked, label, result.labels, start)
        solution = yield from with_window(window, iterations)
        result.add(label, window, solution)
    return result


def _labels_of(regions: Sequence[Region], shape: tuple[int, int]) -> np.ndarray:
    """Draw the regions, or raise an error if one has no pixel."""
    labels = to_labels(regions, shape)
    drawn = set(np.unique(labels[labels > 0]).tolist())
    if lost := {region.label for region in numbered(regions)} - drawn:
        raise TopoTraceError(f"The regions {sorted(map(str, lost))} hold no pixel of the image.")
    return labels


def _can_correct(
    start: np.ndarray, marked: MarkedObjects, label: int, topology: TopologySettings
) -> bool:
    """Tell whether a start needs no long bridge or wall, whose course the image should decide."""
    window = window_round(start, pixels=1)
    if topology.components is not None and ndi.label(start[window])[1] > topology.components:
        return False
    holes = marked.holes_of(label)
    return not holes.any() or not (holes & ~ndi.binary_fill_holes(start)).any()


def _misses_hole(start: np.ndarray, marked: MarkedObjects, label: int) -> bool:
    """Tell whether an object has strokes, and a hole seed outside its start's convex hull."""
    holes = marked.holes_of(label)
    if not (holes.any() and marked.strokes_of(label).any()):
        return False
    window = window_round(start | holes)
    return bool((holes[window] & ~convex_hull_image(start[window])).any())


@dataclass(frozen=True)
class _Cutter:
    """A cutter has the three ways to cut an object. Each gives a window and the cut within it."""

    image: NormalisedImage
    recipe: Recipe
    evidence: Evidence | None
    embedding: Embedding | None
    flow: Flow

    def from_marks(
        self, marked: MarkedObjects, label: int, done: np.ndarray
    ) -> tuple[Window, Cutting]:
        """Cut an object from its strokes or its box."""
        is_ring = not self.embedding and asks_for_ring(marked.holes_of(label), self.recipe.topology)
        if is_ring and (ring := self._ring(marked.seeds_of(label, _WHOLE, done).closed())):
            return ring
        enclosed = ~marked.beyond_box & (marked.strokes != BACKGROUND)
        window = window_round(enclosed, share=_WINDOW_SHARE, pixels=_WINDOW_PIXELS)
        outer = window
        if (marked.beyond_box & (marked.strokes >= OBJECT)).any():
            outer = _WHOLE  # the object may lead anywhere from there
            if len(marked.labels) > 1:
                window = _WHOLE

        def cut_in_window(seeds: Seeds) -> Cutting:
            # The box's own window gives the same first cut whatever is painted beyond it.
            if outer == window or seeds.inside.any():
                return self._cut(outer, seeds)
            return placed(self._cut(window, seeds.part(window)), window, self.image.shape)

        return outer, cut_or_correct(
            cut_in_window,
            self._scene(outer),
            marked.seeds_of(label, outer, done),
            self.recipe.topology,
            is_alone=len(marked.labels) == 1,
        )

    def _ring(self, seeds: Seeds) -> tuple[Window, Cutting] | None:
        """Cut the one ring that the marks point at, or return None if they do not place it."""
        is_boxed, has_stroke = seeds.beyond_box.any(), seeds.inside.any()
        middle = find_hole_middle(seeds.inside, seeds.holes) if has_stroke else None
        may_look = self.evidence is not None or self.recipe.cut.evidence == "network"
        finder = RingFinder(self.image, seeds.taken | seeds.outside, self.evidence)
        ring = None
        if middle is not None:
            ring = finder.along_stroke(seeds.inside, middle) if may_look else None
            is_guessed = may_look and not ring and not seeds.holes.any()
            # A short arc on a thick wall curves round more wall, and not round the hole.
            if is_guessed and (wider := finder.with_wall_on(seeds.inside | middle)):
                return self._seen_ring(wider, seeds)
            seeds = replace(seeds, holes=seeds.holes if seeds.holes.any() else middle)
        elif not may_look or ndi.label(seeds.holes, np.ones((3, 3)))[1] > 1:
            return None
        elif is_boxed:
            ring = finder.in_box(window_round(~seeds.beyond_box))
        elif has_stroke and not seeds.holes.any():
            ring = finder.at_point(tuple(np.argwhere(seeds.inside)[seeds.inside.sum() // 2]))
        if ring:
            return self._seen_ring(ring, seeds)
        if middle is None or is_boxed:
            return None
        window = window_round(surroundings_of_ring(seeds.inside, middle))
        return window, self._cut(window, seeds.part(window))

    def _seen_ring(self, ring: Ring, seeds: Seeds) -> tuple[Window, Cutting]:
        """Cut a ring from its evidence. If that is coarse, the image decides its edges."""
        topology, cell = self.recipe.topology, ring.grid.step[0]
        start = to_labels([ring.region], self.image.shape) > 0
        margin = max(int(2 * cell) + 2, room_needed(topology, 2))
        window = window_round(start | seeds.inside | seeds.holes, pixels=margin)
        part = seeds.part(window)
        if cell >= _MIN_BAND:
            return window, self._cut(window, replace(part, start=start[window], band=cell))
        unary, smoothness = -ring.log_odds_on(window), _RING_SMOOTHNESS * self.recipe.cut.smoothness
        return window, solve(
            unary, smoothness, topology, seeds=part.labels, hole_seeds=part.holes, flow=self.flow
        )

    def near_strokes(
        self, marked: MarkedObjects, label: int, done: np.ndarray, start: np.ndarray
    ) -> tuple[Window, Cutting]:
        """Change an object only near the strokes that disagree with it."""
        margin = max(_CORRECTION_PIXELS, room_needed(self.recipe.topology, 2))
        window = window_round(start | marked.strokes_of(label), share=1, pixels=margin)
        seeds = marked.seeds_of(label, window, done)
        return window, correct(self._scene(window), start[window], seeds, self.recipe.topology)

    def in_band(
        self, marked: MarkedObjects, label: int, done: np.ndarray, start: np.ndarray
    ) -> tuple[Window, Cutting]:
        """Decide a band round an object's whole outline anew."""
        side = np.sqrt(np.count_nonzero(start))
        band = self.recipe.cut.band or max(side / _BANDS_PER_SIDE, _MIN_BAND)
        margin = max(int(2 * band) + 2, room_needed(self.recipe.topology, 2))
        window = window_round(start | marked.strokes_of(label), pixels=margin)
        seeds = replace(marked.seeds_of(label, window, done), start=start[window], band=band)
        return window, self._cut(window, seeds.closed())

    def _cut(self, window: Window, seeds: Seeds) -> Cutting:
        part = self.image.part(window)
        log_ratio = self._model_log_ratio(window, _WHOLE) if self.evidence else None
        if self.embedding:
            rows, columns = self._nested(window, _WHOLE)
            from_sam = sam_log_ratio(self.embedding, seeds, (rows, columns))
            log_ratio = from_sam if log_ratio is None else log_ratio + from_sam
        if log_ratio is None and self._uses_network(seeds):
            filled = self.recipe.topology.holes == 0
            rows, columns = self._nested(window, _WHOLE)
            log_ratio = network_log_ratio(self.image, (rows, columns), seeds, filled=filled)
        return cut_object(part, seeds, self.recipe.topology, self.recipe.cut, self.flow, log_ratio)

    def _uses_network(self, seeds: Seeds) -> bool:
        """Tell whether this is the first cut of one piece. Rings have a finder of their own."""
        topology = self.recipe.topology
        return (
            self.recipe.cut.evidence == "network"
            and seeds.start is None
            and topology.components == 1
            and not asks_for_ring(seeds.holes, topology)
        )

    def _scene(self, window: Window) -> Scene:
        def read(inner: Window) -> np.ndarray:
            return self.image.part(self._nested(window, inner)).denoised(1)

        from_model = partial(self._model_log_ratio, window) if self.evidence else None
        return Scene(read, (1.0, 1.0), self.recipe.cut, self.flow, from_model)

    def _model_log_ratio(self, window: Window, inner: Window) -> np.ndarray:
        assert self.evidence
        rows, columns = self._nested(window, inner)
        shape = (rows.stop - rows.start, columns.stop - columns.start)
        return self.evidence.inside_on(Grid.covering(shape, 1, (rows.start, columns.start)))

    def _nested(self, window: Window, inner: Window) -> Window:
        """Return a window of a window in the image's coordinates."""
        spans = (range(n)[a][b] for n, a, b in zip(self.image.shape, window, inner, strict=True))
        return tuple(slice(span.start, span.stop) for span in spans)
