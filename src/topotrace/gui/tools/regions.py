"""Regions, such as a tumour, and the choice of where a group's objects are sought."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

from topotrace.batch.region_files import read_region_file
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.curves.search_area import SearchArea, centroids
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.session.session import Session
from topotrace.jobs.groups import Group, view_for
from topotrace.jobs.regions import by_group, search_area
from topotrace.jobs.thresholding import threshold_regions
from topotrace.words import UNNAMED_GROUP, counted
from topotrace.workspace.objects import GroupName

Side = Literal["within", "without"]

_MIN_HELD = 10  # candidates; a drawn outline that holds so many is a region, and not an object


class RegionTool:
    """A region is an object of a group of regions, so it is drawn, edited and saved as any is."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.runner = session.runners.add()
        self._workspace = session.workspace
        self._taken_for_regions: set[GroupName] = set()  # so that Undo settles the matter
        self._thresholded_by: dict[GroupName, object] = {}
        self._workspace.settings_changed.connect(self._on_settings)

    @property
    def is_in_regions(self) -> bool:
        """Whether the group in use holds regions."""
        return self._holds_regions(self._workspace.group)

    @property
    def searched(self) -> GroupName:
        """The group of objects in use or, in a group of regions, the one that they confine."""
        workspace = self._workspace
        if not self.is_in_regions:
            return workspace.group
        groups = {name: workspace.settings_of(name) for name in workspace.group_names}
        recipes = {name: x.recipe for name, x in groups.items() if not x.holds_regions}
        confined = (n for n, x in recipes.items() if workspace.group in x.region.confined_by)
        outlined = (name for name, recipe in recipes.items() if not recipe.expand.enabled)
        return next(chain(confined, outlined), self._free_name(UNNAMED_GROUP))

    def confined_by(self, side: Side) -> str | None:
        """Return the regions that the searched group is confined to, or kept out of."""
        name: str | None = getattr(self._workspace.settings_of(self.searched).recipe.region, side)
        return name

    def offered(self) -> list[str]:
        """List the groups of regions, and the other groups that were only drawn or imported."""
        workspace, searched = self._workspace, self.searched
        names = [name for name in workspace.group_names if name and name != searched]
        return [name for name in names if self._holds_regions(name) or self._is_drawn(name)]

    def toggle(self, side: Side, name: str) -> None:
        """Search inside or outside a group's regions or, if that is so already, cease to."""
        with self._workspace.one_step():
            if self.confined_by(side) == name:
                self._change(self.searched, **{side: None})
            else:
                self._confine(self.searched, side, name)

    def search_everywhere(self) -> None:
        self._change(self.searched, within=None, without=None)

    def begin_drawing(self) -> None:
        """Use a group of drawn regions that confines the searched group."""
        with self._workspace.one_step():
            self._workspace.use_group(self._regions_for("drawn", "regions"))

    def import_file(self, path: Path) -> None:
        """Take the outlines of a file as regions that confine the searched group."""
        view = self.session.require_view()
        name = self._present("drawn") or self._free_name("regions")

        def done(regions: list[Region]) -> None:
            with self._workspace.one_step():
                group = self._regions_for("drawn", name)
                view.document.commit(view.document.work.accept(regions, group))
            self._say_ready(view, group)

        self.runner.start(lambda: read_region_file(path, name, view.source, True), done, image=view)

    def threshold(self) -> None:
        """Find regions by a threshold, and show their settings."""
        with self._workspace.one_step():
            name = self._regions_for("threshold", "tissue")
            self._workspace.use_group(name)
        self._threshold(name)

    def is_ready(self, retry: Callable[[], None]) -> bool:
        """Prepare to search: leave a group of regions, and threshold any that this image lacks.

        If that takes a while, return False and call `retry` afterwards.
        """
        workspace, view = self._workspace, self.session.require_view()
        if self.is_in_regions:
            with workspace.one_step():
                regions, searched = workspace.group, self.searched
                if regions and searched not in workspace.group_names:
                    self._confine(searched, "within", regions)
                workspace.use_group(searched)
        self._show_regions(view)
        for name in workspace.recipe.region.confined_by:
            source = workspace.settings_of(name).recipe.region.region_source
            if name in view.document.work.groups:
                continue
            if source == "threshold":
                self._threshold(name, retry)
                return False
            if name == workspace.recipe.region.within:
                raise TopoTraceError(
                    f"This image has no region. Draw one under In {name}, or press New job."
                )
        return True

    def area(self, view: ImageView, plane: Plane) -> SearchArea | None:
        """Return where the group in use is sought."""
        group = self._workspace.settings_of(self._workspace.group)
        if not group.recipe.region.confined_by:
            return None
        return search_area(group, by_group(view.document.work.accepted), plane)

    def adopt_drawn(self, view: ImageView, plane: Plane, candidates: Sequence[Region]) -> bool:
        """Take the group in use for regions if each of its drawn outlines holds many candidates."""
        workspace, name = self._workspace, self._workspace.group
        drawn = view.document.work.accepted_in(name, plane)
        if not (name and drawn and all(each.by_hand for each in drawn)):
            return False
        if name in self._taken_for_regions or workspace.model:
            return False
        if workspace.recipe.region.confined_by:
            return False
        middles = centroids([each] for each in candidates)
        if any(SearchArea([each]).holds(middles).sum() < _MIN_HELD for each in drawn):
            return False
        self._taken_for_regions.add(name)
        with workspace.one_step():
            settings = workspace.settings_of(name)
            self._change(name, region_source="drawn")
            searched = self.searched
            if searched not in workspace.group_names:
                workspace.set_groups({searched: settings})
            self._confine(searched, "within", name)
            workspace.use_group(searched)
        self._show_regions(view)
        return True

    def _show_regions(self, view: ImageView) -> None:
        """Add the regions' layers now. A new layer brings its group into use, ending a search."""
        in_use = self._workspace.group
        for name in filter(self._holds_regions, view.document.work.groups):
            view.groups[name].open()
        self._workspace.use_group(in_use)

    def _threshold(self, name: str, then: Callable[[], None] | None = None) -> None:
        """Replace a group's regions on the image in use, but for those drawn or corrected."""
        view, group = self.session.require_view(), self._workspace.settings_of(name)
        self._thresholded_by[name] = group.recipe.region, group.recipe.image

        def work() -> list[Region]:
            channels = view_for(view.source, {name: group}, name)
            return threshold_regions(channels, group.recipe.region, view.source.planes())

        def done(regions: list[Region]) -> None:
            before = view.document.work
            old = [each for each in before.accepted_in(name) if not each.by_hand]
            rest = before.without(old)
            new = rest.undecided(regions, name)
            view.document.commit(rest.accept(new, name), gesture=(name, "threshold"))
            if then and view is self.session.view and name in view.document.work.groups:
                self.session.attempt(then)
            else:
                self._say_ready(view, name)

        self.runner.start(work, done, image=view)

    def _on_settings(self, step: str) -> None:
        name, recipe = self._workspace.group, self._workspace.recipe
        if name and self.session.view and recipe.region.region_source == "threshold":
            now = recipe.region, recipe.image
            if self._thresholded_by.setdefault(name, now) != now:
                self._threshold(name)

    def _say_ready(self, view: ImageView, name: str) -> None:
        number = len({each.label for each in view.document.work.accepted_in(name)})
        advice = "Press Propose." if number else "Change its settings, or draw one."
        self.session.said.emit(f"The group {name} has {counted(number, 'region')}. {advice}")

    def _regions_for(self, source: str, usual_name: str) -> str:
        """Return the searched group's regions of a kind, after making them if need be."""
        if name := self._present(source):
            return name
        workspace, searched = self._workspace, self.searched
        unused = (x for x in workspace.groups if x and self._source_of(x) == source)
        name = next(unused, None) or self._free_name(usual_name)
        if name not in workspace.groups:
            image = workspace.settings_of(searched).recipe.image
            workspace.set_groups({name: Group(Group().recipe.model_copy(update={"image": image}))})
            self._change(name, region_source=source)
        self._confine(searched, "within", name)
        return name

    def _present(self, source: str) -> str | None:
        names = self._workspace.settings_of(self.searched).recipe.region.confined_by
        if self._workspace.group in names:
            names = sorted(names, key=lambda name: name != self._workspace.group)
        return next((name for name in names if self._source_of(name) == source), None)

    def _confine(self, searched: GroupName, side: Side, name: str) -> None:
        if not self._holds_regions(name):
            self._change(name, region_source="drawn")
        settings = self._workspace.settings_of(searched).recipe.region
        lifted = {x: None for x in ("within", "without") if getattr(settings, x) == name}
        self._change(searched, **lifted | {side: name})

    def _change(self, name: GroupName, **options: Any) -> None:
        group = self._workspace.settings_of(name)
        recipe = group.recipe.with_options_for(["region"], options)
        self._workspace.set_groups({name: replace(group, recipe=recipe)})

    def _source_of(self, name: GroupName) -> str | None:
        return self._workspace.settings_of(name).recipe.region.region_source

    def _holds_regions(self, name: GroupName) -> bool:
        return self._source_of(name) is not None

    def _is_drawn(self, name: str) -> bool:
        group, view = self._workspace.settings_of(name), self.session.view
        regions = view.document.work.accepted_in(name) if view else []
        is_found = group.recipe.expand.enabled or group.model is not None
        return bool(regions) and not is_found and all(x.by_hand or x.score is None for x in regions)

    def _free_name(self, usual: str) -> str:
        names = chain([usual], (f"{usual} {number}" for number in count(2)))
        return next(name for name in names if name not in self._workspace.group_names)
