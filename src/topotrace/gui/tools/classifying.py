"""Classes, given by hand, by a threshold, or by what is learnt from those given by hand."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.jobs.analysis import as_measured, nesting_of
from topotrace.jobs.checks import possible_columns
from topotrace.metrics.classes import best_threshold, combination_names, learn_rule, with_units
from topotrace.metrics.columns import unit_power
from topotrace.metrics.formulas import Formula, check_formulas, require_column
from topotrace.metrics.intensities import CYTOPLASM, NUCLEUS
from topotrace.metrics.units import Units
from topotrace.parameters import ClassSettings, Filter, Threshold, Thresholds
from topotrace.parameters.classes import GRADES
from topotrace.parameters.colours import CLASS_COLOURS
from topotrace.workspace.edits import with_class

MAX_CLASSES = 9  # each has a digit for its key
_FIRST_CLASSES = ("positive", "negative")
_HIGH_PERCENT = 99
_RISING_COLOURS = tuple(CLASS_COLOURS[place] for place in (1, 3, 2, 0))  # negative to positive


class ClassTool:
    """A class that is given by hand is kept with its object, and comes before the group's rule."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._measuring = session.tool(MeasureTool)

    @property
    def settings(self) -> ClassSettings:
        return self._measuring.classes_of(self.session.workspace.group)

    def counts(self) -> Counter[str | None]:
        return Counter(row["class"] for row in self._measuring.rows().values())

    def require_room(self) -> None:
        if len(self.settings.names) >= MAX_CLASSES:
            raise TopoTraceError(f"A group has at most {MAX_CLASSES} classes.")

    def require_examples(self) -> None:
        given = {region.category for region in self._measuring.require_rows()} - {None}
        if len(given) < 2:
            raise TopoTraceError("First give a few objects of each class their class, by its key.")

    def require_rule(self) -> None:
        if self.settings.rule is None:
            raise TopoTraceError("There is no threshold, and nothing has been learnt.")

    def add(self) -> None:
        """Add the two usual classes or, if there are some, one more."""
        names = self.settings.names
        numbered = (f"class {number}" for number in range(len(names) + 1, 2 * MAX_CLASSES + 2))
        more = (next(name for name in numbered if name not in names),) if names else _FIRST_CLASSES
        self._set(self.settings.replace(names=(*names, *more)))

    def rename(self, old: str, new: str) -> None:
        if not new.strip() or new in self.settings.names:
            raise TopoTraceError("Each class needs a name of its own.")
        self._set(self.settings.renamed(old, new))
        group = self.session.workspace.group
        for document in self.session.workspace.documents:
            regions = [r for r in document.work.accepted_in(group) if r.category == old]
            document.commit(with_class(document.work, regions, new).work)

    def set_colour(self, name: str, colour: str) -> None:
        settings = self.settings
        colours = [colour if each == name else settings.colour_of(each) for each in settings.names]
        self._set(settings.replace(colours=colours))

    def give(self, name: str | None) -> None:
        """Give the selected objects a class or, with None, leave them to the rule again."""
        review = self.session.tool(ReviewTool)
        document = review.document
        regions = list(filter(document.work.is_accepted, review.require_selection()))
        if not regions:
            raise TopoTraceError("Accept the outline first.")
        document.commit(with_class(document.work, regions, name).work)
        document.select([])  # so that the class's colour shows

    def values(self, column: str) -> np.ndarray:
        """Return the numbers in a column, without those that are missing."""
        values = np.array([row.get(column) for row in self._measuring.rows().values()], float)
        return values[np.isfinite(values)]

    def set_threshold(self, column: str, value: float | None = None) -> None:
        """Put what lies above a value in the first class, and the rest in the second.

        Without a value, it is where the column's numbers part best.
        """
        own = self._own_names()
        names = tuple(dict.fromkeys([*own, *_FIRST_CLASSES]))
        value = self._best_threshold(column) if value is None else value
        rule = Threshold(column=column, value=value, above=names[0], below=names[1])
        rule = with_units(rule, self._units(column))
        self._set(self._with_names(names[: max(len(own), 2)]).replace(rule=rule))

    def set_thresholds(self, thresholds: Mapping[str, Sequence[float]]) -> None:
        """Class by one threshold, by three on one column (grades), or by one on each column."""
        columns, values = tuple(thresholds), tuple(tuple(sorted(x)) for x in thresholds.values())
        sizes, old = list(map(len, values)), self.settings.rule
        if sizes == [1]:
            self.set_threshold(columns[0], values[0][0])
            return
        if isinstance(old, Thresholds) and (old.columns, [*map(len, old.values)]) == (
            columns,
            sizes,
        ):
            classes = old.classes
        elif sizes == [len(GRADES) - 1]:
            classes = GRADES
        elif set(sizes) == {1}:
            classes = combination_names(columns)
        else:
            raise TopoTraceError("Give a column one threshold, or three for the grades 1+ to 3+.")
        if any(len(set(each)) < len(each) for each in values):
            raise TopoTraceError("The thresholds of a column must differ.")
        rule = Thresholds.of(columns=columns, values=values, classes=classes)
        rule = with_units(rule, self._units(max(columns, key=unit_power)))
        by_hand = {region.category for region in self._measuring.rows()}
        kept = [name for name in self.settings.names if name in by_hand]
        settings = self._with_names(tuple(dict.fromkeys([*classes, *kept])))
        self._set(settings.replace(rule=rule, colours=settings.colours or _RISING_COLOURS))

    def set_grades(self, column: str, lowest: float) -> None:
        """Start the grades in equal steps from a threshold to the column's high values."""
        values = self.values(column)
        step = (np.percentile(values, _HIGH_PERCENT) - lowest) / 3 if len(values) else 0
        if step <= abs(lowest) / 100:  # the rounded thresholds must differ
            step = abs(lowest) / 10 or 1
        self.set_thresholds({column: [float(f"{lowest + each * step:.4g}") for each in range(3)]})

    def set_columns(self, columns: Sequence[str]) -> None:
        """Give each column one threshold: the first that it has, or else the best."""
        known = self.thresholds()
        self.set_thresholds(
            {x: known[x][:1] if known.get(x) else [self._best_threshold(x)] for x in columns}
        )

    def thresholds(self) -> dict[str, list[float]]:
        """Return the rule's thresholds by column, in the table's unit, if they can be converted."""
        rule, sampling = self.settings.rule, self._measuring.sampling
        if not isinstance(rule, Threshold | Thresholds):
            return {}
        stored = rule.values if isinstance(rule, Thresholds) else ((rule.value,),)
        units = Units(rule.unit, rule.time_unit)
        try:
            return {
                column: [sampling.convert(x, column, units, self._units(column)) for x in values]
                for column, values in zip(rule.columns, stored, strict=True)
            }
        except TopoTraceError:
            return {column: [] for column in rule.columns}

    def _best_threshold(self, column: str) -> float:
        if not len(values := self.values(column)):
            raise TopoTraceError(f"No object has a value for {column}.")
        return float(f"{best_threshold(values):.4g}")

    def _own_names(self) -> tuple[str, ...]:
        """Return the names of the classes, without those that came with several thresholds."""
        rule = self.settings.rule
        given = rule.classes if isinstance(rule, Thresholds) else ()
        return tuple(name for name in self.settings.names if name not in given)

    def _with_names(self, names: tuple[str, ...]) -> ClassSettings:
        """Return the settings with other classes. The colours stay if the first classes do."""
        settings = self.settings
        are_kept = names[: len(settings.names)] == settings.names
        return settings.replace(names=names, colours=settings.colours if are_kept else ())

    def set_formulas(self, text: str) -> None:
        """Take the formulas that were typed, with semicolons between them."""
        settings, formulas = self.settings, _parts(text)
        old = [Formula(each).name for each in settings.formulas]
        names = check_formulas(formulas, [name for name in self._columns() if name not in old])
        readers = filter(None, [settings.rule, *settings.filters])
        if lost := {x for each in readers for x in each.columns} & set(old) - set(names):
            raise TopoTraceError(f"The rule or a filter still uses {min(lost)}. Clear that first.")
        self._set(settings.replace(formulas=formulas))

    def filter_texts(self) -> list[str]:
        """Return the filters as they are typed, in the table's unit where that is possible."""
        texts = []
        for each in self.settings.filters:
            value, units = each.value, Units(each.unit, each.time_unit)
            with suppress(TopoTraceError):  # `MeasureTool.filter_fault` says why
                sampling = self._measuring.sampling
                value = sampling.convert(value, each.column, units, self._units(each.column))
            is_flag = (each.comparison, value) == (">", 0)
            texts.append(each.column if is_flag else f"{each.column} {each.comparison} {value:g}")
        return texts

    def set_filters(self, text: str) -> None:
        """Take the filters that were typed, with semicolons between them."""
        filters = dict(zip(self.filter_texts(), self.settings.filters, strict=True))
        for part in _parts(text):
            if part not in filters:
                new = Filter.from_text(part)
                require_column(new.column, self._columns(), "The filter")
                filters[part] = with_units(new, self._units(new.column))
        self._set(self.settings.replace(filters=[filters[part] for part in _parts(text)]))

    def _columns(self) -> list[str]:
        """List the columns that the image in use can give, with those of the formulas."""
        view = self.session.require_view()
        job = self._measuring.job(view)
        formulas = [Formula(each).name for each in self.settings.formulas]
        columns, nuclei = (
            possible_columns(as_measured(view.source, job), job),
            nesting_of(job).nuclei,
        )
        if nuclei and self.session.workspace.group not in nuclei:
            columns = [name for name in columns if not name.startswith((CYTOPLASM, NUCLEUS))]
        return columns + formulas

    def set_nuclei(self, name: str | None) -> None:
        """Say which group is the nuclei of the one in use or, with None, leave that to the job."""
        self._set(self.settings.replace(nuclei=name))

    def _units(self, column: str) -> Units:
        row = next(iter(self._measuring.rows().values()), None)
        return Units.in_row(row, column) if row else self._measuring.sampling.units_of([column])

    def learn(self) -> None:
        self.require_examples()
        rows = self._measuring.rows()
        rule = learn_rule(list(rows.values()), [region.category for region in rows])
        self._set(self.settings.replace(rule=rule))
        self.session.said.emit("Learnt. Correct any that are wrong by key, and learn again.")

    def forget_rule(self) -> None:
        settings = self.settings
        names = settings.names or (settings.rule.classes if settings.rule else ())
        self._set(settings.replace(names=names, rule=None))

    def _set(self, settings: ClassSettings) -> None:
        self.session.workspace.set_settings("classes", settings)


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(";") if part.strip()]
