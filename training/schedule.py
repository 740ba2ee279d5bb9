"""Make the shipped weights from nothing: pre-train in stages, export, and fit the scorers.

    python -m training.schedule CHECKPOINT --data FOLDER

A run that was stopped goes on from its checkpoint. Without `--data`, every stage learns from
generated scenes alone.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from training import fit_scorers
from training.export import export
from training.pretrain import pretrain


class Stage(NamedTuple):
    steps: int
    rates: tuple[float, float]  # the learning rate goes linearly from the first to the second
    uses_real_images: bool = True


SCHEDULE = (
    Stage(2_500, (0.015, 0.015), uses_real_images=False),
    Stage(4_500, (0.012, 0.012)),
    Stage(5_500, (0.011, 0.009)),
    Stage(6_000, (0.009, 0.0045)),
    Stage(6_500, (0.005, 0.0)),
    Stage(1_800, (0.0015, 0.0)),
)
_SCORER_IMAGES = 700  # on which the two perceptrons are fitted


def remaining_stages(done: int) -> Iterator[Stage]:
    """Yield what is left of the schedule after a number of steps."""
    for stage in SCHEDULE:
        if done < stage.steps:
            first, last = stage.rates
            rate = first + (last - first) * done / stage.steps
            yield stage._replace(steps=stage.steps - done, rates=(rate, last))
        done = max(done - stage.steps, 0)


def make_weights(checkpoint: Path, data: Path | None) -> None:
    """Train to the end of the schedule, and replace the three files of weights in the package."""
    done = torch.load(checkpoint, weights_only=True)["steps"] if checkpoint.exists() else 0
    for stage in remaining_stages(done):
        pretrain(checkpoint, data if stage.uses_real_images else None, stage.steps, stage.rates)
    export(checkpoint)
    fit_scorers.fit_both(*fit_scorers.collect(data, _SCORER_IMAGES))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    make_weights(arguments.checkpoint, arguments.data)
