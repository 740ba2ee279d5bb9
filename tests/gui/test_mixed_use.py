"""After any mix of steps, every table is what the bare outlines and the job give afresh."""

import csv
from contextlib import suppress

import numpy as np
import pytest
import shapely
import tifffile
from batches import InProcess
from scenes import circle, disc

import topotrace as tt
from topotrace.batch.job import Job
from topotrace.batch.results import Results
from topotrace.batch.run import find_inputs, run_batch
from topotrace.errors import TopoTraceError
from topotrace.gui.tools.batching import BatchTool
from topotrace.gui.tools.classifying import ClassTool
from topotrace.gui.tools.editing import EditTool
from topotrace.gui.tools.expanding import ExpandTool
from topotrace.gui.tools.exporting import ExportTool
from topotrace.gui.tools.grouping import GroupTool
from topotrace.gui.tools.importing import ImportTool
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.gui.tools.saving import SaveTool
from topotrace.gui.tools.stacking import StackTool
from topotrace.gui.tools.undoing import UndoTool
from topotrace.io.images import open_image
from topotrace.jobs.analysis import analyse
from topotrace.workspace.work import Work

SHAPE, FRAMES = (80, 116), 3
CENTRES = [(row, column) for row in (22, 58) for column in (22, 58, 94)]
NOT_FROM_OUTLINES = {"score", "doubt", "image"}


def save_image(path, axis):
    """Write nuclei of several sizes, and a marker that differs from place to place."""
    nuclei = sum(disc(SHAPE, centre, 7 + n / 2) for n, centre in enumerate(CENTRES))
    planes = np.array([[200 * nuclei, np.indices(SHAPE).sum(0) + 9 * t] for t in range(FRAMES)])
    planes = np.random.default_rng(0).normal(planes + 30, 3).astype(np.uint16)
    path.parent.mkdir()
    data = planes if axis else planes[0]
    tifffile.imwrite(path, data, imagej=True, metadata={"axes": axis + "CYX"})


def read_table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def assert_same(rows, expected):
    """Compare rows, which may be a file's text, in each column that they have."""
    rows = {(int(row["id"]), row.get("plane") or ""): row for row in rows}
    assert sorted(rows) == sorted((row["id"], row.get("plane") or "") for row in expected)
    for true in expected:
        row = rows[true["id"], true.get("plane") or ""]
        for column in row.keys() - NOT_FROM_OUTLINES:
            value, wanted = row[column], true.get(column)
            if isinstance(wanted, str):
                assert value == wanted, (true["id"], column)
            else:
                numbers = [
                    np.nan if x in (None, "", "nan") else _number(x) for x in (value, wanted)
                ]
                close = pytest.approx(numbers[1], rel=1e-3, abs=1e-3, nan_ok=True)
                assert numbers[0] == close, (true["id"], column)


def _number(value):
    return float({"true": 1, "false": 0}.get(str(value).lower(), value))


