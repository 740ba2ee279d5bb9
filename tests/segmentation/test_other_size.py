import numpy as np
import pytest
from scenes import discs

from topotrace import samples, segment
from topotrace.imaging.normalised import NormalisedImage
from topotrace.segmentation.other_size import find_other_size


def test_the_two_answers_of_stained_cells_are_the_cells_and_their_nuclei():
    sample = samples.two_channel_cells()
    other = find_other_size(NormalisedImage(sample.image))
    answers = [segment(sample.image, diameter=each) for each in (None, other.diameter)]
    truths = [sample.cells, sample.nuclei] if other.is_smaller else [sample.nuclei, sample.cells]
    for regions, truth in zip(answers, truths, strict=True):
        area = np.median(np.bincount(truth.ravel())[1:])
        assert np.median([region.area for region in regions]) == pytest.approx(area, rel=0.3)


@pytest.mark.parametrize("image", [discs(), np.zeros((40, 40))], ids=["discs", "blank"])
def test_a_plain_image_has_no_other_answer(image):
    assert find_other_size(NormalisedImage(image)) is None
