import doctest

import pytest

import topotrace

NAMES = "Region Calibration measure evaluate from_labels to_labels read_regions write_regions"


@pytest.mark.parametrize("name", [*NAMES.split(), "load_recipe", "save_recipe"])
def test_the_docstrings_example_runs(name):
    example = doctest.DocTestParser().get_doctest(getattr(topotrace, name).__doc__, {}, name, "", 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed
