"""A batch's report: one HTML file that needs nothing else, and runs no script."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from xml.etree.ElementTree import Element

from topotrace.batch.findings import Findings, ImageTotals, Quantity
from topotrace.batch.histogram import draw_histogram
from topotrace.batch.markup import as_html, rounded, tag
from topotrace.batch.outliers import MAX_Z_SCORE, MIN_IMAGES, find_outliers
from topotrace.batch.report_notes import LastRun, ReportNotes, without_folders
from topotrace.batch.shared_files import REPORT, SUMMARY, TABLE, rewriting
from topotrace.batch.versions import MIXED
from topotrace.jobs.groups import MAIN_GROUP
from topotrace.parameters import Recipe
from topotrace.words import counted, some_names

_NO_CLASS = "no class"


def write_report(folder: Path, findings: Findings) -> None:
    """Write the report, unless somebody else's file has its name."""
    # A file's name may hold bytes that are no letter.
    with (
        rewriting(folder, REPORT) as path,
        path.open("w", encoding="utf-8", errors="replace") as file,
    ):
        file.writelines(_page(findings, ReportNotes(folder)))


def _page(findings: Findings, notes: ReportNotes) -> Iterator[str]:
    """Yield the page in parts, so that only one thumbnail is in memory at a time."""
    reasons, last_run = find_outliers(findings), notes.last_run()
    anchors = {image.stem: f"image-{number}" for number, image in enumerate(findings.images, 1)}
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width"),
        tag("title", "TopoTrace report"),
        tag("style", files("topotrace.batch").joinpath("report.css").read_text("utf-8")),
    )
    yield f'<!DOCTYPE html>\n<html lang="en">\n{as_html(head)}<body>\n'
    yield from map(as_html, _opening(findings, last_run))
    if findings.images:
        yield from map(as_html, _jobs(findings))
        yield from map(as_html, _counts(findings))
        yield from map(as_html, _images_to_check(reasons, anchors))
        yield from map(as_html, _histograms(findings))
        yield as_html(tag("h2", "Images"))
        yield as_html(tag("p", "Each has its own contrast, so compare numbers.", class_="quiet"))
        yield '<div class="grid">\n'
        for image in findings.images:
            stem = image.stem
            yield as_html(_card(image, anchors[stem], notes.thumbnail(stem), reasons.get(stem, [])))
        yield "</div>\n"
    yield "</body>\n</html>\n"


def _opening(findings: Findings, last_run: LastRun) -> Iterator[Element]:
    corrected = sum(image.corrected for image in findings.images)
    words = f"Results of {counted(len(findings.images), 'image')}"
    words += f", {corrected} of them corrected by hand." if corrected else "."
    yield tag("h1", "TopoTrace report")
    yield tag("p", f"{words} The numbers are in {TABLE} and {SUMMARY}.", class_="quiet")
    if len(findings.versions) > 1:
        versions = findings.versions.items()
        yield tag("h2", "These results mix versions", class_="reason")
        yield tag("p", MIXED)
        yield tag("ul", *(tag("li", f"By {name}: {some_names(own)}") for name, own in versions))
    for heading, reasons in omissions(findings, last_run):
        yield tag("h2", heading, class_="reason")
        yield tag("ul", *(tag("li", tag("b", name), f": {why}") for name, why in reasons))


