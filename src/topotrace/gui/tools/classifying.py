"""Classes, given by hand, by a threshold, or by what is learnt from those given by hand."""

from collections import Counter

import numpy as np

from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.metrics.classes import best_threshold, learn_rule, threshold_in, with_units
from topotrace.metrics.units import Units
from topotrace.parameters import ClassSettings, Threshold
from topotrace.workspace.edits import with_class

MAX_CLASSES = 9  # each has a digit for its key
_FIRST_CLASSES = ("positive", "negative")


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
        if value is None:
            if not len(values := self.values(column)):
                raise TopoTraceError(f"No object has a value for {column}.")
            value = float(f"{best_threshold(values):.4g}")
        names = tuple(dict.fromkeys([*self.settings.names, *_FIRST_CLASSES]))
        rule = Threshold(column=column, value=value, above=names[0], below=names[1])
        rule = with_units(rule, self._units(column))
        kept = names[: max(len(self.settings.names), 2)]
        self._set(self.settings.replace(names=kept, rule=rule))

    def threshold(self) -> float | None:
        """Return the threshold in the table's unit, if there is one that can be converted."""
        rule = self.settings.rule
        if not isinstance(rule, Threshold):
            return None
        return threshold_in(rule, self._units(rule.column), self._measuring.sampling)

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
