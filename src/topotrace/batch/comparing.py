"""A batch's comparison of conditions: its two tables, and its plots."""

import json
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from topotrace.batch.ownership import HIDDEN, Ledger, drafting, locked
from topotrace.batch.report_notes import LastRun
from topotrace.batch.results import Results
from topotrace.batch.shared_files import PLOT_ENDINGS, PLOTS
from topotrace.errors import TopoTraceError
from topotrace.io.figures import new_figure, save_figure
from topotrace.io.files import replacing
from topotrace.io.recipes import unpack_job
from topotrace.jobs.groups import Groups
from topotrace.metrics.columns import describe, main_columns
from topotrace.metrics.comparison import (
    COUNT,
    SHARE,
    Comparison,
    ImageData,
    choose_columns,
    split_names,
)
from topotrace.metrics.summary import ALL_CLASSES, AVERAGE, NO_CLASS
from topotrace.parameters.experiment import ExperimentSettings
from topotrace.plots.comparison import (
    Measurement,
    comparison_size,
    draw_comparison,
    draw_plates,
    plates_size,
    wells_of,
)

if TYPE_CHECKING:  # matplotlib is slow to import, and the docks import this at their start
    from matplotlib.figure import Figure

_MAX_PLOTS = 8  # of each group, unless they are asked for by name
_MAX_HEAT_MAPS = 4  # in all, likewise
_MAX_NAME = 80


class Plot(NamedTuple):
    """A plot that was drawn for the report."""

    name: str  # of its files, without their ending
    measurement: Measurement
    heading: str
    png: Path
    width: float  # in inches


def comparison_settings(groups: Groups) -> ExperimentSettings:
    """Return a job's settings of the experiment. The first group that gives one decides it."""
    settings: dict[str, str] = {}
    for group in groups.values():
        settings = group.recipe.experiment.model_dump(exclude_none=True) | settings
    return ExperimentSettings.of(**settings)


def experiment_in(last_run: LastRun) -> ExperimentSettings:
    """Return how the last run's images are to be compared."""
    with suppress(TopoTraceError, ValueError):
        if last_run.job:
            return comparison_settings(unpack_job(last_run.job))
    return ExperimentSettings()


def keep_settings(results: Results, settings: ExperimentSettings) -> None:
    """Have the tables compare the last run's images in another way."""
    with locked(results.folder):
        last_run = results.report_notes.last_run()
        if last_run.job:
            last_run.job["recipe"]["experiment"] = settings.model_dump()
            results.mark_changed()
            results.report_notes.keep_last_run(last_run)


def comparison_of(images: Sequence[ImageData], settings: ExperimentSettings) -> Comparison | None:
    """Compare the images as the settings say, or return None if they have no conditions."""
    columns = [image.columns for image in images]
    by, replicate = choose_columns(columns, settings.compare, settings.replicate)
    return Comparison(images, by, replicate) if by and images else None


def measurements_of(comparison: Comparison) -> dict[Measurement, bool]:
    """List all that can be plotted, and tell of each whether it is so by default. Those lead."""
    found: dict[Measurement, bool] = {}
    leading = []  # what the user made is what they most likely want
    rows = [row for replicate in comparison.replicates for row in replicate.rows]
    for group in dict.fromkeys(row["group"] for row in rows):
        own = [row for row in rows if row["group"] == group]
        names = list(dict.fromkeys(name for row in own for name in row))
        columns = [name.removeprefix(AVERAGE) for name in names if name.startswith(AVERAGE)]
        formulas = [column for column in columns if not describe(column, "").meaning]
        main = [x for x in main_columns([dict.fromkeys(columns, 0.0)]) if x in columns]
        classes = sorted({row["class"] for row in own} - {ALL_CLASSES, NO_CLASS})
        shares = [Measurement(group, SHARE, name) for name in classes]
        others = [x for x in names[names.index(SHARE) + 1 :] if not x.startswith(AVERAGE)]
        others = [x for x in others if any(isinstance(row.get(x), float) for row in own)]
        made = [
            *(Measurement(group, AVERAGE + column) for column in formulas),
            *(share for share in shares if share.category != "negative"),  # the others imply it
        ]
        leading += made
        usual = [
            *made,
            *(Measurement(group, name) for name in (*others, COUNT)),
            *(Measurement(group, AVERAGE + column) for column in main),
        ]
        every = [*usual, *shares, *(Measurement(group, AVERAGE + column) for column in columns)]
        found |= {each: each in usual[:_MAX_PLOTS] for each in every}
    return dict(sorted(found.items(), key=lambda item: (item[0] not in leading, not item[1])))


