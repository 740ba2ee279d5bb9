from itertools import combinations, product

import numpy as np
import pytest
from PIL import ImageColor
from skimage.color import deltaE_ciede2000, rgb2lab

from topotrace.parameters.colours import CANDIDATE, CLASS_COLOURS, GROUP_COLOURS, SELECTED

# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
EYES = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
}
GREYS = ["#000000", "#808080", "#c0c0c0", "#ffffff"]
FLUORESCENCE = ["#0000ff", "#00c000", "#ff0000"]
EOSIN_HAEMATOXYLIN_DAB = ["#e8a0c8", "#6060a0", "#906030"]


def difference(eyes, *pair):
    linear = (np.array([ImageColor.getrgb(colour) for colour in pair]) / 255) ** 2.2
    seen = np.clip(linear @ np.transpose(EYES[eyes]), 0, 1) ** (1 / 2.2)
    return deltaE_ciede2000(*rgb2lab(seen))


@pytest.mark.parametrize("eyes", EYES)
def test_outlines_differ_from_each_other_and_from_the_image(eyes):
    usual = [*GROUP_COLOURS[:2], *CLASS_COLOURS[:2]]
    for together in (GROUP_COLOURS, CLASS_COLOURS, usual):
        for pair in combinations([CANDIDATE, SELECTED, *together], 2):
            assert difference(eyes, *pair) > 10, pair
    for pair in product(usual, [*GREYS, *FLUORESCENCE, *EOSIN_HAEMATOXYLIN_DAB]):
        assert difference(eyes, *pair) > 10, pair
