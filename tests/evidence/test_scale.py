"""How the size of the objects is chosen among the levels that the scorer rates."""

import numpy as np
import pytest

from topotrace.evidence.generalist import scale


def chosen_radius(monkeypatch, scores, covers, counts):
    monkeypatch.setattr(scale, "perceptron", lambda weights, features: np.array(scores))
    levels = enumerate(zip(covers, counts, strict=True))
    return scale.best_radius({n: scale.LevelSummary(9, *each, np.zeros(1)) for n, each in levels})


@pytest.mark.parametrize(
    ("covers", "counts", "radius"),
    [
        ((0.02, 0.3), (10, 0, 0, 0, 1), 144),  # a few spots on one object
        ((0.04, 0.9), (10, 10, 0, 0, 1), 9),  # colonies in a dish that fills the frame
        ((0.15, 0.3), (300, 250, 0, 0, 2), 9),  # a crowd, and the colonies that it forms
        ((0.15, 0.3), (300, 10, 0, 0, 1), 144),  # the grain of one object
    ],
)
def test_cover_and_count_decide_between_two_good_levels(monkeypatch, covers, counts, radius):
    def at_the_ends(pair):
        return [pair[0], 0, 0, 0, pair[1]]

    scores = at_the_ends((0.8, 0.8))
    assert chosen_radius(monkeypatch, scores, at_the_ends(covers), counts) == radius
