"""The buttons that export, import, save and open, with their dialogs."""

from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget

from topotrace.gui.session.session import Session
from topotrace.gui.tools.clearing import ClearTool
from topotrace.gui.tools.exporting import ExportTool
from topotrace.gui.tools.importing import ImportTool
from topotrace.gui.widgets.controls import Button
from topotrace.gui.widgets.dialogs import ask_path, ask_stem, may_lose, may_replace
from topotrace.gui.widgets.dock import Dock
from topotrace.workspace.project_file import SUFFIX

_PROJECTS = f"TopoTrace projects (*{SUFFIX})"
_OUTLINES = (
    "Outlines (*.geojson *.geojson.gz *.zip *.roi *.csv *.tif *.tiff *.png zarr.json .zattrs)"
)


def export_button(dock: Dock) -> Button:
    tip = "Write the accepted objects as outlines, a label image and measurements."
    check = dock.session.tool(ExportTool).require_accepted
    return dock.button("Export", tip, partial(_export, dock), check)


def import_button(dock: Dock) -> Button:
    tip = "Accept the outlines of an ImageJ, QuPath or napari file, or of a label image."
    check = dock.session.tool(ImportTool).require_plane
    return dock.button("Import", tip, partial(_import, dock), check)


def project_buttons(dock: Dock) -> tuple[Button, Button, Button]:
    check, clearing = dock.save_tool.require_savable, dock.session.tool(ClearTool)
    afresh = "Start afresh: clear all groups, settings, models and outlines. The images stay open."
    new_job = partial(clearing.new_job, partial(may_lose, dock, "A new job"))
    keep = "Save all outlines, settings and models, to go on with later."
    save = dock.button("Save", keep, partial(_save, dock), check)
    reopen = dock.button("Open", "Go on with work that was saved.", partial(_open, dock))
    save.caption, reopen.caption = "Save project", "Open project"
    return save, reopen, dock.button("New job", afresh, new_job, clearing.require_idle)


def _export(dock: Dock) -> None:
    tool = dock.session.tool(ExportTool)
    suggestion = tool.suggested_stem()
    endings = [path.name.removeprefix(suggestion.name) for path in tool.paths(suggestion)]
    title = f"Export {len(endings)} files, whose names begin with the one that you give"
    kinds = f"{', '.join(endings)} (*)"
    stem = ask_stem(dock, title, str(suggestion), kinds, ".geojson")
    if stem and may_replace(dock, tool.paths(stem)):
        tool.export(stem)


def ask_outlines(parent: QWidget, session: Session, title: str) -> str:
    """Ask for a file of outlines, beside the image. The answer is empty if none is chosen."""
    folder = str(session.tool(ExportTool).suggested_stem().parent)
    return str(QFileDialog.getOpenFileName(parent, title, folder, _OUTLINES)[0])


def _import(dock: Dock) -> None:
    if name := ask_outlines(dock, dock.session, "Import outlines"):
        dock.session.tool(ImportTool).import_regions(Path(name))


def _save(dock: Dock) -> None:
    stem = dock.session.tool(ExportTool).suggested_stem()
    suggestion = str(dock.save_tool.project or f"{stem}{SUFFIX}")
    if path := ask_path(dock, "Save the project", suggestion, _PROJECTS, SUFFIX):
        dock.save_tool.save(path)


def _open(dock: Dock) -> None:
    folder = (dock.save_tool.project or dock.session.tool(ExportTool).suggested_stem()).parent
    if name := QFileDialog.getOpenFileName(dock, "Open a project", str(folder), _PROJECTS)[0]:
        dock.save_tool.open(Path(name), partial(may_lose, dock, "Opening the project"))
