"""Step 3: Refine, live on the canvas."""

from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass

from psygnal import Signal

from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.session import Session
from topotrace.gui.tools.targets import Targets, targets
from topotrace.methods.active_contour.evolution import Evolution, Outcome, State


@dataclass(frozen=True)
class _Frame:
    inputs: list[Region]
    state: State
    energies: list[tuple[int, float]]


class Refining:
    energies_changed = Signal(list)

    def __init__(self, session: Session) -> None:
        self.session, self.lane = session, session.lane(edits=True)

    def targets(self) -> Targets:
        self.session.require_idle()
        return targets(self.session)

    def refine(self) -> None:
        session, chosen = self.session, self.targets()
        view, plane, before = chosen.view, chosen.plane, chosen.view.document.work
        model = session.model
        on_screen: _Frame | None = None
        patch = view.patch(plane) if chosen.foreign else view.patch_round(plane, chosen.load(), 0.5)

        def work() -> Generator[_Frame, None, tuple[_Frame, list[Region]]]:
            inputs, energies = chosen.load(), [(0, 0.0)]
            if patch.step > 1:  # at this level, small regions would only be damaged
                inputs = [r for r in inputs if r.area / r.perimeter > 2 * patch.step]
                if not inputs:
                    raise TopoTraceError(
                        "Zoom in: these regions are too small to refine from here."
                    )
            evolution = Evolution(
                view.picture(patch),
                [patch.local(region) for region in inputs],
                patch.rescaled(session.recipe).refine,
                model=model,
                obstacles=patch.within(chosen.obstacles(before, inputs)),
            )
            for state in evolution:
                energies = [*energies, (state.step, state.energy)]
                yield _Frame(inputs, state, energies)
                evolution.settings = patch.rescaled(session.recipe).refine
            return _Frame(inputs, state, energies), state.regions

        def draw(frame: _Frame) -> None:
            nonlocal on_screen
            on_screen, state = frame, frame.state
            view.live.show(patch.full_points(state.sides()), plane)
            settled = 1 - state.outcomes.count(Outcome.MOVING) / max(len(state.outcomes), 1)
            session.progressed.emit(
                max(settled, state.step / (session.recipe.refine.max_steps or 1))
            )
            self.energies_changed.emit(frame.energies)

        def keep(frame: _Frame, regions: list[Region]) -> None:
            moved = zip(frame.inputs, regions, frame.state.outcomes, strict=True)
            chosen.commit(
                before, {a: [patch.placed(b)] for a, b, why in moved if why is not Outcome.NO_ROOM}
            )
            self.energies_changed.emit(frame.energies)
            session.said.emit(_report(frame))

        def stopped() -> None:
            if on_screen is None:
                session.said.emit("Stopped before anything moved.")
            else:
                keep(on_screen, on_screen.state.regions)

        self.lane.start(
            work, lambda result: keep(*result), draw, stopped, clean_up=view.live.hide, image=view
        )
        view.live.open()


def _report(frame: _Frame) -> str:
    parts = []
    for outcome, count in Counter(frame.state.outcomes).most_common():
        words = f"{count} {'stopped' if outcome is Outcome.MOVING else outcome}"
        if outcome is Outcome.COLLAPSED:
            pairs = zip(frame.inputs, frame.state.outcomes, strict=True)
            if ids := [
                str(region.label) for region, why in pairs if why is outcome and region.label
            ]:
                words += f" (id {', '.join(ids[:8])}{', …' * (len(ids) > 8)})"
        parts.append(words)
    return f"After {frame.state.step} steps: {', '.join(parts) or 'no regions'}."
