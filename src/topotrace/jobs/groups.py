"""A job: how the objects of each group, such as nuclei and cells, are found and classed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from topotrace.errors import TopoTraceError
from topotrace.imaging.channels import ChannelView
from topotrace.imaging.source import ImageSource
from topotrace.metrics.classes import describe_rule
from topotrace.metrics.columns import unit_symbol
from topotrace.models.model import Model
from topotrace.parameters import ExportSettings, Link, Recipe
from topotrace.words import group_title


@dataclass(frozen=True)
class Group:
    """How the objects of one group, such as nuclei, are found. It holds for all images.

    A job is a dictionary of groups by name, in which None names the unnamed group.

    Parameters
    ----------
    recipe : Recipe, optional
        Its channels, how it is outlined or expanded, and its classes.
    model : Model, optional
        What `train` learnt of its objects.

    Examples
    --------
    >>> import topotrace as tt
    >>> job = {"nuclei": tt.Group(tt.Recipe(image={"channels": "DAPI"}))}
    >>> job["nuclei"].recipe.image.channels
    ('DAPI',)
    """

    recipe: Recipe = field(default_factory=Recipe)
    model: Model | None = None

    @property
    def is_outlined(self) -> bool:
        """Whether its objects are searched for, and not grown, drawn or taken from masks."""
        return not (
            self.recipe.expand.enabled or self.holds_regions or self.recipe.masks.from_masks
        )

    @property
    def model_in_use(self) -> Model | None:
        """Its model, unless it is grown by a distance, which ignores the image."""
        return None if self.recipe.expand.is_by_distance else self.model

    @property
    def holds_regions(self) -> bool:
        """Whether its outlines are regions, such as a tumour, in which objects are counted."""
        return self.recipe.region.region_source is not None

    @property
    def learnt_channels(self) -> tuple[str, ...]:
        """The names of the channels that its model outlines on, if it has one that knows them."""
        return self.model_in_use.channel_names if self.model_in_use else ()


Groups = Mapping[str | None, Group]


def in_order(groups: Groups) -> dict[str | None, Group]:
    """Put each group after the one that it is grown round, and the regions last.

    The first is thus outlined.
    """
    if not groups:
        raise TopoTraceError("The job has no groups.")
    ordered: dict[str | None, Group] = {}
    names = sorted(groups, key=lambda name: groups[name].holds_regions)
    while waiting := [name for name in names if name not in ordered]:
        for name in waiting:
            expand = groups[name].recipe.expand
            if not expand.enabled or expand.around in ordered:
                ordered[name] = groups[name]
                break
        else:
            raise TopoTraceError(
                f"The group {group_title(name)} is grown round {group_title(expand.around)}, "
                f"which the job never outlines. It has: {'. '.join(describe_job(groups))}."
            )
    return ordered


def channel_names_of(groups: Groups) -> tuple[str, ...]:
    """Return the names that a job gives the channels. The first group with any decides."""
    return next(filter(None, (group.recipe.image.channel_names for group in groups.values())), ())


def view_for(source: ImageSource, groups: Groups, name: str | None) -> ChannelView:
    """Return the channels that a group is found on, or raise if the image lacks one."""
    group = groups[name]
    chosen = group.recipe.image.channels
    return ChannelView(source, channel_names_of(groups), chosen, group.learnt_channels)


def pixel_size_of(groups: Groups) -> tuple[float, str] | None:
    """Return the size and unit that a job gives the pixels. The first group with one decides."""
    images = (group.recipe.image for group in groups.values())
    return next(((each.pixel_size, each.pixel_unit) for each in images if each.pixel_size), None)


def z_step_of(groups: Groups) -> tuple[float, str] | None:
    """Return the distance between slices that a job gives, and its unit."""
    images = (group.recipe.image for group in groups.values())
    return next(((x.z_step, x.z_unit or x.pixel_unit) for x in images if x.z_step), None)


def frame_interval_of(groups: Groups) -> tuple[float, str] | None:
    """Return the time between frames that a job gives, and its unit."""
    images = (group.recipe.image for group in groups.values())
    return next(((x.frame_interval, x.time_unit) for x in images if x.frame_interval), None)


def given_white_of(groups: Groups) -> float | None:
    """Return the value of white that a job gives. The first group with one decides."""
    return next(filter(None, (group.recipe.image.white for group in groups.values())), None)


def pattern_of(groups: Groups) -> str | None:
    """Return how a job's files are named. The first group that says decides."""
    return next(filter(None, (group.recipe.experiment.pattern for group in groups.values())), None)


