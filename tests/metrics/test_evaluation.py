import numpy as np
import pytest
from scenes import disc_labels, plate

from topotrace import evaluate, to_labels


def test_a_shifted_square_has_the_scores_worked_out_by_hand():
    truth = np.zeros((20, 20), bool)
    truth[5:15, 5:15] = True
    expected = {"hausdorff": 2, "hamming": 0.1, "jaccard": 1 / 3, "pm": 1 / 3, "dice": 0.8, "f1": 1}
    expected |= {"elastic": 0, "pieces_error": 0, "holes_error": 0}
    assert evaluate(np.roll(truth, 2, axis=1), truth) == pytest.approx(expected, abs=0.01)


def test_missed_objects_and_holes_are_counted():
    labels = disc_labels()
    scores = evaluate(labels * (labels < 3), labels)
    assert (scores["f1"], scores["pieces_error"]) == (pytest.approx(2 / 3), 2)
    assert evaluate(to_labels([plate()], (50, 50)), np.ones((50, 50), int))["holes_error"] == 2


def test_empty_masks():
    empty = np.zeros((160, 180), int)
    assert evaluate(empty, empty)["dice"] == 1
    assert evaluate(empty, disc_labels())["hausdorff"] == np.inf
