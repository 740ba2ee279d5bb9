"""Gathering everything that a project holds from a session, and putting it back."""

from collections.abc import Callable
from dataclasses import replace

from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.layer_source import STAND_IN
from topotrace.gui.projects import records
from topotrace.gui.session.session import Session
from topotrace.gui.tools.training import TrainTool
from topotrace.workspace.project import ImageRecord, Project
from topotrace.workspace.workspace import Group


def views_to_save(session: Session, also: ImageView | None = None) -> list[ImageView]:
    """Return the images with work on them, and those that the Train dock lists even if closed."""
    views = [view for view in session.images.views if view.has_work or view is also]
    return list(dict.fromkeys([*views, *session.tool(TrainTool).listed_views]))


def snapshot(
    session: Session, views: list[ImageView], most_bytes: float, checked: records.CheckedOrigins
) -> Callable[[], Project]:
    """Take the session as it is now. The function that is returned completes it in a worker."""
    images = [records.snapshot(view, most_bytes, checked) for view in views]
    workspace, training = session.workspace, session.tool(TrainTool).state(views)
    project = Project((), workspace.groups, workspace.group, training, session.batch.model_copy())
    return lambda: replace(project, images=tuple(complete() for complete in images))


def restore(session: Session, project: Project, name: str) -> list[ImageView]:
    """Open a project's images, or stand-ins for them, and put all its work and settings back."""
    workspace = session.workspace
    groups = {
        group: replace(saved, model=saved.model or workspace.groups.get(group, saved).model)
        for group, saved in project.groups.items()
    }
    untouched = {None: Group()}
    workspace.replace_groups(
        groups if workspace.groups == untouched else {**workspace.groups, **groups}
    )
    workspace.use_group(project.group)
    had_work = [view for view in session.images.views if view.has_work]
    views = [_open_image(session, record) for record in project.images]
    workspace.use_group(project.group)  # opening an image chooses one that suits it
    session.tool(TrainTool).restore(project.training, views)
    session.batch = session.batch.model_copy(update=project.batch.model_dump(exclude_none=True))
    missing = [view for view in views if view.source.is_stand_in]
    if missing:
        session.images.use(missing[0])
    reasons = [view.image.metadata[STAND_IN].reason for view in missing]
    if any(view in had_work for view in views):
        reasons.append("Undo brings back the outlines that were there.")
    session.said.emit(" ".join([f"Opened {name}.", *reasons]))
    return views


def _open_image(session: Session, record: ImageRecord) -> ImageView:
    images = session.images
    view = next((view for view in images.views if records.is_of(record, view)), None)
    if view is None:
        for other in list(images.views):
            stand_in = other.image.metadata.get(STAND_IN)
            if stand_in and stand_in.record.identity == record.identity:
                images.close(other)
        view = images.add(records.make_layers(record, records.read_pixels(record)))
    images.use(view)
    session.runners.stop_jobs_on(view)
    records.restore(view, record)
    return view
