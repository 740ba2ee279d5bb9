"""Fine-tuning the generalist on examples, a step at a time."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from topotrace.evidence.convolution import single_threaded_products
from topotrace.evidence.generalist import layers
from topotrace.evidence.generalist.fine_tuned import FineTunedNetwork
from topotrace.evidence.generalist.magnification import with_size_range
from topotrace.learning.augmentation import CropSource
from topotrace.learning.examples import Example
from topotrace.learning.losses import maps_gradient
from topotrace.learning.network_scale import are_rings, starting_network
from topotrace.learning.optimiser import LayerOptimiser
from topotrace.models.model import Model
from topotrace.threads import run_in_parallel

logger = logging.getLogger(__name__)

_SHARDS = 2  # whatever the number of cores, so that the sums are always the same
_CROP = 80  # cells
_CROPS_IN_SHARD = 2
_STEPS = 200
_QUICK_CROP = 64
_QUICK_STEPS = 80
_MAX_SIZED = 8  # examples in which the finished network's estimate of size is taken

_LEARNING_RATE = 0.01
_WARM_UP = 0.05  # the share of the schedule over which the rate rises
_COOL_DOWN = 0.7  # and that over which it falls to nothing
_FIXED = ("hints", "narrow", "deep", "encode.3")  # the layers that are left as they are


class FineTuning:
    """A network in training. Call `step` until `done` reaches `steps`, which may be changed.

    It goes on from `start`, or else from the shipped network. `model` gives the objects' sizes.
    The same examples and calls give the same network, on any number of cores.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        model: Model,
        quick: bool = False,
        start: FineTunedNetwork | None = None,
    ) -> None:
        self.start = start = start or starting_network(examples, model)
        rings = are_rings(examples, model)
        self.sources = {example: CropSource(example, start, rings) for example in examples}
        crop, steps = (_QUICK_CROP, _QUICK_STEPS) if quick else (_CROP, _STEPS)
        self._side = start.side or crop
        # A whole picture may be larger than a crop, and the schedule must cost no more for that.
        crops = _CROPS_IN_SHARD * (crop / self._side) ** 2
        self._crops_in_shard = max(round(crops), 1)
        self.steps: int = round(steps * crops / self._crops_in_shard)
        self.done: int = 0
        logger.info("Training for %d steps, %.2f pixels to a cell.", self.steps, start.spacing)

        self._weights = {name: each.copy() for name, each in start.weights.items()}
        # The seed follows the weights, so that a further training draws other crops.
        seed = np.frombuffer(self._weights["last"][-1].tobytes(), np.uint32)
        self._shard_rngs = np.random.default_rng(seed).spawn(_SHARDS)
        self._optimisers = {
            name: LayerOptimiser(layer, is_hidden=name != "last")
            for name, layer in self._weights.items()
            if not name.startswith(_FIXED)
        }

    def step(self, examples: Sequence[Example] | None = None) -> None:
        """Learn from one batch, drawn from these of the examples, or by default from all."""
        sources = [self.sources[example] for example in examples or self.sources]
        progress = (self.done + 0.5) / self.steps
        rate = _LEARNING_RATE * max(min(progress / _WARM_UP, 1, (1 - progress) / _COOL_DOWN), 0)
        with single_threaded_products():
            first, second = run_in_parallel(
                [partial(self._gradients, sources, rng) for rng in self._shard_rngs]
            )
            run_in_parallel(
                [
                    partial(optimiser.step, first[name] + second[name], rate)
                    for name, optimiser in self._optimisers.items()
                ]
            )
        self.done += 1

    def network(self) -> FineTunedNetwork:
        """Return a copy of the network as it is now, in the half precision of a model file."""
        weights = {
            name: each.astype(np.float16).astype(np.float32) for name, each in self._weights.items()
        }
        network = replace(self.start, weights=weights)
        if network.side or self.done < self.steps:
            return network
        images = [example.image for example in self.sources if example.labels.any()]
        return with_size_range(network, images[:: 1 + len(images) // _MAX_SIZED])

    def _gradients(
        self, sources: Sequence[CropSource], rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        chosen = rng.integers(len(sources), size=self._crops_in_shard)
        crops = [sources[index].draw(self._side, rng) for index in chosen]
        pictures, targets = (np.stack(each) for each in zip(*crops, strict=True))
        tape: layers.Tape = {}
        maps = layers.forward(self._weights, pictures, self.start.hint, tape)
        return layers.backward(self._weights, tape, maps_gradient(maps, targets))
