"""Recipe files: every setting, as JSON that a person can read and edit.

A file holds a job. Its first group's `group` (the name), `recipe`, `model` (a digest) and
`model_file` are at the top level, and `further_groups` lists the same for each of the others.
"""

import json
import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from topotrace.errors import FileError
from topotrace.io import models
from topotrace.io.files import PathLike, reading, replacing
from topotrace.io.formats import Format
from topotrace.jobs.analysis import needs_cytoplasm, nesting_of, with_classes
from topotrace.jobs.groups import Group, Groups, in_order
from topotrace.metrics.columns import count_columns
from topotrace.metrics.formulas import Formula
from topotrace.models.model import Model
from topotrace.parameters import Recipe, Threshold
from topotrace.words import group_title


def _unchanged(recipe: Any) -> Any:
    """Format 2 only adds settings, and those that a file leaves out take their defaults."""
    return recipe


def _with_evidence(recipe: Any) -> Any:
    """Keep a recipe on the pixels alone if TOP was tuned for them. Format 2 had no network."""
    settings = Recipe.of(**recipe).propose
    numbers = settings.sigma_value, settings.sigma_space, settings.threshold, settings.smoothing
    if settings.flat or settings.paper_units or any(each is not None for each in numbers):
        return recipe | {"propose": {"evidence": "image"} | recipe["propose"]}
    return recipe


def _to_format_3(recipe: Any) -> Any:
    """The default learner takes the place of the classifier, which is no longer trained."""
    if recipe.get("train", {}).get("learner") == "classifier":
        recipe = recipe | {"train": recipe["train"] | {"learner": "auto"}}
    return _with_evidence(recipe)


FORMAT = Format("recipe", [_unchanged, _to_format_3])
SUFFIX = ".recipe.json"


def pack_recipe(recipe: Recipe) -> dict[str, Any]:
    """Return a recipe as JSON that names its format, so that it can lie inside any other file."""
    return FORMAT.wrap(recipe.model_dump())


def unpack_recipe(wrapped: Mapping[str, Any]) -> Recipe:
    """Return the recipe that any version's `pack_recipe` or `provenance` recorded."""
    recipe = Recipe.of(**FORMAT.unwrap(wrapped))
    for text in recipe.classes.formulas:
        Formula(text)  # it raises if it cannot be read
    return recipe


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
        That of the first group. Settings that the file leaves out have their defaults.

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


def job_facts(groups: Groups, model_files: Mapping[str, str] | None = None) -> dict[str, Any]:
    """Return what a file holds of a job beside its first recipe. `model_files` go by digest."""
    entries: list[dict[str, Any]] = []
    for name, group in groups.items():
        digest = group.model and models.digest(group.model)
        entry = {"model": digest} | ({} if name is None else {"group": name})
        if digest and model_files:
            entry["model_file"] = model_files[digest]
        entries.append(entry | {"recipe": group.recipe.model_dump(mode="json")})
    first, *further = entries
    del first["recipe"]
    return first | ({"further_groups": further} if further else {})


def unpack_job(wrapped: Mapping[str, Any]) -> dict[str | None, Group]:
    """Return the groups that a recipe file or a `provenance` records, without their models."""
    groups = {name: Group(unpack_recipe(entry)) for name, entry in job_entries(wrapped).items()}
    return job_to_format_3(groups) if int(wrapped["format"]) < 3 else groups


def job_to_format_3(groups: Groups) -> dict[str | None, Group]:
    """Migrate what a recipe of format 2 meant only together with the others of its job."""
    migrated, renamed = _with_nuclei_stated(groups), renamed_columns(groups)
    for name, group in migrated.items():
        classes = group.recipe.classes
        if classes.rule and renamed.keys() & classes.rule.columns:
            columns = tuple(renamed.get(column, column) for column in classes.rule.columns)
            is_single = isinstance(classes.rule, Threshold)
            fields: dict[str, Any] = {"column": columns[0]} if is_single else {"columns": columns}
            rule = classes.rule.replace(**fields)
            migrated[name] = with_classes(group, classes.replace(rule=rule))
    return migrated


def renamed_columns(groups: Collection[str | None]) -> dict[str, str]:
    """Return today's names for the columns that a job of these groups had in format 2."""
    counts_unnamed = None in groups and "main" not in groups
    return {"count_main": count_columns(groups)[None]} if counts_unnamed else {}


