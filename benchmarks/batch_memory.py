"""Memory over a batch of 250 images, and over one generated 20,000² field of nuclei.

python benchmarks/batch_memory.py [batch | field | seams]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import tifffile
from common import f1
from fields import nuclei


def watched(*arguments):
    """Run the command; give its seconds, and the largest process's MB ten times a second."""
    command = [sys.executable, "-m", "topotrace", "segment", *map(str, arguments)]
    start, sizes = time.perf_counter(), []
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                sizes.append(max(p.memory_info().rss for p in (process, *process.children())) / 1e6)
            except psutil.Error:
                continue
            time.sleep(0.1)
    return time.perf_counter() - start, np.array(sizes)


def batch(folder):
    for number in range(250):
        tifffile.imwrite(folder / f"{number}.tif", nuclei((256, 256), seed=number))
    seconds, sizes = watched(folder, "--out", folder / "out")
    peaks = [round(part.max()) for part in np.array_split(sizes, 4)]
    print(f"250 images: {seconds:.0f} s; peak MB of any process by quarter of the run: {peaks}")


def field(folder):
    side, tile = 20_000, 512
    corners = [(r, c) for r in range(0, side, tile) for c in range(0, side, tile)]
    tiles = (nuclei((tile, tile), corner, spacing=64) for corner in corners)
    tifffile.imwrite(
        folder / "f.tif",
        tiles,
        shape=(side, side),
        dtype="uint8",
        tile=(tile, tile),
        compression="zstd",
    )
    seconds, sizes = watched(folder / "f.tif", "--out", folder)
    found = len((folder / "measurements.csv").read_text("utf-8").splitlines()) - 1
    print(f"20,000²: {found} nuclei in {seconds:.0f} s; peak MB of any process: {sizes.max():.0f}")


def seams(folder):
    tifffile.imwrite(folder / "f.tif", nuclei((2048, 2048)))
    for tile in (512, 4096):
        watched(folder / "f.tif", "--out", folder / str(tile), "--tile", tile)
    tiled, whole = (tifffile.imread(folder / f"{tile}/f.labels.tif") for tile in (512, 4096))
    print(f"tiled against whole: F1 {f1(tiled, whole):.4f} over {whole.max()} nuclei")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("batch", "field", "seams"):
        with tempfile.TemporaryDirectory() as scratch:
            {"batch": batch, "field": field, "seams": seams}[part](Path(scratch))
