"""The menu's command for an image that is a folder, which no reader can claim by its name."""

import napari
from napari.utils.notifications import show_error
from qtpy.QtWidgets import QApplication, QFileDialog

from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.file_layers import layers_of, title_of
from topotrace.io.images import open_images


def open_folder() -> None:
    """Ask for a folder, and add the layers of its images."""
    title = "Open an OME-Zarr or DICOM folder"
    folder = QFileDialog.getExistingDirectory(QApplication.activeWindow(), title)
    if not folder:
        return
    try:
        files = open_images(folder)
    except TopoTraceError as error:
        show_error(str(error))
        return
    for file in files:
        for layer in layers_of(file, title_of(file)):
            napari.current_viewer().add_layer(layer)
