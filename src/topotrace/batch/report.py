"""A batch's report: one HTML file that needs nothing else, and runs no script."""

import base64
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2

from topotrace.batch import shared_files
from topotrace.batch.comparing import Plot
from topotrace.batch.findings import Findings, Quantity
from topotrace.batch.methods_text import write_methods
from topotrace.batch.outliers import MAX_Z_SCORE, MIN_IMAGES, find_outliers
from topotrace.batch.report_notes import LastRun, ReportNotes, without_folders
from topotrace.batch.versions import MIXED
from topotrace.io.figures import new_figure, svg_address
from topotrace.metrics.comparison import Comparison
from topotrace.parameters import Recipe
from topotrace.plots.comparison import Measurement, conditions_of
from topotrace.words import counted, group_title, rounded, some_names

_CHART_SIZE = (3.4, 1.7)  # in inches


def write_report(
    folder: Path, findings: Findings, comparison: Comparison | None, plots: Sequence[Plot]
) -> None:
    """Write the report, unless somebody else's file has its name."""
    notes = ReportNotes(folder)

    def colour_of(group: str | None, name: str | None) -> str:
        return findings.recipes.get(group, Recipe()).classes.colour_of(name) if name else "none"

    # The page is made in parts, so that only one picture is in memory at a time.
    parts = _template().generate(
        findings=findings,
        files=shared_files,
        mixed=MIXED,
        group_title=group_title,
        omissions=omissions(findings, notes.last_run()),
        comparison=comparison,
        compared=comparison and _compared(comparison, [plot.measurement for plot in plots]),
        plots=plots,
        colour_of=colour_of,
        outliers=find_outliers(findings),
        min_images=MIN_IMAGES,
        max_z_score=MAX_Z_SCORE,
        numbers={image.stem: number for number, image in enumerate(findings.images, 1)},
        chart=partial(_chart, findings),
        methods=write_methods(findings, comparison),
        thumbnail=notes.thumbnail,
    )
    # A file's name may hold bytes that are no letter.
    with (
        shared_files.rewriting(folder, shared_files.REPORT) as path,
        path.open("w", encoding="utf-8", errors="replace") as file,
    ):
        file.writelines(parts)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("topotrace.batch", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {
        "base64": lambda path: base64.b64encode(path.read_bytes()).decode(),
        "by_class": _by_class,
        "counted": counted,
        "some_names": some_names,
        "without_folders": without_folders,
        "thousands": "{:,}".format,
    }
    return environment.get_template("report.html.jinja")


def omissions(findings: Findings, last_run: LastRun) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Yield what the tables lack: a heading, and the names under it with their reasons."""
    if last_run.unreached:
        words = f"The last run stopped with {counted(last_run.unreached, 'image')} to go."
        yield f"{words} Run it again to resume.", []
    if failures := sorted((name, without_folders(why)) for name, why in last_run.failures):
        yield f"{counted(len(failures), 'image')} failed in the last run", failures
    if left_out := sorted(findings.left_out.items()):
        yield f"The tables leave out {counted(len(left_out), 'earlier result')}", left_out


def _by_class(classes: Counter[str | None]) -> list[tuple[str | None, int]]:
    """List a group's classes by name with their counts, or none if no object has a class."""
    counts = sorted(classes.items(), key=lambda item: (item[0] is None, item[0]))
    return counts if any(classes) else []


def _compared(comparison: Comparison, measurements: Sequence[Measurement]) -> dict[str, Any]:
    """Return a table with a row for each condition and a column for each measurement."""
    measurements = list(dict.fromkeys(measurements))
    rows = [
        (name, len(replicates), [_mean_and_sd(each.of_all(replicates)) for each in measurements])
        for name, replicates in conditions_of(comparison).items()
    ]
    return {"headings": [each.heading(comparison) for each in measurements], "rows": rows}


def _mean_and_sd(values: Sequence[float]) -> str:
    mean = rounded(statistics.fmean(values)) if values else ""
    return f"{mean} ± {rounded(statistics.stdev(values))}" if values[1:] else mean


def _chart(findings: Findings, quantity: Quantity) -> tuple[str, str]:
    """Return a histogram's picture and its caption."""
    histogram, marks = findings.histograms[quantity], sorted(findings.thresholds.get(quantity, ()))
    counts, edges = histogram.bars(marks)
    remarks = [f"n = {histogram.total:,}"]
    if beyond := histogram.total - counts.sum():
        remarks.append(f"{beyond:,} beyond the axis")
    if marks:
        remarks.append(f"threshold at {' or '.join(map(rounded, marks))}")
    with new_figure(_CHART_SIZE, layout=None) as figure:
        axes = figure.add_axes((0.17, 0.22, 0.78, 0.72))
        axes.stairs(counts, edges, fill=True, color="#3b8fc4")
        for mark in marks:
            axes.axvline(mark, color="#a34200", linestyle="--")
        axes.locator_params(nbins=4)
        axes.locator_params("y", integer=True)
        axes.spines[["top", "right"]].set_visible(False)
        return svg_address(figure), ", ".join(remarks)
