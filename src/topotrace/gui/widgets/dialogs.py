"""Asking where to write, so that no file is replaced unasked."""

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


def may_replace(parent: QWidget, paths: Iterable[Path]) -> bool:
    """Ask once about all those of the files that exist."""
    names = [path.name for path in paths if path.exists()]
    if not names:
        return True
    yes, no = QMessageBox.StandardButton.Yes, QMessageBox.StandardButton.No
    question = "\n".join(["These files are already there. Replace them?", "", *names])
    return bool(QMessageBox.question(parent, "Replace files?", question, yes | no, no) == yes)
