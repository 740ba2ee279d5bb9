"""`topotrace segment`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from topotrace.cli.options import Axes, ModelFile, RecipeFile, command, load_settings
from topotrace.parameters import ChoiceSettings, ExportSettings, ProposeSettings, RefineSettings


@command(
    ProposeSettings,
    ChoiceSettings,
    RefineSettings,
    ExportSettings,
    omit=("geojson", "measurements"),
)
def segment(
    images: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    recipe: RecipeFile = None,
    model: ModelFile = None,
    axes: Axes = None,
    tile: Annotated[
        int, typer.Option(min=128, help="The side of the tiles of a large image.")
    ] = 2048,
    workers: Annotated[
        int | None, typer.Option(min=1, help="By default, one for each core, as memory allows.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(help="A dask cluster's address.")] = None,
    **options: Any,
) -> None:
    """Outline the objects of images with no clicks. Run it again to resume."""
    from topotrace.batch.format_1 import saved_model_digest
    from topotrace.batch.job import Job
    from topotrace.batch.results import Results
    from topotrace.batch.run import find_inputs, run_batch
    from topotrace.batch.runner import Runner

    sources = find_inputs(images)
    failures = 0
    settings, trained = load_settings(recipe, model, options, unused="topology")
    job = Job(
        Results(out), settings, trained, axes, tile, saved_model_digest(model) if model else None
    )
    with Runner(workers, scheduler) as runner:
        for number, report in enumerate(run_batch(sources, job, runner), 1):
            failures += report.failed
            words = f"failed: {report.words}" if report.failed else report.words
            typer.echo(f"[{number}/{report.total}] {report.name}: {words}", err=report.failed)
    if failures:
        typer.echo(f"{failures} of {report.total} images failed.", err=True)
        raise typer.Exit(1)