class User:
    """Each step does what a button does. `given` holds the classes that were chosen by hand."""

    def __init__(self, app, image, rng):
        self.app, self.image, self.rng = app, image, rng
        self.tool, self.workspace = app.session.tool, app.session.workspace
        self.folder, self.source = image.parent.parent, open_image(image)
        self.given = set()

    @property
    def job(self):
        return self.tool(GroupTool).job()

    def afresh(self, regions):
        """Measure outlines that carry nothing but what a person decides."""
        kept = ("label", "group", "plane", "name", "mother")
        bare = [
            tt.Region(
                x.outline, x.holes, category=x.own_category, **{k: getattr(x, k) for k in kept}
            )
            for x in regions
        ]
        assert {x.category for x in bare} <= {None, *self.given}, "a rule's class was stored"
        found = analyse(bare, self.source, self.job)
        self.check_by_brute_force(bare, found.rows)
        return found

    def check_by_brute_force(self, regions, rows):
        def shape(row):
            plane = tuple(map(int, row["plane"].split()))
            own = [x.polygon for x in regions if (x.label, x.plane) == (row["id"], plane)]
            return shapely.union_all(own)

        given = {x.label: x.category for x in regions}
        for row in rows:
            assert row["area"] == pytest.approx(shape(row).area)
            rule = self.workspace.settings_of(row["group"]).recipe.classes.rule
            if given[row["id"]] or not rule:
                assert row["class"] == given[row["id"]]
            elif not row["plane"] and np.isfinite(row.get(rule.column) or np.nan):
                assert (row["class"] == rule.above) == (row[rule.column] > rule.value)
            if row["group"] == "cells" and not row["plane"]:
                nuclei = [shape(each) for each in rows if each["group"] == "nuclei"]
                held = sum(x.intersection(shape(row)).area > x.area / 2 for x in nuclei)
                assert (row.get("count_nuclei") or 0) == held

    def check(self):
        self.app.wait()
        found, measuring = self.afresh(self.app.accepted), self.tool(MeasureTool)
        shown = [row for x in self.workspace.group_names for row in measuring.rows_of(x).values()]
        plane = " ".join(map(str, self.app.session.view.plane().position))
        here = [row for row in found.rows if row["plane"] == plane]
        assert_same(shown, found.tables.objects if measuring.is_whole else here)
        if self.tool(BatchTool).shows(self.app.session.view):
            self.check_results()

    def check_results(self):
        self.tool(BatchTool).flush()
        self.app.wait()
        out = self.folder / "out"
        regions = tt.read_regions(out / "a.geojson", axes=self.source.axes)
        assert {x.label for x in regions} == set(self.app.document.work.objects)
        if self.job == self.batch_job:
            assert_same(read_table(out / "measurements.csv"), self.afresh(regions).rows)

    def some(self, count=1):
        """Return regions in view, of a group that is then the one in use."""
        names = self.workspace.group_names
        self.workspace.use_group(names[self.rng.integers(len(names))])
        plane = self.app.session.view.plane()
        regions = self.app.document.work.accepted_in(self.workspace.group, plane)
        if len(regions) < count:
            raise TopoTraceError("Too few.")
        return [regions[n] for n in self.rng.permutation(len(regions))[:count]]

    def point(self):
        return np.array(self.some()[0].polygon.representative_point().coords)

    def split(self):
        self.tool(EditTool).split(self.point() + np.outer([-16, 16], [1, self.rng.normal(0, 0.3)]))

    def merge(self):
        self.app.document.select(self.some(2))
        self.tool(EditTool).merge_selection()

    def nudge(self):
        start = self.point()
        self.tool(EditTool).nudge(np.vstack([start, start + self.rng.normal(0, 5, 2)]))

    def delete(self):
        self.tool(EditTool).delete(self.point())

    def draw_spot(self):
        centre = self.point()[0] + self.rng.normal(0, 3, 2)
        if "spots" not in self.workspace.group_names:
            self.tool(GroupTool).add("spots")
            self.app.set("image", channels=["1"])
        self.workspace.use_group("spots")
        self.tool(EditTool).draw(circle(centre, 3))

    def expand(self):
        self.workspace.use_group("nuclei")
        self.tool(ExpandTool).expand(None, self.rng.uniform(3, 8))

    def threshold(self):
        self.some()
        column = self.rng.choice(["area", "mean_2"])
        self.tool(ClassTool).set_threshold(str(column), self.rng.uniform(100, 250))

    def give_class(self):
        self.app.document.select(self.some())
        self.given.add(name := str(self.rng.choice(["odd", "(all)"])))
        self.tool(ClassTool).give(name)

    def undo(self):
        if self.workspace.settings_of("cells") != tt.Group():
            self.tool(UndoTool).undo()
            self.check()
            self.tool(UndoTool).redo()

    def whole_stack(self):
        self.workspace.use_group("nuclei")
        self.tool(StackTool).segment()

    def break_track(self):
        self.app.document.select(self.some())
        self.tool(StackTool).break_here()

    def scroll(self):
        self.app.viewer.dims.set_point(0, self.rng.integers(FRAMES))
        self.tool(MeasureTool).take_whole(self.rng.random() < 0.5)

    def export_and_import(self):
        before = self.afresh(self.app.accepted)
        self.tool(ExportTool).export(self.folder / "x")
        self.app.wait()
        assert_same(read_table(self.folder / "x.measurements.csv"), before.rows)
        summary = read_table(self.folder / "x.summary.csv")
        totals = [int(row["count"]) for row in summary if row["class"] == "(all)"]
        assert sum(totals) == len(self.app.document.work.objects)
        self.app.document.commit(self.app.document.work.without(self.app.accepted))
        self.tool(ImportTool).import_regions(self.folder / "x.geojson")
        self.assert_unchanged(before)

    def save_and_open(self):
        if self.tool(BatchTool).shows(self.app.session.view):
            raise TopoTraceError("A result is its own file.")
        before = self.afresh(self.app.accepted)
        self.tool(SaveTool).save(self.folder / "p.topotrace")
        self.app.wait()
        self.app.document.load(Work())
        self.tool(SaveTool).open(self.folder / "p.topotrace", lambda _: True)
        self.assert_unchanged(before)

    def assert_unchanged(self, before):
        def digest(found):
            return sorted((x["group"], x["class"] or "", round(x["area"], 1)) for x in found.rows)

        self.app.wait()
        assert digest(self.afresh(self.app.accepted)) == digest(before)

    def batch(self):
        """Run, and open the result. One that was open and corrected must keep its outlines."""
        tool, out = self.tool(BatchTool), self.folder / "out"
        tool.flush()
        is_corrected = tool.stem and Results(out).record("a").corrected
        self.batch_job = self.job
        before = self.afresh(self.app.accepted)
        list(run_batch(find_inputs([self.image]), Job(Results(out), self.job), InProcess()))
        tool.set_fields(out=out)
        tool.open("a")
        if is_corrected:
            self.assert_unchanged(before)


EDITS = ["split", "merge", "nudge", "delete", "draw_spot", "expand", "threshold", "give_class"]
TRIPS = ["undo", "export_and_import", "save_and_open"]
IN_STACKS = ["whole_stack", "break_track", "scroll", "scroll"]


@pytest.mark.parametrize(("axis", "seed"), [("", 0), ("T", 1), ("Z", 2)])
def test_tables_follow_the_outlines_and_the_job(start_model, tmp_path, axis, seed):
    save_image(image := tmp_path / "images" / "a.tif", axis)
    app, rng = start_model(None, "Measure"), np.random.default_rng(seed)
    app.viewer.open(image)
    app.wait()
    user = User(app, image, rng)
    user.tool(GroupTool).add("nuclei")
    app.set("image", channels=["1"])
    if axis:
        user.whole_stack()
    else:
        app.accept(*(tt.Region(circle(centre, 8)) for centre in CENTRES))
    app.wait()
    steps = [*EDITS, *TRIPS, *(IN_STACKS if axis else EDITS)]
    plan = ["expand", "threshold", *rng.permutation(steps)]
    plan += ["batch", *rng.permutation(EDITS), "export_and_import", "batch"]
    done = []
    for step in plan:
        print(step)  # so that a failure shows the way to it
        with suppress(TopoTraceError):  # a refusal must leave the tables right too
            getattr(user, step)()
            done.append(step)
        user.check()
    assert done.count("batch") == 2 and len(done) > 0.7 * len(plan), done
