import numpy as np
import pytest
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.stacks.detections import Detection
from topotrace.stacks.template_matching import ObjectPatch, match_template, sample_template


def test_a_match_has_pearsons_correlation_at_the_best_shift():
    rng = np.random.default_rng(0)
    before = rng.normal(size=(30, 30, 1)).astype(np.float32)
    after = np.roll(before, (3, -2), (0, 1)) + rng.normal(size=before.shape).astype(np.float32)
    template = sample_template(before, np.argwhere(np.ones((10, 10))) + 10)
    match = match_template(after, template, [(np.arange(-5, 6), np.ones(1))], lambda *_: 0)
    expected = np.corrcoef(before[10:20, 10:20].ravel(), after[13:23, 8:18].ravel())[0, 1]
    assert match.shift.tolist() == [3, -2]
    assert match.correlation == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("radius", [5, 14, 33])
def test_a_patch_is_found_to_the_pixel_at_any_size(radius):
    mask = np.hypot(*(np.indices((160, 160)) - 80)) < radius
    before = ndi.gaussian_filter(100.0 * mask, 1)[..., None]
    after = np.roll(before, (7, -3), (0, 1)) / 2
    detection = Detection.flat(0, tt.from_labels(mask))
    match, contrast = ObjectPatch.of(detection, before).find(
        after, detection.centre, 2 * radius + 15
    )
    assert match.shift.tolist() == [7, -3]
    assert contrast == pytest.approx(0.5, abs=0.02)
