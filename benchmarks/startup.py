"""Start-up: help, the first result cold and warm, and memory per pixel.

python benchmarks/startup.py [--propose]

With `--propose` it times only the first Propose. `compare.py` gives that as ratios.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import topotrace

IMAGES = {"grey": "skimage.data.coins()", "colour": "skimage.data.immunohistochemistry()"}
IN_SCRIPT = """
import time
start = time.perf_counter()
import skimage.data, topotrace as tt
{}
print(time.perf_counter() - start, time.process_time())
"""
OTHER_CALLS = {
    "a script's first segment": "tt.segment(skimage.data.coins())",
    "a script's first click": "tt.Picker(skimage.data.coins()).outline([(50, 100, True)])",
    "all kernels": "from topotrace.warm_up import warm_up; list(warm_up())",
}
# From opening the dock until the candidates are shown. napari's own kernels count too.
IN_DOCK = """
import time, skimage.data
from napari.components import ViewerModel
from qtpy.QtCore import QEventLoop
from qtpy.QtWidgets import QApplication
from topotrace.gui.tools.proposing import ProposeTool
from topotrace.gui.widgets.trace import TraceDock
application, viewer = QApplication([]), ViewerModel()
viewer.add_image({})
start, busy = time.perf_counter(), time.process_time()
dock = TraceDock(viewer)
tool = dock.session.tool(ProposeTool)
tool.propose()
while not (tool.last and dock.session.view.settled):
    application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
print(time.perf_counter() - start, time.process_time() - busy)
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


def install(folder):
    """Copy the package as pip installs it, and return the environment that runs it cold."""
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(topotrace.__file__).parent, folder / "topotrace", ignore=ignored)
    compileall.compile_dir(package, quiet=1)
    kept = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    own = {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder / "cache")}
    return kept | own | {"QT_QPA_PLATFORM": "offscreen"}


def print_times(name, code):
    """Run the code twice in a new install. The processor's time leaves out child processes."""
    with tempfile.TemporaryDirectory() as folder:
        environment = install(Path(folder))
        for state in ("after installing", "at the next start"):
            output = subprocess.check_output([sys.executable, "-c", code], env=environment)
            waited, busy = map(float, output.split())
            print(f"{name}, {state}: {waited:.2f} s")
            print(f"{name}, {state}, processor: {busy:.2f} s", flush=True)


def time_propose():
    for kind, image in IMAGES.items():
        print_times(f"the first Propose in the dock, {kind}", IN_DOCK.format(image))
        print_times(
            f"a script's first propose, {kind}", IN_SCRIPT.format(f"tt.propose({image})[:1]")
        )


def help_seconds():
    start = time.perf_counter()
    subprocess.check_output([sys.executable, "-m", "topotrace", "--help"])
    return time.perf_counter() - start


def main():
    time_propose()
    if "--propose" in sys.argv:
        return
    for name, call in OTHER_CALLS.items():
        print_times(name, IN_SCRIPT.format(call))
    print(f"topotrace --help: {min(help_seconds() for _ in range(5)):.2f} s")
    for call in ("propose(image)", "segment(image)", "cut(image, seeds(image))"):
        code = [sys.executable, "-c", MEMORY.format(call=call)]
        peak = subprocess.check_output(code, cwd=Path(__file__).parent, text=True)
        print(f"{call}: {peak.strip()} bytes a pixel")


if __name__ == "__main__":
    main()
