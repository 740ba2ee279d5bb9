"""This module prompts SAM [1]_ with clicks, a box, strokes or an outline.

References
----------
.. [1] N. Ravi et al., "SAM 2: Segment anything in images and videos", arXiv:2408.00714, 2024.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import vq

from topotrace.curves.raster import Window, window_round
from topotrace.evidence.adapter import inside_from_logits
from topotrace.methods.topocut.interactive.seeds import Seeds
from topotrace.pretrained.sam import Embedding, Mask, Outline, Point

_MAX_POINTS = 6  # from the strokes of each side
_SAMPLES = 2000  # pixels of the strokes, from which the points are chosen
_STROKE_SHARE = 0.5  # of the strokes' extent; an object may reach so far beyond them
# A mask counts for nothing below the first of each pair, and in full above the second.
_QUALITIES, _STABILITIES = (0.4, 0.8), (0.55, 0.75)


class Prompt(NamedTuple):
    """What the user has marked of one object."""

    extent: Window  # about where the object lies
    points: Sequence[Point] = ()
    box: Window | None = None
    previous: Outline | None = None


def predict_masks(embedding: Embedding, prompt: Prompt) -> list[Mask]:
    """Return SAM's masks for a prompt, from the tile in which it sees the object best."""
    tiles = [embedding.tile_for(prompt.extent)]
    is_lone_point = len(prompt.points) == 1 and not (prompt.box or prompt.previous)
    if is_lone_point and tiles != [embedding.whole]:  # it may mean something much larger
        tiles.insert(0, embedding.whole)
    marks = prompt.points, prompt.box, prompt.previous
    return [mask for tile in tiles for mask in embedding.ask(tile, *marks)]


def sam_log_ratio(embedding: Embedding, seeds: Seeds, window: Window) -> np.ndarray:
    """Return how much SAM speaks for each pixel of a window being the object of some seeds.

    It counts for less as SAM doubts its mask, and as the mask leaves out the object's strokes.
    """
    prompt = _prompt_of(seeds, window)
    mask = max(predict_masks(embedding, prompt), key=lambda mask: mask.quality)
    logits = mask.over(window)
    trust = np.interp(mask.quality, _QUALITIES, (0, 1))
    trust *= np.interp(mask.stability, _STABILITIES, (0, 1))
    if prompt.box is None:  # a doubtful mask of strokes is often a mere part of the object
        trust **= 2
    if seeds.inside.any():
        trust *= (logits[seeds.inside] > 0).mean()
    return inside_from_logits(logits, float(trust))


def _prompt_of(seeds: Seeds, window: Window) -> Prompt:
    """Turn the seeds in a window into a prompt."""

    def placed(part: Window) -> Window:
        rows, columns = (
            slice(outer.start + inner.start, outer.start + inner.stop)
            for outer, inner in zip(window, part, strict=True)
        )
        return rows, columns

    outside = (seeds.outside & ~seeds.beyond_box) | seeds.holes
    # A box that holds other things that are marked does not tell this object's extent.
    is_alone = not ((seeds.outside | seeds.taken) & ~seeds.beyond_box).any()
    box, last = None, None
    if seeds.start is not None:
        box, last = placed(window_round(seeds.start | seeds.inside)), Outline(seeds.start, window)
    elif (seeds.beyond_box.any() and is_alone) or not seeds.inside.any():
        box = placed(window_round(~seeds.outside))
    points = _points(seeds.inside, window, inside=True) + _points(outside, window, inside=False)
    extent = box or placed(window_round(seeds.inside | outside, share=_STROKE_SHARE))
    return Prompt(extent, points, box, last)


def _points(strokes: np.ndarray, window: Window, *, inside: bool) -> list[Point]:
    """Return a few of the strokes' pixels, far apart, with the most central first."""
    pixels = np.argwhere(strokes) + [span.start for span in window]
    if not len(pixels):
        return []
    pixels = pixels[:: len(pixels) // _SAMPLES + 1].astype(float)
    chosen = [np.linalg.norm(pixels - pixels.mean(axis=0), axis=1).argmin()]
    while len(chosen) < min(_MAX_POINTS, len(pixels)):
        chosen.append(vq(pixels, pixels[chosen])[1].argmax())
    return [(int(row), int(column), inside) for row, column in pixels[chosen]]
