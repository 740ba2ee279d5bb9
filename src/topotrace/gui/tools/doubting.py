"""How doubtful each accepted outline and link is, and the walk from the worst to the best."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

from psygnal import Signal

from topotrace.curves.region import Region, by_plane
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.guides import DoubtBand
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.read_window import ReadWindow, is_large
from topotrace.gui.session.session import Session
from topotrace.gui.tools.pools import Pools
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.metrics.link_doubts import LinkDoubt, link_doubts
from topotrace.metrics.stacks import is_linked
from topotrace.segmentation.doubt import Doubt, Doubter
from topotrace.segmentation.quality import MIN_JUDGED_WIDTH
from topotrace.words import counted
from topotrace.workspace.work import Work
from topotrace.workspace.workspace import Group

_DEBOUNCE_MS = 250  # after the last edit, when new outlines are assessed
_BATCH_SIZE = 200  # regions, after which a newer request may take over
_LIKELY_WRONG = 0.5  # the doubt above which an outline should be looked at


class DoubtTool:
    """Doubts are worked out in the background, and belong to a region's geometry."""

    assessed = Signal()

    def __init__(self, session: Session) -> None:
        self.session = session
        self._review = session.tool(ReviewTool)
        self._pools = session.tool(Pools)
        self._runner = session.runners.add(quiet=True)
        self._walking = session.runners.add()
        self._due = session.runners.debounce(self._assess_plane, _DEBOUNCE_MS)
        self._doubts: WeakKeyDictionary[Region, Doubt] = WeakKeyDictionary()
        self._seen: WeakKeyDictionary[ImageView, set[int | None]] = WeakKeyDictionary()
        self._seen_links: WeakKeyDictionary[ImageView, set[object]] = WeakKeyDictionary()
        self._links: WeakKeyDictionary[Work, tuple[object, list[LinkDoubt]]] = WeakKeyDictionary()
        self._likely_wrong: list[Region] = []  # on the plane that was last assessed
        self._doubter: tuple[object, Doubter] | None = None
        self._using = threading.Lock()
        self._shown: object = None
        session.rested.connect(self._on_change)
        session.images.pixels_changed.connect(self._forget)

    def value(self, region: Region) -> float | None:
        """Return a region's doubt, or None if that is not known yet."""
        if region.by_hand:
            return 0.0
        known = self._doubts.get(region)
        return region.doubt if known is None or region.doubt is not None else known.value

    def has_unseen_doubts(self) -> bool:
        """Say whether an outline in view is likelier wrong than right, and was not visited."""
        view, plane = self.session.require_plane()
        document, seen = view.document, self._seen.get(view, ())
        return any(
            region.label not in seen
            and (region.group, region.lies_in) == (document.group, plane)
            and document.work.is_accepted(region)
            for region in self._likely_wrong
        )

    def require_accepted(self) -> list[Region]:
        view, plane = self.session.require_plane()
        if regions := view.document.work.accepted_in(view.document.group, plane):
            return regions
        raise TopoTraceError("Accept some outlines first.")

    def require_objects(self) -> list[Region]:
        """Return the plane's accepted regions. There may be none if other planes are linked."""
        view, plane = self.session.require_plane()
        work, group = view.document.work, view.document.group
        if plane.position and is_linked(work.accepted):
            return work.accepted_in(group, plane)
        return self.require_accepted()

    def next(self) -> None:
        """Select the most doubtful outline of the plane, or link of the stack, that is unseen."""
        view, regions = self.session.require_view(), self.require_objects()
        work, group, source = view.document.work, view.document.group, view.source
        key = group, source.axes
        assess = self._assessment() if any(self.value(r) is None for r in regions) else None
        has_links = len(source.shape) < 3 or self._links.get(work, (None,))[0] == key

        def find() -> Iterator[None]:
            if not has_links:
                self._links[work] = key, link_doubts(work.accepted_in(group), source)
            if assess:
                yield from assess()

        def visit(_: object = None) -> None:
            if view is self.session.view:
                self.session.attempt(self._visit_worst)

        if has_links and not assess:
            visit()
        else:
            self._walking.start(find, visit, image=view)

    def doubt_annotator(self, view: ImageView) -> Callable[[Sequence[Region]], list[Region]]:
        """Return a function for a worker that gives an image's regions their doubts."""
        groups = dict(self.session.workspace.groups)

        def annotate(regions: Sequence[Region]) -> list[Region]:
            for plane, present in by_plane(regions).items():
                if view.source.is_stand_in or is_large(view.image, plane):
                    continue
                for group in {region.group for region in present}:
                    among = [region for region in present if region.group == group]
                    wanted = [region for region in among if self.value(region) is None]
                    with suppress(TopoTraceError):  # the outlines matter more than their doubts
                        window = view.on_channels(ReadWindow.whole(view.image, plane), group)
                        self._assess(view, window, groups.get(group, Group()), wanted, among)
            return [region.with_attributes(doubt=self.value(region)) for region in regions]

        return annotate

    def _assessment(self) -> Callable[[], Iterator[None]]:
        """Return the job that assesses what is new on the plane in view."""
        view, plane = self.session.require_plane()
        window, selection = view.window_in_sight(plane), set(view.document.selection)
        settings = self.session.workspace.settings_of(view.document.group)
        accepted = self.require_accepted()

        def work() -> Iterator[None]:
            among = list(filter(window.meets, accepted))
            wanted = [
                region
                for region in among
                if not (region.by_hand or region in self._doubts)
                and (region.doubt is None or region in selection)
            ]
            for start in range(0, len(wanted), _BATCH_SIZE):
                self._assess(view, window, settings, wanted[start : start + _BATCH_SIZE], among)
                yield
            self._likely_wrong = list(filter(self._is_likely_wrong, accepted))

        return work

    def _is_likely_wrong(self, region: Region) -> bool:
        """Spots are not judged, since half a pixel makes even a good one doubtful."""
        is_spot = region.area < math.pi * (MIN_JUDGED_WIDTH / 2) ** 2
        return (self.value(region) or 0) > _LIKELY_WRONG and not is_spot

    def _assess(
        self,
        view: ImageView,
        window: ReadWindow,
        settings: Group,
        wanted: Sequence[Region],
        among: Sequence[Region],
    ) -> None:
        if not wanted:
            return
        recipe, model, image = (
            window.local_recipe(settings.recipe),
            settings.model,
            view.read(window),
        )
        with self._using:
            pool = self._pools.pool(image, recipe.propose, model)
            if self._doubter is None or self._doubter[0] is not pool:
                self._doubter = pool, Doubter(image, model=model, recipe=recipe, pool=pool)
            local = {region: window.local(region) for region in among}
            doubts = self._doubter[1].assess([local[r] for r in wanted], among=list(local.values()))
        self._doubts.update(zip(wanted, doubts, strict=True))

    def _on_change(self) -> None:
        with suppress(TopoTraceError):
            view, plane = self.session.require_plane()
            document = view.document
            if self._shown != (state := (document.work, plane, document.group, document.selection)):
                self._shown = state
                self._due.request()
                self._show_band()

    def _assess_plane(self) -> None:
        def done(_: object) -> None:
            self._show_band()
            self.assessed.emit()

        with suppress(TopoTraceError):
            self._runner.start(self._assessment(), done, image=self.session.view)

    def _show_band(self) -> None:
        selection = []
        with suppress(TopoTraceError):
            selection = self._review.selected_here()
        doubt = self._doubts.get(selection[0]) if len(selection) == 1 else None
        for view in self.session.images.views:
            if doubt and view is self.session.view:
                view.guides.put("band", DoubtBand(selection[0].lies_in, selection[0], doubt.along))
            else:
                view.guides.hide("band")

    def _visit_worst(self) -> None:
        view = self.session.require_view()
        regions = [region for region in self.require_objects() if not region.by_hand]
        links = self._links.get(view.document.work, (None, []))[1]
        if not (regions or links):
            raise TopoTraceError("You drew or corrected every outline here, so none is in doubt.")
        doubts = {region: self.value(region) or 0 for region in regions}
        seen = self._seen.setdefault(view, set())
        waiting = [region for region in doubts if region.label not in seen]
        seen_links = self._seen_links.setdefault(view, set())
        links = [x for x in links if (x.region.label, x.region.plane) not in seen_links]
        if links and all(doubts[region] <= links[0].value for region in waiting):
            _, region, reason = links[0]
            seen_links.add((region.label, region.plane))
            self._review.inspect(region)
            left = counted(len(links) - 1, "doubtful link")
            self.session.said.emit(f"Object {region.label} {reason}. {left} still to see.")
            return
        if not waiting:
            seen.clear()
            seen_links.clear()
            raise TopoTraceError("You have seen every outline here. Press again to start over.")
        worst = max(waiting, key=doubts.__getitem__)
        seen.add(worst.label)
        self._review.inspect(worst)
        more = sum(self._is_likely_wrong(region) for region in waiting if region is not worst)
        rest = f"{more} more likely to be wrong." if more else "The rest are probably right."
        self.session.said.emit(f"Object {worst.label}: doubt {doubts[worst]:.2f}. {rest}")

    def _forget(self, view: ImageView) -> None:
        for region in view.document.work.accepted:
            self._doubts.pop(region, None)
        self._shown = None
