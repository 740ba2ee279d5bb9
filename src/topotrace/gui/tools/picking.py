"""Click to outline: a preview under the mouse, a click that takes it, and clicks that correct."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import shapely

from topotrace.curves.region import Region, on_plane
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.read_window import ReadWindow
from topotrace.gui.canvas.sides import sides_of
from topotrace.gui.session.jobs import GestureQueue
from topotrace.gui.session.session import Session
from topotrace.gui.tools.encoding import EncoderTool
from topotrace.gui.tools.pools import Pools
from topotrace.gui.tools.stacking import StackTool
from topotrace.interactive.picking.picker import Picker
from topotrace.pretrained.sam import Embedding
from topotrace.workspace import edits
from topotrace.workspace.work import Work
from topotrace.workspace.workspace import Group

Click = tuple[float, float, bool]

_SAME_OBJECT = 0.2  # a click's outline that shares this much of the smaller one is a missed part


@dataclass(frozen=True)
class _Request:
    """What a gesture acts on, as it was when the gesture's turn came."""

    view: ImageView
    window: ReadWindow
    settings: Group
    work: Work
    embedding: Embedding | None
    held: Region | None  # the one accepted region that is selected


@dataclass(frozen=True)
class _Answer:
    region: Region
    clicks: list[Click]
    replaces: Region | None = None


class PickTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.queue = GestureQueue(session.runners.add(edits=True, brief=True))
        self._hovering = session.runners.add(quiet=True)
        self._pools = session.tool(Pools)
        self._using = threading.Lock()  # a picker serves one thread at a time
        self._picker: tuple[object, Picker] | None = None
        self._taken: tuple[object, tuple[Region, ...]] = (None, ())
        self._clicks: WeakKeyDictionary[Region, list[Click]] = WeakKeyDictionary()
        session.images.closing.connect(self._forget)

    @property
    def held(self) -> Region | None:
        """The object that further clicks correct."""
        view, plane = self.session.require_plane()
        selection = on_plane(view.document.selection, plane)
        if len(selection) == 1 and view.document.work.is_accepted(selection[0]):
            return selection[0]
        return None

    def hover(self, point: np.ndarray, corrects: bool = False) -> None:
        """Show the outline that a click would give."""
        if self.queue.runner.busy:
            return
        request = self._request()

        def work() -> list[Region]:
            with suppress(TopoTraceError):  # a click would say why there is none
                return [self._answer(request, point, corrects).region]
            return []

        def show(regions: list[Region]) -> None:
            request.view.guides.show("hover", sides_of(regions), request.window.plane)

        self._hovering.start(work, show, image=request.view)

    def leave(self) -> None:
        """Take the preview away."""
        self._hovering.stop()
        for view in self.session.images.views:
            view.guides.hide("hover")

    def click(self, point: np.ndarray, corrects: bool = False) -> None:
        """Outline the object at a point, or make the held object obey a click there.

        A click outside the held object adds to it if it `corrects`, or if the two look like one.
        """
        request = self._request()
        self._start(request, lambda: self._answer(request, point, corrects))

    def box(self, corners: np.ndarray) -> None:
        """Outline the object in a box. That is always a new one."""
        request = self._request()
        local = request.window.local_points(corners)
        box = (*local.min(axis=0), *local.max(axis=0))

        def work() -> _Answer:
            with self._using:
                region = self._picker_for(request).outline([], box, taken=self._others(request))
            return _Answer(request.window.placed(region), [])

        self._start(request, work)

    def _request(self) -> _Request:
        view, plane = self.session.require_plane()
        workspace = self.session.workspace
        settings = workspace.settings_of(workspace.group)
        window = view.window_in_sight(plane)
        embedding = self.session.tool(EncoderTool).embedding(view, window)
        return _Request(view, window, settings, view.document.work, embedding, self.held)

    def _answer(self, request: _Request, point: np.ndarray, corrects: bool) -> _Answer:
        window, held = request.window, request.held
        inside_held = held is not None and held.polygon.covers(shapely.Point(point))
        click = (float(point[0]), float(point[1]), not inside_held)
        with self._using:
            picker, others = self._picker_for(request), self._others(request, but=held)
            if not (held and (inside_held or corrects)):
                alone = window.placed(picker.outline(_local([click], window), taken=others))
                if held is None or not _look_like_one(alone, held):
                    return _Answer(alone, [click])
            clicks = [*self._clicks.get(held, []), click]
            corrected = picker.correct(window.local(held), _local(clicks, window), taken=others)
        return _Answer(window.placed(corrected), clicks, held)

    def _picker_for(self, request: _Request) -> Picker:
        recipe, model = request.window.local_recipe(request.settings.recipe), request.settings.model
        image = request.view.read(request.window)
        pool = self._pools.pool(image, recipe.propose, model)
        key, pretrained = (pool, recipe.choose, request.embedding), request.embedding or False
        if self._picker is None or self._picker[0] != key:
            picker = Picker(image, model=model, pretrained=pretrained, recipe=recipe, pool=pool)
            self._picker = key, picker
        return self._picker[1]

    def _others(self, request: _Request, but: Region | None = None) -> tuple[Region, ...]:
        """Return the accepted regions, as the same tuple for as long as they are the same."""
        group, window = request.view.document.group, request.window
        if self._taken[0] != (key := (request.work, group, window, but)):
            regions = [r for r in request.work.accepted_in(group, window.plane) if r is not but]
            self._taken = key, tuple(window.within(regions))
        return self._taken[1]

    def _start(self, request: _Request, work: Callable[[], _Answer]) -> None:
        self._hovering.stop()
        group = request.view.document.group

        def commit(answer: _Answer) -> None:
            document = request.view.document
            if answer.replaces is None:
                work = document.work.accept([answer.region.with_attributes(by_hand=True)], group)
                new = [each for i, each in work.objects.items() if i not in document.work.objects]
                if not new:
                    raise TopoTraceError("There is no room for an object there.")
                edited = edits.Edited(work, list(new[0].regions))
                edited = self.session.tool(StackTool).adopted(request.view, edited)
            elif document.work.is_accepted(answer.replaces):
                edited = edits.reshape(document.work, answer.replaces, answer.region, group)
            else:
                raise TopoTraceError("The click was dropped, since its object changed meanwhile.")
            document.commit(edited.work)
            document.select(edited.regions)
            self._clicks[edited.regions[0]] = answer.clicks
            label = edited.regions[0].label
            is_joined = answer.replaces is None and label in request.work.objects
            self.session.said.emit(
                f"Joined to object {label}. Click on a missed part to add it, or Ctrl-click "
                "inside to cut away."
                if is_joined
                else f"Object {label}. Click on a missed part to add it, inside to cut away, "
                "or on the next object."
            )

        self.queue.runner.start(
            work,
            lambda answer: self.session.attempt(lambda: commit(answer)),
            on_stop=self.queue.clear,
            clean_up=self.leave,
            image=request.view,
        )

    def _forget(self, _: ImageView) -> None:
        self._picker, self._taken = None, (None, ())


def _local(clicks: list[Click], window: ReadWindow) -> list[Click]:
    rows, columns = window.local_points(np.array([click[:2] for click in clicks])).T.tolist()
    return list(zip(rows, columns, (inside for *_, inside in clicks), strict=True))


def _look_like_one(region: Region, other: Region) -> bool:
    shared = region.polygon.intersection(other.polygon).area
    return shared > _SAME_OBJECT * min(region.area, other.area)
