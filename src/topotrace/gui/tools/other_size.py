"""Offer the second good answer where an image has two, such as nuclei and their cells."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.tools.proposing import Proposal, ProposeTool
from topotrace.imaging.normalised import NormalisedImage
from topotrace.segmentation.other_size import OtherSize, find_other_size

_SPOT_DIAMETER = 5  # pixels; it finds spots of less than half and more than twice that width


@dataclass(frozen=True)
class Offer:
    """The other answer, and the diameter that gives it."""

    caption: str
    diameter: float | None


class OtherSizeTool:
    """The other answer is sought in the background, once for each image that is searched."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._proposer = session.tool(ProposeTool)
        self._runner = session.runners.add(quiet=True)
        self._found: WeakKeyDictionary[NormalisedImage, OtherSize | None] = WeakKeyDictionary()
        self._proposer.proposed.connect(self._search)

    def require_offer(self) -> Offer:
        workspace = self.session.workspace
        if workspace.model or not workspace.recipe.propose.uses_network:
            raise TopoTraceError("Only the network that comes with TopoTrace offers another size.")
        if workspace.recipe.propose.diameter:
            return Offer("Automatic size", None)
        proposal = self._proposer.require_proposal()
        image = proposal.pool.searched.cropped()
        if image not in self._found:
            raise TopoTraceError("Objects of another size are still being sought.")
        if (other := self._found[image]) is None:
            if self._proposer.repeats_a_group:
                return Offer("Spots", _SPOT_DIAMETER)
            raise TopoTraceError("The network sees no objects of another size here.")
        caption = "Smaller objects" if other.is_smaller else "Larger objects"
        return Offer(caption, other.diameter * proposal.window.step)

    def switch(self) -> None:
        """Show the other answer, by a change of the settings that Undo takes back."""
        diameter = self.require_offer().diameter
        workspace = self.session.workspace
        workspace.set_settings("propose", workspace.recipe.propose.replace(diameter=diameter))

    def _search(self, proposal: Proposal) -> None:
        pool = proposal.pool
        image = pool.searched.cropped()
        if pool.model or not pool.settings.uses_network or pool.settings.diameter:
            return

        def work() -> None:
            # This is stored here, so that it is kept even if a later request displaces the job.
            if image not in self._found:
                self._found[image] = find_other_size(image)

        if image not in self._found:
            self._runner.start(work, lambda _: self.session.changed.emit(), image=proposal.view)
