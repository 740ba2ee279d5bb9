import numpy as np
import pytest

from topotrace.stacks.template_matching import match_template, sample_template


def test_a_match_has_pearsons_correlation_at_the_best_shift():
    rng = np.random.default_rng(0)
    before = rng.normal(size=(30, 30, 1)).astype(np.float32)
    after = np.roll(before, (3, -2), (0, 1)) + rng.normal(size=before.shape).astype(np.float32)
    template = sample_template(before, np.argwhere(np.ones((10, 10))) + 10)
    match = match_template(after, template, [(np.arange(-5, 6), np.ones(1))], lambda *_: 0)
    expected = np.corrcoef(before[10:20, 10:20].ravel(), after[13:23, 8:18].ravel())[0, 1]
    assert match.shift.tolist() == [3, -2]
    assert match.correlation == pytest.approx(expected, abs=1e-5)
