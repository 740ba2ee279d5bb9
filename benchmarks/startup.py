"""Start-up: help, the first result cold and warm, a read-only install, and memory per pixel.

python benchmarks/startup.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import topotrace

FIRST = "import topotrace as tt, skimage.data as d; tt.{}(d.coins())[:1]"
IN_DOCK = """
import time, skimage.data
from napari.components import ViewerModel
from qtpy.QtCore import QEventLoop
from qtpy.QtWidgets import QApplication
from topotrace.gui.tools.proposing import ProposeTool
from topotrace.gui.widgets.trace import TraceDock
application, viewer = QApplication([]), ViewerModel()
viewer.add_image(skimage.data.coins())
start, busy = time.perf_counter(), time.process_time()
dock = TraceDock(viewer)
tool = dock.session.tool(ProposeTool)
tool.propose()
while not (tool.last and dock.session.view.settled):
    application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
print(f"{time.perf_counter() - start:.2f} s ({time.process_time() - busy:.2f} s of processor)")
dock.session.close()
"""
MEMORY = """
import resource, fields, numpy as np, topotrace as tt
def seeds(image):
    marks = np.zeros(image.shape, np.uint8)
    marks[np.unravel_index(image.argmax(), image.shape)] = 2
    return marks
def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
run = lambda image: tt.{call}
tile = fields.nuclei((512, 512))
run(tile)
before, image = peak(), np.tile(tile, (4, 4))
run(image)
print(round((peak() - before) / (image.size - tile.size)))
"""


def seconds(*arguments, **environment):
    start = time.perf_counter()
    command = [sys.executable, *arguments]
    subprocess.run(command, env=os.environ | environment, check=True, stdout=subprocess.DEVNULL)
    return f"{time.perf_counter() - start:.2f} s"


def first_propose_in_dock(cache):
    """From opening the dock until the candidates are shown. napari's own kernels count too."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "QT_QPA_PLATFORM": "offscreen"}
    command = [sys.executable, "-c", IN_DOCK]
    return subprocess.check_output(command, env=environment, text=True).strip()


def main(scratch):
    print("topotrace --help:", min(seconds("-m", "topotrace", "--help") for _ in range(5)))
    cold, warm = (first_propose_in_dock(scratch / "dock") for _ in range(2))
    print(f"the first Propose in the dock: cold {cold}, warm {warm}")
    # A file in the place of each __pycache__ stops even root from writing there.
    package = shutil.copytree(
        Path(topotrace.__file__).parent,
        scratch / "topotrace",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    fresh = {"PYTHONPATH": str(scratch), "XDG_CACHE_HOME": str(scratch / "cache")}
    for name in ("propose", "segment"):
        fresh["XDG_CACHE_HOME"] += name
        cold, warm = (seconds("-c", FIRST.format(name), **fresh) for _ in range(2))
        print(f"the first {name}, read-only install: cold {cold}, warm {warm}")
    fresh["XDG_CACHE_HOME"] += "all"
    every = "from topotrace.warm_up import warm_up; list(warm_up())"
    cold, warm = (seconds("-c", every, **fresh) for _ in range(2))
    print(f"all kernels, as when a dock opens: cold {cold}, warm {warm}")
    for call in ("propose(image)", "segment(image)", "cut(image, seeds(image))"):
        code = [sys.executable, "-c", MEMORY.format(call=call)]
        peak = subprocess.check_output(code, cwd=Path(__file__).parent, text=True)
        print(f"{call}: {peak.strip()} bytes a pixel")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
