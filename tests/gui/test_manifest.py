"""What napari offers to TopoTrace, and what it keeps."""

from pathlib import Path

import numpy as np
import pytest
import zarr
from npe2 import PluginManager, PluginManifest
from qtpy.QtWidgets import QFileDialog

from topotrace.gui.plugins import files as folders


@pytest.fixture
def plugins():
    manager = PluginManager()
    manager.register(PluginManifest.from_file(Path(__file__).parents[2] / "napari.yaml"))
    return manager


def test_no_folder_address_or_common_file_is_offered_to_our_readers(plugins, tmp_path):
    others = [tmp_path, "https://example.org/a.zarr", "a.tif", "a.png", "a.csv", "a.json", "a.gz"]
    assert [path for path in others if list(plugins.iter_compatible_readers(str(path)))] == []
    assert list(plugins.iter_compatible_readers("a.nd2"))


def test_the_menu_opens_a_zarr_folder_and_refuses_another(start, plugins, tmp_path, monkeypatch):
    app = start()
    zarr.create_array(tmp_path / "a.zarr", data=np.eye(16))
    chosen, errors = iter([tmp_path, "", tmp_path / "a.zarr"]), []
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(next(chosen)))
    monkeypatch.setattr(folders, "show_error", errors.append)
    (item,) = plugins.iter_menu("napari/file/io_utilities")
    plugins.activate("topotrace")
    for _ in range(3):
        plugins.commands.execute(item.command)
    assert np.array_equal(app.viewer.layers["a"].data, np.eye(16))
    assert len(errors) == 1 and str(tmp_path) in errors[0]
