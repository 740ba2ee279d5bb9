"""What the commands share: options made from the settings, and plain errors."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from topotrace.errors import TopoTraceError
from topotrace.parameters import Recipe, Settings

if TYPE_CHECKING:
    from topotrace.jobs.groups import Group

Command = Callable[..., None]
Axes = Annotated[str | None, typer.Option(help="A file's axes, such as CYX, if it does not say.")]
RecipeFile = Annotated[
    Path | None, typer.Option(help="A recipe, from the Batch dock or an export.")
]
ModelFile = Annotated[Path | None, typer.Option(help="A model, from `train` or the Train dock.")]
Channels = Annotated[
    list[str] | None,
    typer.Option(help="The channels to use, by name or by number from 1, such as DAPI or 1,3."),
]


def listed(given: Sequence[str] | None) -> tuple[str, ...]:
    """Return the values of an option that may be repeated, or hold several with commas."""
    return tuple(part.strip() for each in given or () for part in each.split(","))


def load_settings(
    recipe: Path | None,
    model: Path | None,
    options: dict[str, Any],
    unused: str,
    with_models: bool = True,
) -> "dict[str | None, Group]":
    """Load a command's job, in the order that it runs. The model and options are its first group's.

    Choosing and cutting both count pieces and holes, so the command names the step left `unused`.
    """
    from topotrace.io.models import load_model
    from topotrace.io.recipes import load_job
    from topotrace.jobs.groups import Group, in_order
    from topotrace.segmentation.options import (
        check_choice_options,
        check_propose_options,
        check_refine_options,
    )

    given = load_model(model) if model else None
    if recipe:
        groups = in_order(load_job(recipe, model=given, with_models=with_models))
    else:
        groups = {None: Group(model=given)}
    name, first = next(iter(groups.items()))
    check_propose_options(options, first.model)
    check_refine_options(options, first.model)
    steps = [step for step in Recipe.model_fields if step not in ("train", unused)]
    settings = first.recipe.with_options_for(steps, options)
    if "choose" in steps:
        check_choice_options(options, settings.choose)
    return groups | {name: Group(settings, first.model)}


def command(*groups: type[Settings], omit: Sequence[str] = ()) -> Callable[[Command], Command]:
    """Add an option for each setting; those that are given arrive as `**options`."""

    def decorate(function: Command) -> Command:
        fields = {
            name: field
            for group in groups
            for name, field in group.model_fields.items()
            if name not in omit
        }

        @functools.wraps(function)
        def run(**arguments: Any) -> None:
            given = {
                name: value
                for name, value in arguments.items()
                if name not in fields or value is not None
            }
            try:
                function(**given)
            except TopoTraceError as error:
                typer.echo(f"Error: {error}", err=True)
                raise typer.Exit(1) from None

        signature = inspect.signature(function)
        parameters = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        for name, field in fields.items():
            extra: Any = field.json_schema_extra
            default = extra["unset"] if field.default is None else field.default
            option = typer.Option(
                help=f"{field.description} [default: {default}]", show_default=False
            )
            kind: Any = field.annotation
            parameters.append(
                inspect.Parameter(
                    name,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=None,
                    annotation=Annotated[kind | None, option],
                )
            )
        run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
