"""Find more like these: learn from the decisions on this plane, and propose the rest."""

from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region, on_plane
from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.tools.proposing import ProposeTool
from topotrace.gui.tools.training_job import Steps, TrainingRunner
from topotrace.learning.examples import Example
from topotrace.learning.training import learn_from_decisions
from topotrace.models.model import Model


class FindMoreTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.training = TrainingRunner(session)

    def require_accepted(self) -> list[Region]:
        view, plane = self.session.require_plane()
        if self.training.busy:
            raise TopoTraceError("Wait for the search to end, or press Stop.")
        if accepted := view.document.work.accepted_in(view.document.group, plane):
            return accepted
        raise TopoTraceError("Accept or draw about five objects on this plane first.")

    def find_more(self) -> None:
        accepted, session, workspace = self.require_accepted(), self.session, self.session.workspace
        view, plane = session.require_plane()
        window, group, settings = view.window(plane), workspace.group, workspace.recipe.train
        rejected = [r for r in on_plane(view.document.work.rejected, plane) if r.group == group]
        # An outline that was rejected and then drawn better says nothing against its place.
        rejected = [r for r in rejected if not view.document.work.covered_by([r], group)]

        channel_names = view.names_of(window)

        def steps() -> Steps:
            image = view.read(window)
            labels = to_labels(window.within(accepted), image.shape)
            wrong = (to_labels(window.within(rejected), image.shape) > 0) & (labels == 0)
            example = Example(image, labels, True, view.source.name, wrong, channel_names)
            return (yield from learn_from_decisions(example, settings))

        def propose_with(model: Model) -> None:
            workspace.set_model(model, group)
            if session.view is view and workspace.group == group:
                session.attempt(session.tool(ProposeTool).propose)

        self.training.start(steps, propose_with)
