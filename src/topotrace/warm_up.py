"""Compile the hot loops before they are needed, by running each on a tiny image.

numba compiles one function at a time, so after an install a second process helps, through
numba's cache on disk. It starts from the last of Propose's kernels while this one starts from the
first, so that they meet wherever their speeds have it. Then it takes Refine's and the cuts'.
"""

import atexit
import gc
import subprocess
import sys
from collections.abc import Callable, Iterator

import numpy as np

from topotrace.candidates.holes import fill_false_holes
from topotrace.candidates.masks import NO_LEAF, masks_of_raster
from topotrace.candidates.outline_walk import mean_values, walk_outlines
from topotrace.candidates.overlaps import best_disjoint, first_duplicates
from topotrace.compiled import was_compiled
from topotrace.curves.raster import to_labels
from topotrace.curves.rings import signed_area
from topotrace.curves.trace import from_labels, trace_piece
from topotrace.imaging.filters import depths
from topotrace.imaging.normalised import NormalisedImage
from topotrace.interactive.cutting import cut
from topotrace.interactive.picking.picker import Picker
from topotrace.learning.examples import Example
from topotrace.learning.fine_tuning import FineTuning
from topotrace.learning.training import train
from topotrace.methods.top.height_maps import basins
from topotrace.metrics.measurements import measure
from topotrace.models.model import Model
from topotrace.samples import donut_mask
from topotrace.segmentation.doubt import doubt
from topotrace.segmentation.expansion.cells import expand
from topotrace.segmentation.objects import segment
from topotrace.segmentation.proposing import propose
from topotrace.stacks.propagation import propagate

_RING = 200 * donut_mask((48, 64)).astype(np.uint8)
_IN_COLOUR = np.dstack([_RING, _RING // 2, _RING])
_VALUES = _RING[..., None].astype(np.float32)


def warm_up(meanwhile: Callable[[], object] = lambda: None) -> Iterator[float]:
    """Compile the kernels, those of the default Propose first, and yield the share that is done.

    `meanwhile` compiles what else the caller needs first, once the second process is at work.
    """
    yield 0.0
    signed_area(np.zeros((3, 2)))
    helper = _start_helper() if was_compiled(signed_area) else None
    meanwhile()
    # Both processes need these, and must not write one kernel's cache for two types at once.
    for image in (_RING, _RING.astype(float)):
        NormalisedImage(image).denoised(2)
    yield 0.2
    propose(_RING)[:]
    propose(_IN_COLOUR)[:]
    yield 0.4
    propose(_RING, evidence="image")[:]
    propose(_IN_COLOUR, evidence="image")[:]
    yield 0.5
    if helper:
        helper.wait()
    _refine_and_cut()
    yield 0.65
    Picker(_IN_COLOUR).outline([(24, 20, True), (24, 18, False)])
    doubt(_RING, from_labels(_RING))
    expand(_RING, from_labels(_RING))
    measure(from_labels(_RING), _RING)
    yield 0.8
    model = train([_RING], [_RING], learner="densities")
    segment(_RING, model=model)
    yield 0.9
    _step_network(model)
    yield 1.0


def _start_helper() -> subprocess.Popen[bytes]:
    helper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    atexit.register(helper.kill)
    return helper


def _propose_backwards() -> None:
    """Call Propose's later kernels, the last first, with the types that it gives them."""
    inside = _RING > 0
    padded = np.pad(np.where(inside, 0, NO_LEAF), 1, constant_values=NO_LEAF)
    low, first = np.array([0]), np.flatnonzero(padded == 0)[:1]
    masks = masks_of_raster(padded, low, low + 1, first, np.array([inside.sum()]))
    boxes, one = np.array([[0, 0, *_RING.shape]]), np.ones(1)
    piece = masks.crop(0, boxes[0])
    fill_false_holes(piece, boxes[0, :2], _VALUES, one, one, 1.0, 1.0, False)
    trace_piece(piece)
    first_duplicates(masks, boxes, _RING.shape[1], 0.5)
    best_disjoint(masks, boxes, one, np.full(_RING.shape, -1, np.int32))
    depths(inside)
    mean_values(masks, _VALUES)
    walk_outlines(masks, _VALUES)
    basins(_VALUES[..., 0], inside, 1.0).distinct(1)


def _refine_and_cut() -> None:
    to_labels(from_labels(_RING), _RING.shape)
    propagate(np.stack([_RING, _RING]), from_labels(_RING), 0)
    cut(_RING, np.pad(np.zeros((44, 60), int), 2, constant_values=1), holes=1, exact=True)
    seeds = np.zeros(_RING.shape, int)
    seeds[24, 20] = 2
    cut(_RING, seeds, holes=0)


def _step_network(model: Model) -> None:
    image = NormalisedImage(_RING)
    training = FineTuning([Example(image, _RING)], model, quick=True)
    training.step()
    training.network().evidence(image, model.prior_in(image))


if __name__ == "__main__":
    gc.freeze()  # compiling sets off many collections, which need not search the imports
    _propose_backwards()
    _refine_and_cut()
