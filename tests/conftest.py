import pytest

from topotrace.learning import fine_tuning


@pytest.fixture(autouse=True)
def own_autosave_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TOPOTRACE_AUTOSAVE", str(tmp_path_factory.mktemp("autosave")))


@pytest.fixture(autouse=True, scope="session")
def short_fine_tuning():
    """The shipped network all but knows the tests' simple scenes, so a few steps are enough."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fine_tuning, "_STEPS", 20)
        patch.setattr(fine_tuning, "_QUICK_STEPS", 20)
        yield


@pytest.fixture
def symlinks(tmp_path_factory):
    """Skip the test where this user may not make symbolic links, as is usual on Windows."""
    folder = tmp_path_factory.mktemp("links")
    try:
        (folder / "link").symlink_to(folder)
    except OSError:
        pytest.skip("needs symbolic links")
