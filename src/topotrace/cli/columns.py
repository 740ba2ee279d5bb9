"""Adding the command's formulas and filters to a job."""

from collections.abc import Iterable

from topotrace.jobs.analysis import nesting_of, with_classes
from topotrace.jobs.groups import Group, Groups
from topotrace.metrics.formulas import Formula
from topotrace.metrics.intensities import CYTOPLASM, NUCLEUS


def with_formulas(groups: Groups, texts: Iterable[str]) -> dict[str | None, Group]:
    """Add formulas to all groups. One that needs a nucleus goes only to those that have nuclei."""
    changed, for_cells = dict(groups), set()
    cells = list(nesting_of(groups).nuclei) or list(groups)[-1:]
    for text in texts:
        formula = Formula(text)
        if any(x.startswith((CYTOPLASM, NUCLEUS)) or x in for_cells for x in formula.columns):
            for_cells.add(formula.name)
        for name in cells if formula.name in for_cells else groups:
            classes = changed[name].recipe.classes
            more = classes.replace(formulas=[*classes.formulas, text])
            changed[name] = with_classes(changed[name], more)
    return changed


def with_filters(groups: Groups, texts: Iterable[str]) -> dict[str | None, Group]:
    """Add filters to the job's cells or, if it has none, to its first group of objects."""
    first = min(groups, key=lambda name: groups[name].holds_regions)
    name = next(iter(nesting_of(groups).cells), first)
    classes = groups[name].recipe.classes
    more = classes.replace(filters=[*classes.filters, *texts])
    return {**groups, name: with_classes(groups[name], more)}
