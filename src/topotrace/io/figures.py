"""Plots as SVG, whose text can still be edited, and as PNG."""

import base64
import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from topotrace.errors import TopoTraceError
from topotrace.io.files import replacing

if TYPE_CHECKING:  # matplotlib is slow to import, and the docks import this at their start
    from matplotlib.figure import Figure

_PRINT_DPI = 300
_METADATA: dict[str, Any] = {"svg": {"Date": None}, "png": {}}  # the same plot is the same file
_STYLE: Any = {
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "topotrace",
    "text.parse_math": False,  # a name may hold dollar signs
}


def plot_style() -> AbstractContextManager[None]:
    """Draw in the style of all saved plots."""
    from matplotlib import rc_context

    return rc_context(_STYLE)


@contextmanager
def new_figure(size: tuple[float, float], layout: Any = "constrained") -> Iterator["Figure"]:
    """Give a figure of so many inches, in the style of all saved plots."""
    from matplotlib.figure import Figure

    with plot_style():
        yield Figure(size, layout=layout)


def save_figure(figure: "Figure", path: Path) -> None:
    """Write a figure in the format that the path's suffix names."""
    kind = path.suffix.lower().lstrip(".")
    if kind not in _METADATA:
        raise TopoTraceError(f"Cannot write {path.name}: a plot's name ends in .svg or .png.")
    with plot_style(), replacing(path) as partial:
        figure.savefig(partial, format=kind, dpi=_PRINT_DPI, metadata=_METADATA[kind])


def svg_address(figure: "Figure") -> str:
    """Return a figure as an address that holds it, for a page that needs no other file."""
    with plot_style(), io.BytesIO() as file:
        figure.savefig(file, format="svg", metadata=_METADATA["svg"])
        return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
