"""What the user has decided outlasts jobs, loading and the removal of other objects."""

import pytest
from scenes import square

from topotrace import Region
from topotrace.workspace.objects import Change
from topotrace.workspace.work import Work
from topotrace.workspace.workspace import Workspace

SMALL, LARGE = Region(square(2, 2, 10)), Region(square(0, 0, 14))


@pytest.mark.parametrize("group", [None, "nuclei"])
@pytest.mark.parametrize("decide", [Work.accept, Work.reject])
def test_a_job_leaves_a_candidate_that_was_decided_on_meanwhile(decide, group):
    document = Workspace().add_document()
    since = document.work
    document.commit(decide(since, [SMALL], group))
    work = document.with_results([Change([LARGE], [SMALL])], since, group)
    assert work.accepted == document.work.accepted


def test_a_daughter_has_no_mother_while_she_is_deleted():
    workspace = Workspace()
    document = workspace.add_document()
    family = [LARGE.replace(label=1), SMALL.replace(label=2, group="nuclei", mother=1)]
    document.commit(Work().accept(family))
    document.commit(document.work.reshape({document.work.accepted[0]: [SMALL]}))
    assert document.work.objects[2].mother == 1
    document.commit(document.work.reject(document.work.objects[1].regions))
    assert [(region.label, region.mother) for region in document.work.accepted] == [(2, None)]
    workspace.history.undo([document])
    assert document.work.objects[2].mother == 1


def test_loading_leaves_nothing_to_undo_and_frees_no_id():
    workspace = Workspace()
    document = workspace.add_document()
    document.commit(Work().accept([SMALL.replace(label=7)]))
    document.load(Work.of([SMALL.replace(label=1)]))
    assert not workspace.history.can_undo([document]) and document.work.next_id == 8
