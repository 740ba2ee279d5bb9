"""Recipe files: every setting, as JSON that a person can read and edit."""

import json
from importlib.metadata import version
from typing import Any

from topotrace.io.archive import check_header
from topotrace.io.files import PathLike, reading, replacing
from topotrace.parameters import Recipe

FORMAT = 1
SUFFIX = ".recipe.json"


def provenance(recipe: Recipe | None, **more: Any) -> dict[str, Any]:
    """The version and the settings, as exports record them. Saved alone, it is a recipe file."""
    header = {"kind": "recipe", "format": FORMAT, "topotrace": version("topotrace")}
    return header | more | {"recipe": recipe and recipe.model_dump()}


def save_recipe(path: PathLike, recipe: Recipe, **more: Any) -> None:
    """Write every setting as JSON, with any `more` facts beside them."""
    with replacing(path) as partial:
        partial.write_text(json.dumps(provenance(recipe, **more), indent=2) + "\n", "utf-8")


def load_recipe(path: PathLike) -> Recipe:
    """Settings that the file leaves out take their defaults."""
    with reading(path) as source:
        content = json.loads(source.read_bytes())
        check_header(source, content, "recipe", FORMAT)
        return Recipe.of(**content["recipe"])
