"""Accept the outlines in another program's file."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.session.session import Session
from topotrace.io.files import reading
from topotrace.io.recipes import unpack_job
from topotrace.io.regions import read_found
from topotrace.jobs.analysis import with_classes
from topotrace.jobs.groups import Groups
from topotrace.words import counted_objects
from topotrace.workspace.objects import GroupName, objects_from
from topotrace.workspace.work import Work


class _Imported(NamedTuple):
    regions: list[Region]
    work: Work  # with the regions added
    skipped: int
    job: Groups  # the one that the file records, if any


class ImportTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.runner = session.runners.add()

    def require_plane(self) -> tuple[ImageView, Plane]:
        if self.runner.busy:
            raise TopoTraceError("A file is being imported.")
        return self.session.require_plane()

    def import_regions(self, path: Path) -> None:
        """Outlines that name no plane go on the one in view, and no group to the one in use."""
        view, plane = self.require_plane()
        document = view.document
        before, group = document.work, document.group

        def accept(work: Work, regions: list[Region]) -> Work:
            has_groups = any(region.group for region in regions)
            return work.accept(regions, None if has_groups else group)

        def read() -> _Imported:
            found = read_found(path)
            with reading(path):
                regions = found.regions_on(view.source, plane)
            # Another program may have changed an outline and kept its doubt.
            regions = [region.with_attributes(doubt=None) for region in regions]
            job: Groups = {}
            with suppress(TopoTraceError, ValueError, TypeError, AttributeError, KeyError):
                job = unpack_job(found.provenance)  # the outlines are good without it
            return _Imported(regions, accept(before, regions), found.skipped, job)

        def done(imported: _Imported) -> None:
            now = document.work
            with self.session.workspace.one_step():
                rules = self._take_rules(imported, group)
                document.commit(imported.work if now is before else accept(now, imported.regions))
            count = len(document.work.objects) - len(now.objects)
            total = len(objects_from(imported.regions))
            skipped = f" Skipped {imported.skipped} without an area." if imported.skipped else ""
            lost = f" {total - count} had no room beside others." if count < total else ""
            named = None if any(region.group for region in imported.regions) else group
            said = f"{counted_objects(count, named)} imported. Any overlaps are clipped."
            self.session.said.emit(said + lost + skipped + rules)

        self.runner.start(read, done, image=view)

    def _take_rules(self, imported: _Imported, in_use: GroupName) -> str:
        """Give a group that has no rule the one that classed the file. Return what to say of it."""
        workspace = self.session.workspace
        notes: dict[str, None] = {}
        has_groups = any(region.group for region in imported.regions)
        for name in dict.fromkeys(x.group for x in imported.regions if x.ruled_category):
            target = name if has_groups else in_use
            group, recorded = workspace.settings_of(target), imported.job.get(name)
            if (own := group.recipe.classes).rule or own.filters:
                continue
            classes = recorded.recipe.classes if recorded else own
            if (classes.rule or classes.filters) and set(own.formulas) <= set(classes.formulas):
                names = tuple(dict.fromkeys([*classes.names, *group.recipe.classes.names]))
                workspace.set_groups({target: with_classes(group, classes.replace(names=names))})
                notes[" The file's rule for classes is now in use."] = None
            else:
                notes[" A rule gave the file's classes: load its recipe to have them."] = None
        return "".join(notes)
