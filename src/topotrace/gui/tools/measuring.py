"""The measurements of the accepted objects on the plane in view, kept up to date."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from psygnal import Signal

from topotrace.curves.region import Region, on_plane
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.session.session import Session
from topotrace.gui.tools.doubting import DoubtTool
from topotrace.gui.tools.grouping import GroupTool
from topotrace.imaging.source import ImageSource
from topotrace.imaging.white import white_of
from topotrace.jobs.analysis import (
    Analysis,
    analyse,
    as_measured,
    derive,
    key_of,
    nesting_of,
    rows_to_classify,
    with_classes,
)
from topotrace.jobs.groups import Group, Groups, given_white_of
from topotrace.jobs.regions import with_region_columns
from topotrace.metrics.classes import class_of, in_units_of
from topotrace.metrics.column_lists import ColumnLists
from topotrace.metrics.measurements import Measurer, Row
from topotrace.metrics.stacks import StackTables, is_linked, measure_objects
from topotrace.metrics.units import Sampling
from topotrace.parameters import ClassSettings
from topotrace.workspace.objects import GroupName

_DEBOUNCE_MS = 60  # after the last edit


class MeasureTool:
    """Nothing is measured until something that shows measurements asks for them."""

    measured = Signal()

    def __init__(self, session: Session) -> None:
        self.session = session
        self.takes_whole = True  # whether a solid or a track is one row, and not one for each plane
        self.wanted_by: list[Callable[[], bool]] = []
        self._doubts = session.tool(DoubtTool)
        self._runner = session.runners.add(quiet=True)
        self._due = session.runners.debounce(self._measure, _DEBOUNCE_MS)
        self._rows: dict[Region, Row] = {}  # by one of each object's regions
        self._classed: dict[GroupName, tuple[ClassSettings, dict[Region, Row]]] = {}
        self._columns: tuple[object, ColumnLists] = None, ColumnLists()  # with their rows
        self._left_out: list[Region] = []  # by a filter; one region of each
        self.sampling = Sampling()  # that of the image when the rows were measured
        self._wholes: dict[int | None, Row] = {}  # what a rule judges of each solid or track
        self._measurer: tuple[object, Measurer] | None = None
        self._analysis: tuple[object, Analysis] | None = None
        self._state: object = None
        self._white_runner = session.runners.add(quiet=True)
        self._white: tuple[ImageView, float] | None = None
        session.rested.connect(self.update)
        session.images.pixels_changed.connect(self._forget)
        session.images.closing.connect(self._forget)
        self._doubts.assessed.connect(self._announce)

    @property
    def has_linked_objects(self) -> bool:
        view = self.session.view
        return bool(view and len(view.source.shape) > 2 and is_linked(view.document.work.accepted))

    @property
    def is_whole(self) -> bool:
        return self.takes_whole and self.has_linked_objects

    @property
    def automatic_white(self) -> float | None:
        """The white that the image in use has by itself, once that is known."""
        return self._white[1] if self._white and self._white[0] is self.session.view else None

    def take_whole(self, takes_whole: bool) -> None:
        self.takes_whole = takes_whole
        self.session.changed.emit()

    def rows(self) -> dict[Region, Row]:
        """Return a row for each object of the group in use, with its class and doubt."""
        return self.rows_of(self.session.workspace.group)

    def columns(self) -> ColumnLists:
        """Return the columns of `rows`."""
        if (rows := self.rows()) is not self._columns[0]:
            self._columns = rows, ColumnLists(list(rows.values()))
        return self._columns[1]

    def rows_of(self, group: GroupName) -> dict[Region, Row]:
        rows, view = self._classed_rows(group), self.session.view
        holds_regions = view and view.document.job.get(group, Group()).holds_regions
        if view and rows and holds_regions and not self.is_whole:
            return self._with_contents(view, rows)
        return rows

    def _classed_rows(self, group: GroupName) -> dict[Region, Row]:
        """The rows are kept until the next measuring, since each part of the dock asks for them."""
        classes = self.classes_of(group)
        if (known := self._classed.get(group)) and known[0] == classes:
            return known[1]
        rows = {
            region: row | {"doubt": self._doubts.value(region), "class": region.category or None}
            for region, row in self._rows.items()
            if region.group == group
        }
        if classes.rule:
            for region, row in rows.items():
                with suppress(TopoTraceError):  # `rule_fault` says why
                    row["class"] = class_of(self._row_for_rule(region, row), classes, self.sampling)
        self._classed[group] = classes, rows
        return rows

    def _with_contents(self, view: ImageView, rows: dict[Region, Row]) -> dict[Region, Row]:
        """Add to the rows of regions what each holds on the plane in view."""
        job = self.job(view)
        others = {region.group for region in self._rows} - nesting_of(job).regions
        objects = [row for name in others for row in self.rows_of(name).values()]
        regions = view.document.work.accepted
        counted = with_region_columns([*rows.values(), *objects], regions, job, nesting_of(job))
        return dict(zip(rows, counted, strict=False))

    def left_out(self, group: GroupName) -> list[Region]:
        """Return a region of each of a group's objects in view that the filters leave out."""
        return [region for region in self._left_out if region.group == group]

    def filter_fault(self, classes: ClassSettings) -> str:
        """Say why a group's filters cannot judge this image, if they cannot."""
        sampling = Sampling.of(self.session.view.source) if self.session.view else Sampling()
        try:
            for each in classes.filters:
                in_units_of(each, 1, each.column, sampling.units_of(each.columns), sampling)
        except TopoTraceError as error:
            return str(error)
        return ""

    def rule_fault(self) -> str:
        """Say why the rule of the group in use cannot class this image, if it cannot."""
        classes = self.classes_of(self.session.workspace.group)
        if not classes.rule:
            return ""
        try:
            for region, row in self.rows().items():
                class_of(self._row_for_rule(region, row), classes, self.sampling)
        except TopoTraceError as error:
            return str(error)
        return ""

    def _row_for_rule(self, region: Region, row: Row) -> Row:
        return row | self._wholes.get(region.label, {}) | {"class": region.category}

    def classes_of(self, group: GroupName) -> ClassSettings:
        """Return a group's classes. A batch's result has its own if the window has none."""
        view = self.session.view
        job = view.document.job if view else self.session.workspace.groups
        return job.get(group, Group()).recipe.classes

    @property
    def has_rule(self) -> bool:
        """Whether a rule, a filter or a formula applies to any group of the image in use."""
        view = self.session.view
        settings = [x.recipe.classes for x in view.document.job.values()] if view else []
        return any(each.rule or each.filters or each.formulas for each in settings)

    def require_rows(self) -> dict[Region, Row]:
        if rows := self.rows():
            return rows
        if self.left_out(self.session.workspace.group):
            raise TopoTraceError("The filters leave out every object.")
        raise TopoTraceError("Accept some outlines first.")

    def update(self) -> None:
        """Measure again if what is in view has changed."""
        state, view = None, self.session.view
        if view and any(wants() for wants in self.wanted_by):
            with suppress(TopoTraceError):
                plane = None if self.is_whole else view.plane()
                nesting = nesting_of(self.job(view))
                state = (
                    view.document.work.objects,
                    plane,
                    self.description(view),
                    nesting,
                    self.has_rule,
                    _derivations(self.job(view)),
                )
        if state != self._state:
            self._state = state
            self._due.request()

    def _find_white(self) -> None:
        view = self.session.view
        if not view or not view.source.rgb or view.source.is_stand_in or self.automatic_white:
            return

        def show(white: float) -> None:
            self._white = view, white
            self.measured.emit()

        self._white_runner.start(lambda: white_of(view.source), show, image=view)

    def _measure(self) -> None:
        self._find_white()
        if self.has_rule and self.has_linked_objects:
            self._measure_stack(self.session.require_view())
            return
        if self.is_whole:
            self._measure_whole(self.session.require_view())
            return
        try:
            view, plane = self.session.require_plane()
        except TopoTraceError:
            self._show({})
            return
        if self._measurer is None or self._measurer[0] != self.description(view):
            measurer = Measurer(self._named(view), intensities=not view.source.is_stand_in)
            self._measurer = self.description(view), measurer
        measurer, regions = self._measurer[1], on_plane(view.document.work.accepted, plane)
        job, sampling = self._job_that_fits(view), Sampling.of(view.source)

        def work() -> dict[Region, Row | None]:
            rows = measurer.rows(regions, nesting=nesting_of(job))
            return _by_region(regions, derive(rows, StackTables(), job, sampling)[0])

        self._runner.start(work, self._show, image=view)

    def _measure_whole(self, view: ImageView) -> None:
        work, source = view.document.work, self._named(view)
        nesting = nesting_of(self.job(view))

        def measure() -> dict[Region, Row]:
            rows = measure_objects(
                work.accepted, source, not view.source.is_stand_in, nesting=nesting
            )
            regions = (work.objects[row["id"]].regions for row in rows)
            return {each[len(each) // 2]: row for each, row in zip(regions, rows, strict=True)}

        self._runner.start(measure, self._show, image=view)

    def _measure_stack(self, view: ImageView) -> None:
        """Measure every plane, since a rule gives a solid or a track one class on them all."""
        work, job, is_whole = view.document.work, self._job_that_fits(view), self.is_whole
        shown: Sequence[Region] = [x.regions[len(x.regions) // 2] for x in work.objects.values()]
        if not is_whole:
            shown = []
            with suppress(TopoTraceError):  # no slice is in view in 3D
                shown = on_plane(work.accepted, view.plane())
        key = work.objects, self.description(view), nesting_of(job), _derivations(job)
        known = self._analysis[1] if self._analysis and self._analysis[0] == key else None

        def measure() -> Analysis:
            has_pixels = not view.source.is_stand_in
            return known or analyse(
                work.accepted, view.source, job, intensities=has_pixels, rules=False
            )

        def show(found: Analysis) -> None:
            self._analysis = key, found
            here = set(map(key_of, shown))
            on_show = (row for row in found.rows if (row["id"], row["plane"]) in here)
            rows = found.tables.objects if is_whole else on_show
            self._show(_by_region(shown, rows), rows_to_classify(found.rows, found.tables.objects))

        self._runner.start(measure, show, image=view)

    def job(self, view: ImageView) -> Groups:
        return view.document.completed(self.session.tool(GroupTool).job())

    def _job_that_fits(self, view: ImageView) -> Groups:
        """Return the job without the filters that `filter_fault` objects to."""
        return {
            name: with_classes(group, group.recipe.classes.replace(filters=()))
            if self.filter_fault(group.recipe.classes)
            else group
            for name, group in self.job(view).items()
        }

    def _named(self, view: ImageView) -> ImageSource:
        """Return the image with the job's channel names and white, as an export has it."""
        return as_measured(view.source, self.job(view))

    def _show(
        self, rows: Mapping[Region, Row | None], wholes: dict[int | None, Row] | None = None
    ) -> None:
        self._rows = {region: row for region, row in rows.items() if row}
        self._left_out = [region for region, row in rows.items() if row is None]
        self._wholes = wholes or {}
        if self.session.view:
            self.sampling = Sampling.of(self.session.view.source)
        self._announce()

    def _announce(self) -> None:
        self._classed = {}
        self.measured.emit()

    def _forget(self, _: ImageView) -> None:
        self._measurer, self._state, self._rows = None, None, {}
        self._analysis = self._white = None
        self._left_out, self._classed = [], {}
        self._due.request()

    def description(self, view: ImageView) -> object:
        """Return all that the measurements depend on, beside the pixels and the outlines."""
        source, white = view.source, given_white_of(self.job(view))
        return (
            view,
            source.axes,
            source.channels,
            source.scale,
            source.units,
            source.frame_times,
            white,
        )


def _derivations(job: Groups) -> object:
    """Return all of a job that adds columns or leaves rows out."""
    return {name: (x.recipe.classes.formulas, x.recipe.classes.filters) for name, x in job.items()}


def _by_region(regions: Sequence[Region], rows: Iterable[Row]) -> dict[Region, Row | None]:
    """Key the rows by each object's first region. An object that was left out has None."""
    first = {region.label: region for region in reversed(regions)}
    kept = {first.pop(row["id"]): row for row in {row["id"]: row for row in rows}.values()}
    return {**kept, **dict.fromkeys(first.values())}
