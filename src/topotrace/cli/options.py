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
    from topotrace.learning.model import Model

Command = Callable[..., None]
Axes = Annotated[str | None, typer.Option(help="A file's axes, such as CYX, if it does not say.")]
RecipeFile = Annotated[
    Path | None, typer.Option(help="A recipe, from the Batch dock or an export.")
]
ModelFile = Annotated[Path | None, typer.Option(help="A model, from `train` or the Train dock.")]


def load_settings(
    recipe: Path | None, model: Path | None, options: dict[str, Any], unused: str
) -> "tuple[Recipe, Model | None]":
    """Load a command's recipe and model. The options that were given override the recipe.

    Choosing and cutting both count pieces and holes, so the command names the step left `unused`.
    """
    import topotrace
    from topotrace.pipeline.options import (
        check_choice_options,
        check_propose_options,
        check_refine_options,
    )

    settings = topotrace.load_recipe(recipe) if recipe else Recipe()
    trained = topotrace.load_model(model) if model else None
    check_propose_options(options, trained)
    check_refine_options(options, trained)
    steps = [step for step in Recipe.model_fields if step not in ("train", unused)]
    settings = settings.with_options_for(steps, options)
    if "choose" in steps:
        check_choice_options(options, settings.choose)
    return settings, trained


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
