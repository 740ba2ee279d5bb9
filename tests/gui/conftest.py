import npe2
import pytest
from driver import Driver, ModelDriver
from napari.components import ViewerModel
from qtpy.QtWidgets import QFileDialog, QMessageBox


@pytest.fixture
def start(make_napari_viewer):
    """Open a real window on an image, with one of the docks."""
    drivers = []

    def start(image=None, dock="Trace", **options):
        viewer = make_napari_viewer(show=True)
        viewer.window.resize(1300, 740)
        if image is not None:
            viewer.add_image(image, name="cells", **options)
        drivers.append(Driver(viewer, dock))
        viewer.reset_view()
        return drivers[-1]

    yield start
    while drivers:
        drivers[-1].session.close()
        drivers.pop().wait()


@pytest.fixture
def start_model(qtbot):
    """Like `start`, on a viewer's model with no window."""
    npe2.PluginManager.instance().discover()
    drivers = []

    def start(image=None, dock="Trace", **options):
        viewer = ViewerModel()
        if image is not None:
            viewer.add_image(image, name="cells", **options)
        drivers.append(ModelDriver(viewer, dock))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.session.close()
        driver.wait()
        for dock in driver.docks.values():
            dock.close()
            dock.deleteLater()


@pytest.fixture
def answer(monkeypatch):
    """Answer all questions with Yes or No, and list those that are asked."""
    asked = []

    def answer(word):
        def question(parent, title, text, *_):
            asked.append(text)
            return getattr(QMessageBox.StandardButton, word)

        monkeypatch.setattr(QMessageBox, "question", question)
        return asked

    return answer


@pytest.fixture
def choose_file(monkeypatch):
    """Answer the next file dialogs with a path."""

    def choose(path):
        for dialog in ("getSaveFileName", "getOpenFileName"):
            monkeypatch.setattr(QFileDialog, dialog, lambda *_, **__: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_, **__: str(path))

    return choose
