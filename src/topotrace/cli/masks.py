"""The option that takes a batch's objects from another tool's label images."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from topotrace.errors import TopoTraceError
from topotrace.parameters import ChoiceSettings, ProposeSettings, RefineSettings, refuse_options

if TYPE_CHECKING:
    from topotrace.jobs.groups import Groups

Masks = Annotated[
    Path | None,
    typer.Option(help="A folder of another tool's label images, to use instead of outlining."),
]
_OF_REPAIRS = ("components", "holes", "exact")


def with_masks_option(groups: "Groups", masks: Path | None, given: Mapping[str, Any]) -> "Groups":
    """Return the job for `--masks`, and refuse the options that would have no effect."""
    from topotrace.jobs.masks import uses_masks, with_masks

    if masks is None:
        refuse_options(given, ["repair_masks"], "without --masks")
        if uses_masks(groups):
            raise TopoTraceError("The recipe takes its objects from label images. Give --masks.")
        return groups
    steps = ProposeSettings, ChoiceSettings, RefineSettings
    outlining = [name for step in steps for name in step.model_fields if name not in _OF_REPAIRS]
    refuse_options(given, ["model", *outlining], "with --masks, whose objects are not outlined")
    if not any(group.recipe.masks.repair_masks for group in groups.values()):
        refuse_options(given, _OF_REPAIRS, "on masks without --repair-masks")
    return with_masks(groups)
