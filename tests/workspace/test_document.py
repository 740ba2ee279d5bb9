import pytest
from scenes import square

from topotrace import Region
from topotrace.workspace.workspace import Workspace

A, B, C = (Region(square(0, left, 10)) for left in (0, 20, 40))


@pytest.fixture
def workspace():
    workspace = Workspace()
    workspace.add_document().propose([A, B, C])
    return workspace


def undo(workspace, document):
    workspace.history.undo(workspace.in_sight(document))


def test_decisions_undo_and_redo_and_an_undone_id_is_not_given_again(workspace):
    (document,) = workspace.documents
    document.commit(document.work.accept([A]))
    document.commit(document.work.reject([B]))
    assert document.candidates == [C]
    for _ in range(2):
        undo(workspace, document)
    assert (document.candidates, document.work.accepted) == ([A, B, C], ())
    workspace.history.redo([document])
    assert list(document.work.objects) == [1]
    undo(workspace, document)
    document.commit(document.work.accept([C]))
    assert list(document.work.objects) == [2]


def test_a_new_proposal_neither_revives_nor_loses_anything(workspace):
    (document,), edited = workspace.documents, Region(square(0, 41, 12))
    document.commit(document.work.accept([A]).reject([B]).reshape({C: [edited]}))
    document.propose([Region(square(1, left, 10)) for left in (0, 20, 40)])
    assert [region.area for region in document.regions] == [144, 100]


def test_one_undo_covers_settings_and_never_an_image_out_of_sight(workspace):
    first, second = workspace.documents[0], workspace.add_document()
    first.commit(first.work.accept([A]))
    for weight in (0.5, 0.6, 0.7):  # one drag of a slider
        workspace.set_settings("refine", workspace.recipe.refine.replace(lambda_smooth=weight))
    second.commit(second.work.accept([B]))
    undo(workspace, first)
    assert workspace.recipe.refine.lambda_smooth == 0.3 and first.work.objects
    undo(workspace, first)
    assert not first.work.objects and second.work.objects
    assert not workspace.history.can_undo(workspace.in_sight(first))


def test_each_group_has_its_own_settings_and_candidates(workspace):
    (document,) = workspace.documents
    document.commit(document.work.accept([A]).reject([B]))
    workspace.use_group("nuclei")
    workspace.set_settings("choose", workspace.recipe.choose.replace(count=2))
    document.propose([A, B, C])
    assert document.candidates == [A, B, C]
    workspace.use_group(None)
    assert workspace.recipe.choose.count is None and workspace.group_names == [None, "nuclei"]