def link_of(groups: Groups) -> Link:
    """Return how a job links the planes of a stack. The first group that says decides."""
    links = [group.recipe.stack.link for group in groups.values()]
    return next((link for link in links if link != "auto"), "auto")


def with_export(groups: Groups, export: ExportSettings) -> dict[str | None, Group]:
    """Return the job with one choice of files for all its groups, which are written together."""
    return {
        name: replace(group, recipe=group.recipe.model_copy(update={"export": export}))
        for name, group in groups.items()
    }


def describe_job(groups: Groups) -> list[str]:
    """Say in a sentence for each group how its objects are found and classed.

    A pixel size, a z step, a frame interval, a white and a way of linking each add a sentence.
    """
    sentences = []
    for name, group in groups.items():
        clauses = [_how_found(group), *_where_sought(group.recipe), *_how_filtered(group)]
        clauses += _how_classed(group.recipe)
        if nuclei := group.recipe.classes.nuclei:
            clauses.append(f"its nuclei are the group {nuclei}")
        sentences.append(f"{group_title(name)}: {'; '.join(clauses)}")
    if size := pixel_size_of(groups):
        sentences.append(f"pixels: {size[0]:g} {unit_symbol(size[1])} wide, whatever a file says")
    for planes, step in (("slices", z_step_of(groups)), ("frames", frame_interval_of(groups))):
        if step:
            sentences.append(
                f"{planes}: {step[0]:g} {unit_symbol(step[1])} apart, whatever a file says"
            )
    if white := given_white_of(groups):
        sentences.append(f"stains: white is {white:g}, whatever a file says")
    if (link := link_of(groups)) == "apart":
        sentences.append("stacks: each plane has its own ids")
    elif link != "auto":
        sentences.append(f"stacks: linked as {link}, unless a file names its axes")
    return sentences


def _how_found(group: Group) -> str:
    expand, chosen = group.recipe.expand, group.recipe.image.channels
    channels = " and ".join(f"channel {name}" if name.isdecimal() else name for name in chosen)
    where = f" on {channels}" if channels else ""
    region = group.recipe.region
    if region.region_source == "threshold":
        level = "Otsu's threshold" if region.region_level is None else f"{region.region_level:g}"
        return f"regions, thresholded{where} at {level}"
    if region.region_source == "drawn":
        return f"drawn regions, read from {region.region_files or 'a file beside each image'}"
    if group.recipe.masks.from_masks:
        repaired = ", with their topology repaired" if group.recipe.masks.repair_masks else ""
        return f"taken from label images{repaired}"
    if not expand.enabled:
        unrefined = ", and not refined" if group.recipe.refine.skip_refine else ""
        how = "with a model" if group.model else "by the shipped network"
        if not (group.model or group.recipe.propose.uses_network):
            how = "from the pixels alone"
        return f"outlined{where} {how}{unrefined}"
    grown = f"grown round {group_title(expand.around)}"
    if expand.distance is not None:
        return f"{grown} by {expand.distance:g} {unit_symbol(expand.distance_unit or '')}".rstrip()
    if group.model:
        return f"{grown}{where} with a model"
    return f"{grown} as far as {channels or 'the image'} show{'' if len(chosen) > 1 else 's'}"


def _where_sought(recipe: Recipe) -> list[str]:
    sides = {"inside": recipe.region.within, "outside": recipe.region.without}
    return [f"only {side} {name}" for side, name in sides.items() if name is not None]


def _how_filtered(group: Group) -> list[str]:
    """Name the limits on the candidates by their titles in the dock."""
    choice = group.recipe.choose
    changed = choice.model_dump(exclude_defaults=True) if group.is_outlined else {}
    limits = [f"{type(choice).model_fields[name].title} = {changed[name]}" for name in changed]
    return [f"with the filter {', '.join(limits)}"] if limits else []


def _how_classed(recipe: Recipe) -> list[str]:
    classes = recipe.classes
    rules = filter(None, [*classes.filters, classes.rule])
    return [*(f"with the column {each}" for each in classes.formulas), *map(describe_rule, rules)]
