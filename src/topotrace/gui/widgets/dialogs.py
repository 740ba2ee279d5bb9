"""Asking where to write, so that no file and no unsaved work is replaced unasked."""

from collections.abc import Iterable
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QMessageBox, QWidget


def ask_path(parent: QWidget, title: str, suggestion: str, kinds: str, suffix: str) -> Path | None:
    """Ask for one file to write, and add the suffix if the user left it out."""
    name = QFileDialog.getSaveFileName(parent, title, suggestion, kinds)[0]
    if not name or name.endswith(suffix):
        return Path(name) if name else None
    path = Path(name + suffix)  # the dialog asked about another name
    return path if may_replace(parent, [path]) else None


def ask_stem(parent: QWidget, title: str, suggestion: str, kinds: str, suffix: str) -> Path | None:
    """Ask for the name that several files will share. The caller asks about replacing them."""
    quiet = QFileDialog.Option.DontConfirmOverwrite
    name = QFileDialog.getSaveFileName(parent, title, suggestion, kinds, options=quiet)[0]
    return Path(name.removesuffix(suffix)) if name else None


def ask_which(parent: QWidget, title: str, question: str, answers: Iterable[str]) -> str | None:
    """Ask a question with a button for each answer. Cancel gives None."""
    cancel = QMessageBox.StandardButton.Cancel
    box = QMessageBox(QMessageBox.Icon.Question, title, question, cancel, parent)
    buttons = {box.addButton(text, QMessageBox.ButtonRole.ActionRole): text for text in answers}
    box.exec()
    return buttons.get(box.clickedButton())


def may_replace(parent: QWidget, paths: Iterable[Path]) -> bool:
    """Ask once about all those of the files that exist."""
    names = [path.name for path in paths if path.exists()]
    question = "These files are already there. Replace them?"
    return _agrees(parent, "Replace files?", question, names)


def may_lose(parent: QWidget | None, action: str, unsaved: list[str]) -> bool:
    """Ask whether an action, such as New job, may do away with this unsaved work."""
    question = f"{action} would discard this work, which is not saved. Go on?"
    return _agrees(parent, "Discard unsaved work?", question, unsaved)


def _agrees(parent: QWidget | None, title: str, question: str, items: list[str]) -> bool:
    """Ask a question about some items. With none, there is nothing to ask."""
    if not items:
        return True
    yes, no = QMessageBox.StandardButton.Yes, QMessageBox.StandardButton.No
    text = "\n".join([question, "", *items])
    return bool(QMessageBox.question(parent, title, text, yes | no, no) == yes)
