"""Fit how much `Picker` heeds SAM. This needs the pretrained extra.

PYTHONPATH=benchmarks python -m training.fit_advice DATA [ROUNDS]

The images and the simulated user are those of `fit_picking.py`, whose weights stay as they are.
SAM is slow, so it sees only a few images of each set. A round takes about four minutes.
"""

import math
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

import topotrace as tt
from topotrace.interactive.picking.sam_scorer import SamScorer
from topotrace.interactive.sam_prompts import predict_masks
from training.fit_picking import SHARES, fit, labelled_images, save, simulate

SESSIONS, CLICKS = 3, 3  # for each set, in each round


class RecordingScorer(SamScorer):
    def adjust_shapes(self, hypotheses, own, advice, table):
        self.notes.add_shapes(hypotheses, advice, table, own)
        return super().adjust_shapes(hypotheses, own, advice, table)

    def adjust_pixels(self, near, own, advice, table):
        self.notes.add_pixels(near, advice, table, own)
        return super().adjust_pixels(near, own, advice, table)


class RecordingPicker(tt.Picker):
    def __init__(self, image):
        super().__init__(image, pretrained=True)

    def _scorer_for(self, prompt):
        scorer = RecordingScorer(self._scorer, predict_masks(self._embedding, prompt))
        scorer.notes = self.notes
        return scorer


def pickers(images):
    """Return for each set the pickers and labels of as many images as its share."""
    found = {}
    for kind, own in images.items():
        count = math.ceil(SHARES.get(kind, 1))
        chosen = own[:: max(len(own) // count, 1)][:count]
        found[kind] = [(RecordingPicker(image), truth) for image, truth in chosen]
    return found


def main(data, rounds):
    rng, cases = np.random.default_rng(0), defaultdict(list)
    by_kind = pickers(labelled_images(data, rng))
    for _ in range(rounds):
        cases["sam_add"], cases["sam_remove"] = [], []
        simulate(by_kind, cases, rng, CLICKS, sessions=SESSIONS)
        simulate(by_kind, cases, rng, 1, boxes=False, sessions=SESSIONS)
        fit(cases)
        save()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
