import pytest

from topotrace.batch.ownership import drafting


def test_drafts_have_the_permissions_of_any_new_folder_and_are_removed(tmp_path):
    (tmp_path / "plain").mkdir()
    with pytest.raises(KeyboardInterrupt), drafting(tmp_path) as drafts:
        (drafts / "a.csv").touch()
        mode = drafts.stat().st_mode
        raise KeyboardInterrupt
    assert mode == (tmp_path / "plain").stat().st_mode
    assert not drafts.exists()
