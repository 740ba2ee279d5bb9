"""`topotrace segment`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from topotrace.cli.masks import Masks, with_masks_option
from topotrace.cli.options import (
    Axes,
    Channels,
    ModelFile,
    RecipeFile,
    command,
    listed,
    load_settings,
)
from topotrace.cli.regions import Within, Without
from topotrace.errors import TopoTraceError
from topotrace.parameters import (
    ChoiceSettings,
    ExperimentSettings,
    ExportSettings,
    ImageSettings,
    ProposeSettings,
    Recipe,
    RefineSettings,
    StackSettings,
)
from topotrace.parameters.figure import FigureSettings
from topotrace.parameters.masks import MaskSettings

_CELLS = "cells"  # the group that --expand-by and --expand-on add


@command(
    ExperimentSettings,
    ImageSettings,
    StackSettings,
    ProposeSettings,
    ChoiceSettings,
    RefineSettings,
    MaskSettings,
    ExportSettings,
    FigureSettings,
    omit=("from_masks", "display", "channels", "channel_names", "geojson", "measurements"),
)
def segment(
    images: Annotated[
        list[Path], typer.Argument(help="Image files, or folders of them, with their subfolders.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    recipe: RecipeFile = None,
    model: ModelFile = None,
    channels: Channels = None,
    expand_by: Annotated[
        float | None,
        typer.Option(help="Add a cell round each object, this far out in the image's unit."),
    ] = None,
    expand_on: Annotated[
        list[str] | None,
        typer.Option(help="Add a cell round each object, as far as these channels show."),
    ] = None,
    formula: Annotated[
        list[str] | None,
        typer.Option(help='A new column for all groups, such as "ratio = mean_2 / mean_1".'),
    ] = None,
    filter_out: Annotated[
        list[str] | None,
        typer.Option(
            help="Leave the cells, or else the objects, that meet this out of the tables, "
            'such as touches_frame or "area < 50".'
        ),
    ] = None,
    plate_map: Annotated[
        Path | None, typer.Option(help="A CSV file that gives each well or image further columns.")
    ] = None,
    within: Within = None,
    without: Without = None,
    masks: Masks = None,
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
    """Outline, measure and classify with no clicks. Run it again to resume."""
    from topotrace.batch.job import Job
    from topotrace.batch.masks import without_masks
    from topotrace.batch.results import Results
    from topotrace.batch.run import experiment_of, find_inputs, passed_over, run_batch
    from topotrace.batch.runner import Runner
    from topotrace.cli.columns import with_filters, with_formulas
    from topotrace.jobs.groups import Group, frame_interval_of, pattern_of, pixel_size_of, z_step_of
    from topotrace.jobs.regions import with_regions
    from topotrace.pretrained.encoders import require

    # Regions may lie beside the images, in a folder that must still be searched.
    region_folders = [place for place in (within, without) if place not in images]
    sources = find_inputs(images, out, *region_folders)
    sources = without_masks(sources, masks) if masks else sources
    for note in passed_over(images, out, masks, *region_folders):
        typer.echo(note, err=True)
    failures = 0
    options |= {"channels": listed(channels)} if channels else {}
    groups = load_settings(recipe, model, options, unused="topology")
    if "pixel_unit" in options and not (pixel_size_of(groups) or "z_step" in options):
        raise TopoTraceError("--pixel-unit has no effect without --pixel-size.")
    if "z_unit" in options and not z_step_of(groups):
        raise TopoTraceError("--z-unit has no effect without --z-step.")
    if "time_unit" in options and not frame_interval_of(groups):
        raise TopoTraceError("--time-unit has no effect without --frame-interval.")
    if expand_by is not None or expand_on:
        if expand_by is not None and expand_on:
            raise TopoTraceError("Give --expand-by or --expand-on, not both.")
        if _CELLS in groups:
            raise TopoTraceError(f"The recipe has a group of {_CELLS} already.")
        expand = {"enabled": True, "around": next(iter(groups)), "distance": expand_by}
        groups[_CELLS] = Group(Recipe.of(image={"channels": listed(expand_on)}, expand=expand))
    groups = with_filters(with_formulas(groups, formula or ()), filter_out or ())
    groups = with_regions(groups, within, without)
    given = options | {"model": model}
    job = Job(Results(out), with_masks_option(groups, masks, given), axes, tile, masks)
    experiment = experiment_of(sources, job, plate_map)
    if experiment.column_names or pattern_of(groups):
        typer.echo("\n".join(experiment.describe()), err=True)
    encoders = {each.model.encoder for each in groups.values() if each.model and each.model.encoder}
    if not scheduler:  # a cluster's workers have their own packages and weights
        for encoder in encoders:
            require(encoder)
    with (
        _stopping_gracefully(),
        Runner(workers, scheduler, with_encoder=bool(encoders)) as runner,
        closing(run_batch(sources, job, runner, experiment)) as reports,
    ):
        for number, report in enumerate(reports, 1):
            failures += report.failed
            words = f"failed: {report.words}" if report.failed else report.words
            typer.echo(f"[{number}/{report.total}] {report.name}: {words}", err=report.failed)
    if failures:
        typer.echo(f"{failures} of {report.total} images failed.", err=True)
        raise typer.Exit(1)


@contextmanager
def _stopping_gracefully() -> Iterator[None]:
    """Treat SIGTERM, which Stop and a cluster's time limit send, as Ctrl-C: tables are written."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the tables short
        raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGTERM, interrupt) if is_main else None
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Stopped before the end. Run it again to resume.", err=True)
        raise typer.Exit(130) from None
    finally:
        if previous is not None:
            signal.signal(signal.SIGTERM, previous)
