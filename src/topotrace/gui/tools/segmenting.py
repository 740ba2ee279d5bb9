"""Segment: Propose, Accept all and Refine in one press."""

from topotrace.gui.session.session import Session
from topotrace.gui.tools.proposing import ProposeTool
from topotrace.gui.tools.refining import RefineTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.gui.tools.targets import Targets


class SegmentTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._proposer = session.tool(ProposeTool)

    def require_plane(self) -> None:
        self.session.runners.require_no_edit()
        self.session.require_plane()

    def segment(self) -> None:
        """Find, accept and refine. Candidates that are probably wrong are left as they are."""
        self.require_plane()
        self._proposer.search(then=self._accept_and_refine)

    def _accept_and_refine(self) -> None:
        session, review = self.session, self.session.tool(ReviewTool)
        if self._proposer.is_poor or self._proposer.repeats_a_group:
            return
        session.runners.require_no_edit()
        view, plane = session.require_plane()
        before = set(view.document.work.accepted_in(view.document.group, plane))
        review.accept_all()
        accepted = view.document.work.accepted_in(view.document.group, plane)
        new = [region for region in accepted if region not in before]
        verb = "outlined, as far as the filter allows" if self._proposer.is_filtered else "outlined"
        session.tool(RefineTool).refine(Targets(view, plane, len(new), lambda: new), verb)
