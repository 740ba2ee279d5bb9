"""Fit how much `Picker` heeds SAM. This needs the pretrained extra.

PYTHONPATH=benchmarks python -m training.fit_advice DATA [ROUNDS]

The user is simulated as in `fit_picking.py`, whose weights stay as they are.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import examples

import topotrace as tt
from topotrace.interactive.picking.sam_scorer import SamScorer
from topotrace.interactive.sam_prompts import predict_masks
from training.fit_picking import fit, save, simulate

KINDS = ("lesions", "ultrasound", "glands", "cells", "histology")
IMAGES = 3  # of each kind
# Photographs have no `train` folder. Clicks are measured on every fourth from the first.
PHOTOS = slice(1, None, 4)
PHOTO_UNSURE = 128  # the label of the pixels along an outline
SESSIONS, CLICKS, FIRST_CLICKS = 12, 4, 18  # for each kind, in each round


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


def pickers(data):
    """Return for each kind its images' pickers and labels."""
    found = {}
    for kind in KINDS:
        images = list(examples(data / kind / "train"))[:IMAGES]
        found[kind] = [(RecordingPicker(image), truth) for _, image, truth in images]
    photos = list(examples(data / "photos/test"))[PHOTOS]
    found["photos"] = [(RecordingPicker(image), truth > PHOTO_UNSURE) for _, image, truth in photos]
    return found


def main(data, rounds):
    by_kind, rng, cases = pickers(data), np.random.default_rng(0), defaultdict(list)
    for _ in range(rounds):
        cases["sam_add"], cases["sam_remove"] = [], []
        simulate(by_kind, cases, rng, CLICKS, sessions=SESSIONS)
        simulate(by_kind, cases, rng, 1, boxes=False, sessions=FIRST_CLICKS)
        fit(cases)
        save()
    return cases


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 2)
