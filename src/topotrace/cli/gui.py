"""`topotrace gui`."""

from pathlib import Path
from typing import Annotated

import typer

from topotrace.cli.options import command


@command()
def gui(
    image: Annotated[
        Path | None, typer.Argument(help="By default, a sample.", exists=True, show_default=False)
    ] = None,
) -> None:
    """Open napari with TopoTrace's docks."""
    import napari
    from qtpy.QtCore import QTimer

    viewer = napari.Viewer()
    if image is None:
        viewer.open_sample("topotrace", "coins")
    else:
        viewer.open(image)
    docks = [
        viewer.window.add_plugin_dock_widget("topotrace", name, tabify=True)[0]
        for name in ("Trace", "TopoCut", "Train", "Batch")
    ]

    def once_laid_out() -> None:
        docks[0].raise_()
        viewer.reset_view()

    QTimer.singleShot(300, once_laid_out)
    napari.run()
