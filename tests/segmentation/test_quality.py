import pytest
from scenes import square

from topotrace import Region
from topotrace.parameters import ProposeSettings
from topotrace.segmentation.quality import is_probably_poor


def scored(*sizes_and_scores):
    return [Region(square(0, 0, size), score=score) for size, score in sizes_and_scores]


@pytest.mark.parametrize(
    ("regions", "is_poor"),
    [
        (scored((10, 95), (10, 90)), False),
        (scored((10, 60), (10, 45)), True),
        (scored((200, 95), (5, 40), (5, 40), (5, 40)), False),
        (scored((200, 45), (5, 99), (5, 99), (5, 99)), True),
        (scored((10, None)), False),
        ([], False),
    ],
)
def test_the_wider_objects_decide_whether_a_result_is_poor(regions, is_poor):
    assert is_probably_poor(regions, ProposeSettings(), None) == is_poor


def test_scores_of_the_pixels_alone_predict_nothing():
    assert not is_probably_poor(scored((10, 5)), ProposeSettings(evidence="image"), None)


@pytest.mark.parametrize(("diameter", "is_poor"), [(5, False), (30, True)])
def test_spots_that_were_asked_for_by_width_are_not_judged(diameter, is_poor):
    assert is_probably_poor(scored((10, 5)), ProposeSettings(diameter=diameter), None) == is_poor
