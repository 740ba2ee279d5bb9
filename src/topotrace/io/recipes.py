"""Recipe files: every setting, as JSON that a person can read and edit."""

import json
from collections.abc import Mapping
from typing import Any

from topotrace.io.files import PathLike, reading, replacing
from topotrace.io.formats import Format
from topotrace.parameters import Recipe


def _from_format_1(recipe: Any) -> Any:
    """Format 2 only adds settings, and those that a file leaves out take their defaults."""
    return recipe


FORMAT = Format("recipe", [_from_format_1])
SUFFIX = ".recipe.json"


def pack_recipe(recipe: Recipe) -> dict[str, Any]:
    """Return a recipe as JSON that names its format, so that it can lie inside any other file."""
    return FORMAT.wrap(recipe.model_dump())


def unpack_recipe(wrapped: Mapping[str, Any]) -> Recipe:
    """Return the recipe that any version's `pack_recipe` or `provenance` recorded."""
    return Recipe.of(**FORMAT.unwrap(wrapped))


def provenance(recipe: Recipe | None, **more: Any) -> dict[str, Any]:
    """Return the version and settings that exports record. Saved alone, they are a recipe file."""
    header = FORMAT.wrap(recipe and recipe.model_dump())
    settings = {FORMAT.kind: header.pop(FORMAT.kind)}  # they are long, so they go last
    return header | more | settings


def save_recipe(path: PathLike, recipe: Recipe, **more: Any) -> None:
    """Write every setting as JSON, replacing the file whole or not at all.

    Parameters
    ----------
    path : str or Path
        By custom it ends in `.recipe.json`.
    recipe : Recipe
        The settings.
    **more
        Further facts to record beside the settings. `load_recipe` ignores them.

    Examples
    --------
    >>> import pathlib, tempfile, topotrace
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "mine.recipe.json")
    ...     topotrace.save_recipe(path, topotrace.Recipe().with_options(count=3))
    ...     '"count": 3' in path.read_text()
    True
    """
    with replacing(path) as partial:
        partial.write_text(json.dumps(provenance(recipe, **more), indent=2) + "\n", "utf-8")


def load_recipe(path: PathLike) -> Recipe:
    """Read a recipe that `save_recipe`, the Batch dock or an export wrote.

    Parameters
    ----------
    path : str or Path
        A recipe of this version or of an earlier one.

    Returns
    -------
    recipe : Recipe
        Settings that the file leaves out have their defaults.

    Examples
    --------
    >>> import pathlib, tempfile, topotrace
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "mine.recipe.json")
    ...     topotrace.save_recipe(path, topotrace.Recipe().with_options(count=3))
    ...     topotrace.load_recipe(path).choose.count
    3
    """
    with reading(path) as source:
        return unpack_recipe(json.loads(source.read_bytes()))