def _with_nuclei_stated(groups: Groups) -> dict[str | None, Group]:
    """Migrate a job of format 2, which took the largest objects in a cell for its nuclei.

    Where a rule needs them, they are the group called nuclei, or the only one that fits in a cell.
    """
    migrated, known = dict(groups), nesting_of(groups).nuclei
    for name, cells in groups.items():
        if name in known or not needs_cytoplasm(cells):
            continue
        largest = cells.recipe.choose.max_area or math.inf
        inside = [
            group_title(other)
            for other, group in groups.items()
            if other != name
            and not (group.recipe.expand.enabled and group.recipe.expand.around == name)
            and (group.recipe.expand.enabled or group.recipe.choose.min_area < largest)
        ]
        possible = [other for other in inside if other.lower() in ("nuclei", "nucleus")] or inside
        if len(possible) == 1:
            migrated[name] = with_classes(cells, cells.recipe.classes.replace(nuclei=possible[0]))
    return migrated


def job_entries(wrapped: Mapping[str, Any]) -> dict[str | None, Mapping[str, Any]]:
    """Return each group's part of a recipe file, as a file of that group alone would have it."""
    header = {key: wrapped.get(key) for key in ("kind", "format")}
    entries: dict[str | None, Mapping[str, Any]] = {}
    for entry in [wrapped, *(header | each for each in wrapped.get("further_groups", ()))]:
        name = entry.get("group")
        if not isinstance(name, str | None) or name in entries:
            raise ValueError(f"each group needs a name of its own, which {name!r} is not")
        entries[name] = entry
    return entries


def save_job(path: PathLike, groups: Groups, **facts: Any) -> None:
    """Write a recipe file with all the groups of a job, and each group's model beside it.

    Parameters
    ----------
    path : str or Path
        By custom it ends in `.recipe.json`. A model is named after it and its own contents, so
        that it replaces no other.
    groups : dict
        A `Group` for each name, where None names the unnamed group.
    **facts
        Further facts to record beside the settings. `load_job` ignores them.

    Examples
    --------
    >>> import pathlib, tempfile, topotrace as tt
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "mine.recipe.json")
    ...     tt.save_job(path, {"nuclei": tt.Group(), "spots": tt.Group()})
    ...     '"group": "spots"' in path.read_text()
    True
    """
    if not groups:
        raise FileError(f"Cannot write {path}: the job has no groups.")
    path, files = Path(path), {}
    for model in (group.model for group in groups.values() if group.model):
        digest = models.digest(model)
        files[digest] = f"{path.name.removesuffix(SUFFIX)}.{digest}{models.SUFFIX}"
        models.save_model(path.with_name(files[digest]), model)
    save_recipe(path, next(iter(groups.values())).recipe, **facts | job_facts(groups, files))


def load_job(path: PathLike, *, model: Model | None = None, with_models: bool = True) -> Groups:
    """Read all the groups of a recipe file, with their models.

    Parameters
    ----------
    path : str or Path
        A file from `save_job`, `save_recipe`, the Batch dock or an export. The models that it
        names must be in its folder, or an error says which is missing.
    model : Model, optional
        The model of the first group that is outlined, in place of any that the file names.
    with_models : bool
        If False, only the settings are read.

    Returns
    -------
    groups : dict
        A `Group` for each name, where None names the unnamed group. Give it to `run_job`.

    Examples
    --------
    >>> import pathlib, tempfile, topotrace as tt
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "mine.recipe.json")
    ...     tt.save_job(path, {"nuclei": tt.Group(), "spots": tt.Group()})
    ...     list(tt.load_job(path))
    ['nuclei', 'spots']
    """
    with reading(path) as source:
        wrapped = json.loads(source.read_bytes())
        groups = unpack_job(wrapped)
        given = {next(iter(in_order(groups))): model} if model else {}
        # A recipe of format 1 has always run without the model that it mentions.
        names_models = with_models and int(wrapped["format"]) > 1
        for name, entry in job_entries(wrapped).items():
            recipe, own = groups[name].recipe, given.get(name)
            if own is None and names_models:
                own = _model_beside(source, entry, is_needed=not recipe.expand.is_by_distance)
            groups[name] = Group(recipe, own)
        return groups


def _model_beside(path: Path, entry: Mapping[str, Any], is_needed: bool) -> Model | None:
    """Load a group's model from the file that is named, or else from any that has its digest."""
    file, digest = entry.get("model_file"), entry.get("model")
    if file and (path.parent / file).exists():
        return models.load_model(path.parent / file)
    if not (is_needed and (file or digest)):
        return None
    for other in sorted(path.parent.glob(f"*{models.SUFFIX}")):
        with suppress(FileError):
            model = models.load_model(other)
            if digest in (models.digest(model), *other.name.split(".")):
                return model
    raise FileError(
        f"{path} outlines {group_title(entry.get('group'))} with the model {file or digest}, "
        "which is missing. Put that model's file in the same folder or, for the first group, "
        "give it with --model."
    )
