import pytest
from scenes import square

from topotrace import Region
from topotrace.workspace.document import Document

A, B, C = (Region(square(0, left, 10)) for left in (0, 20, 40))


@pytest.fixture
def document():
    document = Document()
    document.propose([A, B, C])
    return document


def test_decisions_undo_and_redo(document):
    document.commit(document.work.accept([[A]]))
    document.commit(document.work.reject([B]))
    assert document.candidates == [C]
    document.undo()
    document.undo()
    assert (document.candidates, document.work.accepted) == ([A, B, C], ())
    document.redo()
    assert [region.label for region in document.work.accepted] == [1]


def test_a_new_proposal_neither_revives_nor_loses_anything(document):
    edited = Region(square(0, 41, 12))
    document.commit(document.work.accept([[A]]).reject([B]).reshape({C: [edited]}))
    document.propose([Region(square(1, left, 10)) for left in (0, 20, 40)])
    assert [region.area for region in document.regions] == [144, 100]


def test_accepting_clips_on_the_same_plane_only(document):
    shifted = Region(square(0, 4, 10))
    work = document.work.accept([[A], [shifted], [shifted.replace(plane=(1,))]])
    assert [round(region.area) for region in work.accepted] == [100, 40, 100]
    assert [region.label for region in work.covered_by([Region(square(0, 0, 9))])] == [1]