def omissions(findings: Findings, last_run: LastRun) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Yield what the tables lack: a heading, and the names under it with their reasons."""
    if last_run.unreached:
        words = f"The last run stopped with {counted(last_run.unreached, 'image')} to go."
        yield f"{words} Run it again to resume.", []
    if failures := sorted((name, without_folders(why)) for name, why in last_run.failures):
        yield f"{counted(len(failures), 'image')} failed in the last run", failures
    if left_out := sorted(findings.left_out.items()):
        yield f"The tables leave out {counted(len(left_out), 'earlier result')}", left_out


def _jobs(findings: Findings) -> Iterator[Element]:
    yield tag("h2", "What was done")
    for sentences, images in findings.jobs.most_common():
        if len(findings.jobs) > 1:
            yield tag("p", f"On {counted(images, 'image')}:")
        lines = sentences or ["This version of TopoTrace cannot read the settings."]
        yield tag("ul", *(tag("li", line) for line in lines))
    yield tag("p", f"Outlined by {', or by '.join(findings.versions)}.", class_="quiet")


def _counts(findings: Findings) -> Iterator[Element]:
    def row(cell: str, group: str, name: Element | str, *numbers: str, kind: str = "") -> Element:
        figures = (tag(cell, number, class_="number") for number in numbers)
        return tag("tr", tag(cell, group), tag(cell, name), *figures, class_=kind)

    table = tag("table", row("th", "Group", "Class", "Count", "Share"))
    for group, classes in findings.counts.items():
        total, settings = classes.total(), findings.recipes.get(group, Recipe()).classes
        table.append(row("td", group or MAIN_GROUP, "all", f"{total:,}", "", kind="total"))
        for name, count in _by_class(classes):
            colour = settings.colour_of(name) if name else "none"
            swatch = tag("span", class_="swatch", style=f"background: {colour}")
            label = tag("span", swatch, name or _NO_CLASS)
            table.append(row("td", "", label, f"{count:,}", f"{count / total:.1%}"))
    yield tag("h2", "Counts")
    yield table


def _by_class(classes: Counter[str | None]) -> list[tuple[str | None, int]]:
    """List a group's classes by name with their counts, or none if no object has a class."""
    counts = sorted(classes.items(), key=lambda item: (item[0] is None, item[0]))
    return counts if any(classes) else []


def _images_to_check(
    reasons: Mapping[str, Sequence[str]], anchors: Mapping[str, str]
) -> Iterator[Element]:
    yield tag("h2", "Images that stand out")
    items = [
        tag("li", tag("a", stem, href=f"#{anchors[stem]}"), *(tag("div", why) for why in whys))
        for stem, whys in reasons.items()
    ]
    yield tag("ul", *items) if items else tag("p", "None.")
    if len(anchors) < MIN_IMAGES:
        method = f"Images are compared with each other once there are {MIN_IMAGES}."
    else:
        method = (
            "Usual is the median of the images. A count, share or mean stands out if it is more "
            f"than {MAX_Z_SCORE} robust standard deviations from that, by a fault or by nature."
        )
    yield tag("p", method, class_="quiet")


def _histograms(findings: Findings) -> Iterator[Element]:
    for group in findings.counts:
        charts = [_chart(findings, each) for each in findings.histograms if each.group == group]
        if charts:
            yield tag("h2", f"Histograms of {group or MAIN_GROUP}")
            yield tag("div", *charts, class_="grid")


def _chart(findings: Findings, quantity: Quantity) -> Element:
    histogram, marks = findings.histograms[quantity], sorted(findings.thresholds.get(quantity, ()))
    counts, edges = histogram.bars(marks)
    remarks = [f"n = {histogram.total:,}", f"tallest bar {counts.max():,}"]
    if beyond := histogram.total - counts.sum():
        remarks.append(f"{beyond:,} beyond the axis")
    if marks:
        remarks.append(f"threshold at {' or '.join(map(rounded, marks))}")
    caption = tag("figcaption", tag("b", quantity.heading), tag("div", ", ".join(remarks)))
    return tag("figure", draw_histogram(counts, edges, marks), caption, class_="chart")


def _card(
    image: ImageTotals, anchor: str, thumbnail: str | None, reasons: Sequence[str]
) -> Element:
    if thumbnail:
        picture = tag("img", src=f"data:image/jpeg;base64,{thumbnail}", alt="Outlines")
    else:
        picture = tag("div", "No picture: this result has no overlay.", class_="quiet")
    caption = tag("figcaption", tag("b", image.stem))
    for group, classes in image.counts.items():
        parts = ", ".join(f"{count:,} {name or _NO_CLASS}" for name, count in _by_class(classes))
        words = f"{group or MAIN_GROUP}: {classes.total():,}"
        caption.append(tag("div", f"{words} ({parts})" if parts else words))
    if image.corrected:
        caption.append(tag("div", "Corrected by hand", class_="quiet"))
    if reasons:
        more = f" ({counted(len(reasons) - 1, 'more reason')} above)" if reasons[1:] else ""
        caption.append(tag("div", reasons[0] + more, class_="reason"))
    return tag("figure", picture, caption, id=anchor, class_="card")
