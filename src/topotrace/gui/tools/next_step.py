"""Which button of the Trace dock is the next step. That follows from the work as it stands."""

import math
from collections.abc import Sequence

from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.read_window import is_large
from topotrace.gui.session.session import Session
from topotrace.gui.tools.doubting import DoubtTool
from topotrace.gui.tools.expanding import ExpandTool
from topotrace.gui.tools.proposing import ProposeTool
from topotrace.gui.tools.regions import RegionTool
from topotrace.metrics.stacks import is_linked

TEACH = "Find more like these"
_SAMPLE = 50  # objects that stand for all, since this is asked after every edit
_MIN_EXAMPLES = 3  # objects outlined by hand, from which on they are taken for examples
_MIN_SUBJECT_SHARE = 0.03  # of a plane, which a lone object covers if it is the subject


def next_step(session: Session) -> str:
    """Return the name of the button, or nothing if no button would help."""
    try:
        view, plane = session.require_plane()
    except TopoTraceError:
        return ""
    if (regions := session.tool(RegionTool)).is_in_regions:
        is_counted = {regions.searched, view.document.group} <= {*view.document.work.groups}
        return "Measure" if is_counted else "Propose"
    workspace, proposer, document = session.workspace, session.tool(ProposeTool), view.document
    accepted = document.work.accepted_in(document.group, plane)
    is_stack = math.prod(view.source.shape[:-2]) > 1 and not is_large(view.image, plane)
    if is_stack and is_linked(document.work.accepted_in(document.group)):
        return "Measure"
    has_candidates = any(region.lies_in == plane for region in document.candidates)
    was_proposed = any(region.lies_in == plane for region in document.proposed)
    is_all_found = was_proposed and not has_candidates
    are_examples = _mostly([region.by_hand for region in accepted[:_SAMPLE]]) and not is_all_found
    is_untaught = are_examples and not workspace.model and len(accepted) >= _MIN_EXAMPLES
    if proposer.is_poor or is_untaught:
        return TEACH
    area = max(region.area for region in accepted) if 0 < len(accepted) < _MIN_EXAMPLES else 0
    is_subject = area > _MIN_SUBJECT_SHARE * math.prod(plane.shape_in(view.source.shape))
    if is_stack:
        return "Carry" if is_subject and not has_candidates else "Whole stack"
    if has_candidates:
        return "Other size" if proposer.repeats_a_group else "Accept all"
    if proposer.found_nothing:
        if not accepted:
            return ""  # the status says to outline one by hand
    elif not accepted or (are_examples and not is_subject and not was_proposed):
        return "Propose"
    if workspace.recipe.refine.skip_refine and not workspace.recipe.expand.enabled:
        return "Refine"
    if session.tool(DoubtTool).has_unseen_doubts():
        return "Next doubtful"
    return "Measure" if _has_more_to_measure(session, view, accepted) else "Export"


def _has_more_to_measure(session: Session, view: ImageView, accepted: Sequence[Region]) -> bool:
    """Say whether cells, classes or the g-ratios of rings are likely to be wanted next."""
    if len(accepted) < _MIN_EXAMPLES:
        return False
    if len(view.source.channels) == 1:
        return _mostly([bool(region.holes) for region in accepted[:_SAMPLE]])
    workspace, (nuclei, cells) = session.workspace, session.tool(ExpandTool).groups()
    has_classes = any(workspace.settings_of(x).recipe.classes.names for x in (nuclei, cells))
    needs_cells = cells in workspace.groups and cells not in view.document.work.groups
    return needs_cells or not has_classes


def _mostly(truths: Sequence[bool]) -> bool:
    return 2 * sum(truths) > len(truths)
