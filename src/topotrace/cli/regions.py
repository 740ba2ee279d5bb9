"""The options that confine a job to regions."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from topotrace.errors import TopoTraceError
from topotrace.parameters import Recipe

if TYPE_CHECKING:
    from topotrace.jobs.groups import Group, Groups

Within = Annotated[
    Path | None,
    typer.Option(
        help="Search only in regions: a folder with a file of outlines or a mask for each image, "
        "one file for all, or the word threshold."
    ),
]
Without = Annotated[Path | None, typer.Option(help="Leave out regions, given as for --within.")]

_NAMES = {"within": "regions", "without": "excluded"}  # of the groups that the options add


def with_regions(
    groups: "Groups", within: Path | None, without: Path | None
) -> "dict[str | None, Group]":
    """Confine each outlined group. Regions that the job has already get this source instead."""
    from topotrace.jobs.groups import Group

    job = dict(groups)
    for side, place in (("within", within), ("without", without)):
        if place is None:
            continue
        if place.exists():
            source = {"region_source": "drawn", "region_files": str(place.resolve())}
        elif str(place) == "threshold":
            source = {"region_source": "threshold"}
        else:
            raise TopoTraceError(f"--{side} names {place}, which does not exist.")
        first = next(iter(job.values())).recipe
        name = getattr(first.region, side) or _NAMES[side]
        if name in job and not job[name].holds_regions:
            raise TopoTraceError(f"The recipe has a group of objects called {name} already.")
        for other, group in job.items():
            if not (group.holds_regions or group.recipe.expand.enabled):
                job[other] = replace(group, recipe=group.recipe.with_options(**{side: name}))
        recipe = job[name].recipe if name in job else Recipe(image=first.image)
        job[name] = Group(recipe.with_options(**source))
    return job
