"""Compile the hot loops before they are needed, by running each on a tiny image.

numba compiles one function at a time in each process, and holds the GIL for most of it. So after
an install two other processes do the work, and this one finds it in numba's cache on disk. The
window stays smooth, and a press waits only for its own kernels.

Each kernel must be called with one set of types only, since two processes that save different
versions of a kernel at once can spoil its cache.
"""

import atexit
import gc
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

import topotrace as tt  # its names load on first use, so a helper starts quickly
from topotrace.candidates.holes import fill_false_holes
from topotrace.candidates.masks import NO_LEAF, masks_of_raster
from topotrace.candidates.outline_walk import mean_values, walk_outlines
from topotrace.candidates.overlaps import best_disjoint, first_duplicates
from topotrace.compiled import cache_folder, kernel, was_compiled
from topotrace.curves.trace import trace_piece
from topotrace.imaging.filters import curvatures, depths
from topotrace.samples import donut_mask

_Step = Callable[[], None]

_RING = 200 * donut_mask((48, 64)).astype(np.uint8)
_IN_COLOUR = np.dstack([_RING, _RING // 2, _RING])
_POLL_SECONDS = 0.2
_LOW_PRIORITY = 19
_OBJECTS_PER_COLLECTION = 100_000


def warm_up(meanwhile: Callable[[], object] = lambda: None) -> Iterator[float]:
    """Compile the kernels in the order that a user meets them, and yield the share that is done.

    `meanwhile` compiles what else the caller needs first, once the helpers are at work.
    """
    yield 0.0
    helpers = _start_helpers()
    meanwhile()
    while any(helper.poll() is None for helper in helpers):
        yield 0.3
        time.sleep(_POLL_SECONDS)
    # These load the helpers' work, or do it where there is no cache.
    steps = _propose, _refine, _click, _measure, _cut, _constrain, _follow, _train
    for step, share in zip(steps, np.linspace(0.5, 1, len(steps)).tolist(), strict=True):
        step()
        yield share


@cache
def _start_helpers() -> list[subprocess.Popen[bytes]]:
    """Start the helpers that have not finished since the install. Quitting ends them early."""
    if not (folder := cache_folder(_probe_cache)):
        return []
    # A press compiles Propose from its first kernel and the first helper from its last, so they
    # meet. The second helper uses only a core that is left over.
    plans = (
        (_propose_backwards, _fill_holes, _refine, _measure, _constrain, _train),
        (_yield_the_processor, _propose, _click, _cut, _follow),
    )
    helpers = []
    for number, steps in enumerate(plans):
        finished = folder / f"helper-{number}.finished"
        if not finished.exists() or _is_cache_new():
            finished.unlink(missing_ok=True)
            helpers.append(_start_helper(finished, steps))
    _probe_cache()  # for the next start; numba's own start would have kept the helpers waiting
    return helpers


def _is_cache_new() -> bool:
    _probe_cache()
    return was_compiled(_probe_cache)


@kernel
def _probe_cache() -> None:
    """Do nothing. If this has to be compiled, so have the other kernels."""


def _start_helper(finished: Path, steps: Sequence[_Step]) -> subprocess.Popen[bytes]:
    helper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, finished, *(step.__name__ for step in steps)],
        stdin=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    atexit.register(helper.kill)
    return helper


def _yield_the_processor() -> None:
    if hasattr(os, "nice"):
        os.nice(_LOW_PRIORITY)


def _propose() -> None:
    for image in (_RING, _IN_COLOUR):
        tt.propose(image)[:]


def _propose_backwards() -> None:
    """Call Propose's later kernels, the last first, with the types that it gives them."""
    inside, values = _RING > 0, _RING[..., None].astype(np.float32)
    padded = np.pad(np.where(inside, 0, NO_LEAF), 1, constant_values=NO_LEAF)
    low, first = np.array([0]), np.flatnonzero(padded == 0)[:1]
    masks = masks_of_raster(padded, low, low + 1, first, np.array([inside.sum()]))
    boxes, one = np.array([[0, 0, *_RING.shape]]), np.ones(1)
    trace_piece(masks.crop(0, boxes[0]))
    first_duplicates(masks, boxes, _RING.shape[1], 0.5)
    best_disjoint(masks, boxes, one, np.full(_RING.shape, -1, np.int32))
    depths(inside)
    mean_values(masks, values)
    walk_outlines(masks, values)


def _fill_holes() -> None:
    """Call the kernels that Propose needs only for candidates with gaps."""
    tt.to_labels(tt.from_labels(_RING), _RING.shape)
    piece, one = np.pad(_RING > 0, 1).astype(np.int32), np.ones(1)
    values = _RING[..., None].astype(np.float32)
    fill_false_holes(piece, np.zeros(2, np.int64), values, one, one, 1.0, 1.0, False)


def _refine() -> None:
    tt.segment(_IN_COLOUR)
    outlines = tt.from_labels(_RING)
    tt.doubt(_RING, outlines)
    _ = [state.energy for state in tt.evolve(_RING, outlines)]


def _click() -> None:
    tt.Picker(_IN_COLOUR).outline([(24, 20, True), (24, 18, False)])


def _cut() -> None:
    for image in (_IN_COLOUR, _RING):
        tt.propose(image, evidence="image")[:]
    tt.cut(_RING, np.pad(np.zeros((44, 60), int), 2, constant_values=1), holes=1, exact=True)
    seeds = np.zeros(_RING.shape, int)
    seeds[24, 20] = 2
    tt.cut(_RING, seeds, holes=0)


def _constrain() -> None:
    """Reach the kernels that bridge pieces, open holes, close tunnels and build cavities."""
    pieces = np.hstack([_RING, _RING, _RING]) > 0
    unary = np.where(pieces, -5.0, 0.5)
    tt.topocut(unary, 0.2, components=1, holes=1)
    tt.topocut(unary, 0.2, components=4, holes=5, exact=True)
    tt.toposimp(unary, components=1, holes=0)
    tt.topocut(np.stack([unary[::2, :64:2]] * 3), 0.2, tunnels=0)
    tt.topocut(np.full((9, 9, 9), -1.0), 0.2, components=1, holes=1, exact=True)


def _measure() -> None:
    tt.measure(tt.from_labels(_RING), _RING)
    tt.expand(_RING, tt.from_labels(_RING))


def _follow() -> None:
    from topotrace.methods.top.volumes import VolumeBasins

    tt.propagate(np.stack([_RING, _RING]), tt.from_labels(_RING), 0)
    VolumeBasins().add(np.stack([_RING, _RING]).astype(np.float32))


def _train() -> None:
    from topotrace.imaging.normalised import NormalisedImage
    from topotrace.learning.examples import Example
    from topotrace.learning.fine_tuning import FineTuning
    from topotrace.shape.completion import complete, signed_distance

    model = tt.train([_RING], [_RING], learner="densities")
    tt.segment(_RING, model=model)
    image = NormalisedImage(_RING)
    FineTuning([Example(image, _RING)], model, quick=True).step()
    circle = np.exp(1j * np.linspace(0, 6, 40))
    complete(circle[None], circle, circle.real < 0.5, lambda _: 0.0)
    signed_distance(circle, circle)
    curvatures(_RING.astype(np.float32))


if __name__ == "__main__":
    gc.set_threshold(_OBJECTS_PER_COLLECTION)  # collecting would take a tenth of the time
    for name in sys.argv[2:]:
        globals()[name]()
    Path(sys.argv[1]).touch()