def chosen_measurements(comparison: Comparison, plot: str | None) -> list[Measurement]:
    """Return the measurements that are named, by their column or class, or else the usual ones."""
    found, chosen = measurements_of(comparison), []
    for name in split_names(plot):
        matches = [x for x in found if name in (x.column.removeprefix(AVERAGE), x.category)]
        if not matches:
            names = ", ".join(dict.fromkeys(map(_name_of, found)))
            raise TopoTraceError(f"There is no column or class {name} to plot. There are: {names}.")
        chosen += matches
    return list(dict.fromkeys(chosen)) or [each for each in found if found[each]]


@contextmanager
def figure_of(
    comparison: Comparison, measurement: Measurement, is_plate: bool
) -> Iterator["Figure"]:
    """Give the plot by condition or, of a comparison of wells, the heat map."""
    with new_figure((plates_size if is_plate else comparison_size)(comparison)) as figure:
        (draw_plates if is_plate else draw_comparison)(figure, comparison, measurement)
        yield figure


def draw_plots(comparison: Comparison, plot: str | None, folder: Path) -> list[Plot]:
    """Write each plot as SVG and PNG into a new folder."""
    plots: dict[str, Plot] = {}
    chosen = chosen_measurements(comparison, plot)
    wanted = [(comparison, measurement, False) for measurement in chosen]
    if wells := wells_of(comparison):
        wanted += [(wells, each, True) for each in (chosen if plot else chosen[:_MAX_HEAT_MAPS])]
    for source, measurement, is_plate in wanted:
        name = file_name(measurement, is_plate)
        while name.casefold() in plots:
            name += "_"
        with figure_of(source, measurement, is_plate) as figure:
            for ending in PLOT_ENDINGS:
                save_figure(figure, path := folder / (name + ending))
                figure.set_layout_engine("none")  # laying it out once is enough
        heading = measurement.heading(source)
        plots[name.casefold()] = Plot(name, measurement, heading, path, figure.get_figwidth())
    return list(plots.values())


def file_name(measurement: Measurement, is_plate: bool) -> str:
    parts = measurement.group, _name_of(measurement)
    name = re.sub(r"[^\w+-]+", "_", "_".join(filter(None, parts)))[:_MAX_NAME]
    return f"{name}_plate" if is_plate else name


def _name_of(measurement: Measurement) -> str:
    is_share = measurement.column == SHARE
    return measurement.category if is_share else measurement.column.removeprefix(AVERAGE)


def publish_plots(folder: Path, plots: Sequence[Plot]) -> None:
    """Put copies of the plots in place of those of the last comparison."""
    ledger = Ledger(folder / PLOTS, PLOTS)
    if plots or ledger.entries():
        with drafting(folder) as drafts:
            for plot in plots:
                for ending in PLOT_ENDINGS:
                    shutil.copy(plot.png.with_name(plot.name + ending), drafts)
            ledger.move_in(sorted(drafts.iterdir()))


def keep_images(folder: Path, images: Sequence[ImageData]) -> None:
    """Store what a comparison needs, so that the dock can make another without the rows."""
    with replacing(_kept(folder)) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(vars(image)) + "\n" for image in images)


def kept_images(folder: Path) -> list[ImageData]:
    try:
        with _kept(folder).open(encoding="utf-8") as file:
            return [ImageData(**json.loads(line)) for line in file]
    except (OSError, ValueError, TypeError):  # the next run writes it anew
        return []


def _kept(folder: Path) -> Path:
    return folder / HIDDEN / "report" / "compared.jsonl"
