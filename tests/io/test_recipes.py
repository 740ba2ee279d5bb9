from pathlib import Path

import topotrace as tt

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_recipe_of_format_3_keeps_its_steps():
    image = tt.load_recipe(FIXTURES / "format-3.recipe.json").image
    assert (image.z_step, image.z_unit, image.frame_interval) == (2, "micrometer", 30)
