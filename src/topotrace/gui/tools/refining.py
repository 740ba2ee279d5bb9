"""Refine, live on the canvas."""

import time
from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import dataclass

from psygnal import Signal

from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.tools.targets import Targets, require_targets
from topotrace.methods.active_contour.evolution import Outcome, State
from topotrace.parameters import RefineSettings
from topotrace.segmentation.limits import Limits
from topotrace.segmentation.refinement import evolution_of
from topotrace.words import counted_objects
from topotrace.workspace.objects import Change, GroupName, objects_from

_MARGIN = 0.5  # of the widest region, read round the regions in a large image
_ENERGY_SECONDS = 0.02  # between the points of the plot
_FAILED = (Outcome.COLLAPSED, Outcome.RAN_AWAY)  # these are back where they started
_MAX_NAMED = 8  # ids in a message


@dataclass(frozen=True)
class _Progress:
    inputs: list[Region]
    state: State
    energies: list[tuple[int, float]]  # by step


class RefineTool:
    energies_changed = Signal(list)

    def __init__(self, session: Session) -> None:
        self.session = session
        self.runner = session.runners.add(edits=True)

    def require_targets(self) -> Targets:
        self.session.runners.require_no_edit()
        return require_targets(self.session)

    def refine(self, targets: Targets | None = None, verb: str = "refined") -> None:
        """Refine the targets. The status then counts them, with this `verb`."""
        session, workspace = self.session, self.session.workspace
        targets = targets or self.require_targets()
        view, plane = targets.view, targets.plane
        before, group, model = view.document.work, workspace.group, workspace.model
        if targets.foreign:
            window = view.window(plane)
        else:
            window = view.window_round(plane, targets.load(), _MARGIN)
        on_screen: _Progress | None = None

        def settings_now() -> RefineSettings:
            """Return the sliders' present values. A recipe is frozen, so any thread may read it."""
            return window.local_recipe(workspace.settings_of(group).recipe).refine

        def work() -> Generator[_Progress, None, tuple[_Progress, list[Region]]]:
            inputs = _large_enough(targets.load(), window.step)
            evolution = evolution_of(
                view.read(window),
                [window.local(region) for region in inputs],
                window.local_recipe(workspace.settings_of(group).recipe),
                model,
                obstacles=window.within(before.without(inputs).accepted_in(group, plane)),
            )
            energies: list[tuple[int, float]] = []
            due = 0.0
            for state in evolution:
                if time.monotonic() >= due:  # evaluating the energy can cost more than a step
                    energies = [*energies, (state.step, state.energy)]
                    due = time.monotonic() + _ENERGY_SECONDS
                yield _Progress(inputs, state, energies)
                evolution.settings = settings_now()
            energies = [*energies, (state.step, state.energy)]
            return _Progress(inputs, state, energies), state.regions

        def draw(progress: _Progress) -> None:
            nonlocal on_screen
            on_screen, state = progress, progress.state
            view.live.show(window.full_points(state.sides()), plane)
            settled = 1 - state.outcomes.count(Outcome.MOVING) / max(len(state.outcomes), 1)
            session.progressed.emit(max(settled, state.step / (settings_now().max_steps or 1)))
            self.energies_changed.emit(progress.energies)

        def keep(progress: _Progress, regions: list[Region]) -> None:
            results = zip(progress.inputs, regions, progress.state.outcomes, strict=True)
            refined = {
                old: window.placed(new).with_attributes(carried=False)
                for old, new, outcome in results
                if outcome is not Outcome.NO_ROOM
            }
            changes = [Change([refined[r] for r in old], old) for old in objects_from(refined)]
            limits = Limits.within(workspace.settings_of(group).recipe.choose, window.full)
            beyond = _pushed_beyond(limits, changes, view.document.proposed)
            changes = [change for change in changes if change not in beyond]
            after = view.document.with_results(changes, before, group)
            after = after.reject([old for change in beyond for old in change.old], group)
            with workspace.one_step():
                if 2 * len(refined) > len(after.accepted_in(group, plane)):
                    workspace.set_skip_refine(group, False)
                view.document.commit(after)
            pairs = zip(progress.inputs, progress.state.outcomes, strict=True)
            ruined = {region.label for region, outcome in pairs if outcome in _FAILED}
            if ruined and not targets.foreign:
                accepted = view.document.work.accepted_in(group, plane)
                view.document.select([region for region in accepted if region.label in ruined])
            self.energies_changed.emit(progress.energies)
            dropped = f" Rejected {len(beyond)} that ended beyond your limits." if beyond else ""
            session.said.emit(_report(progress, group, verb) + dropped)

        def stopped() -> None:
            if on_screen is None:
                session.said.emit("Stopped before anything moved.")
            else:
                keep(on_screen, on_screen.state.regions)

        self.runner.start(
            work, lambda result: keep(*result), draw, stopped, clean_up=view.live.hide, image=view
        )


def _pushed_beyond(
    limits: Limits, changes: list[Change], proposed: Sequence[Region]
) -> list[Change]:
    """Return the changes that take a candidate beyond a limit. One drawn or edited is exempt."""
    untouched = {region.outline.tobytes() for region in proposed}
    return [
        change
        for change in changes
        if all(old.outline.tobytes() in untouched for old in change.old)
        and limits.allow(change.old)
        and not limits.allow(change.new)
    ]


def _large_enough(regions: list[Region], step: int) -> list[Region]:
    """Leave out the regions that would only be damaged in an image shrunk by `step`."""
    if step == 1:
        return regions
    if thick := [region for region in regions if region.area / region.perimeter > 2 * step]:
        return thick
    raise TopoTraceError("Zoom in: these objects are too small to refine from here.")


def _report(progress: _Progress, group: GroupName, verb: str) -> str:
    """Count the objects that were refined, and say which went wrong."""
    pairs = list(zip(progress.inputs, progress.state.outcomes, strict=True))
    moved = [region for region, outcome in pairs if outcome not in (*_FAILED, Outcome.NO_ROOM)]
    count = len({region.label or region for region in moved})
    parts = []
    for outcome, number in Counter(progress.state.outcomes).most_common():
        if outcome in (Outcome.SETTLED, Outcome.STEP_LIMIT):
            continue
        words = f"{number} {'stopped early' if outcome is Outcome.MOVING else outcome}"
        ids = [str(region.label) for region, its in pairs if its is outcome and region.label]
        if outcome in _FAILED and ids:
            more = ["…"] if len(ids) > _MAX_NAMED else []
            words += f" (id {', '.join(ids[:_MAX_NAMED] + more)})"
        parts.append(words)
    return "; ".join([f"{counted_objects(count, group)} {verb}", *parts]) + "."
