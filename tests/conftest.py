import pytest


@pytest.fixture(autouse=True)
def own_autosave_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TOPOTRACE_AUTOSAVE", str(tmp_path_factory.mktemp("autosave")))
