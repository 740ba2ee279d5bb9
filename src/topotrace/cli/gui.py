"""`topotrace gui`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from topotrace.cli.options import Axes, command


@command()
def gui(
    image: Annotated[
        Path | None, typer.Argument(help="By default, a sample.", exists=True, show_default=False)
    ] = None,
    axes: Axes = None,
) -> None:
    """Open napari with TopoTrace's docks."""
    import napari
    from qtpy.QtCore import QTimer

    from topotrace.gui.session.session import Session
    from topotrace.gui.tools.calibrating import CalibrateTool
    from topotrace.gui.widgets.window import TITLE, add_docks, fill_screen
    from topotrace.io.images import open_images
    from topotrace.io.readers import is_dicom, is_image

    is_ours = image is not None and (is_image(image) or any(map(is_dicom, image.glob("*"))))
    files = open_images(image, axes) if image and is_ours else []
    viewer = napari.Viewer(title=TITLE, show=False)
    # All this lasts as long as the window. Searching it for garbage makes long pauses.
    gc.freeze()
    if image is None:
        viewer.open_sample("topotrace", "coins")
    elif not is_ours:  # such as a project, or a file for another plugin
        viewer.open(image, plugin=None)
    for file in files:
        is_stretched = "Z" in file.axes or file.scale[-1] != file.scale[-2]
        Session.of(viewer).tool(CalibrateTool).add_file(file, scaled=is_stretched)
    fill_screen(viewer, add_docks(viewer))
    QTimer.singleShot(300, viewer.reset_view)  # once the window has its size
    napari.run()
