"""Track generated films, and have traccuracy score their Cell Tracking Challenge export.

    python benchmarks/tracking.py [--seeds 3]

The true tracks are exported too. They must score 1, or else the export itself is at fault.
"""

import argparse
import subprocess
import sys
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import numpy as np
import tifffile

import topotrace as tt
from topotrace.imaging.arrays import stack_of
from topotrace.io.exports import export
from topotrace.parameters import Recipe

HERE = Path(__file__).parent
FIRST_SEED = 9000  # far from those that anything was fitted on


def write_truth(folder, film):
    """Write the truth without TopoTrace's writer. A cell that comes back gets a new label."""
    folder.mkdir()
    free, lines, latest = count(1), [], {}
    for frame, labels in enumerate(film.labels):
        mask = np.zeros(labels.shape, np.uint16)
        for cell in np.unique(labels[labels > 0]).tolist():
            if cell not in latest or latest[cell][2] < frame - 1:
                parent = latest.get(cell) or latest.get(film.mothers.get(cell)) or [0]
                latest[cell] = [next(free), frame, frame, parent[0]]
                lines.append(latest[cell])
            latest[cell][2] = frame
            mask[labels == cell] = latest[cell][0]
        tifffile.imwrite(folder / f"man_track{frame:03}.tif", mask)
    np.savetxt(folder / "man_track.txt", lines, "%d")
    return folder


def write_result(folder, film, regions):
    recipe = Recipe.model_validate({"export": {"ctc": True, "measurements": False}})
    export(folder, stack_of(film.movie, "T"), regions, [], recipe)
    with ZipFile(f"{folder}.ctc.zip") as archive:
        archive.extractall(folder)
    return folder


def main():
    sys.path.append(str(HERE.parent))
    from training.generated_films import LOOKS, generated_film

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="films of each look")
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().seeds)
    for look, seed in ((look, seed) for look in LOOKS for seed in seeds):
        film = generated_film(seed, look)
        regions = tt.from_labels(film.labels)
        results = {
            "true": [r.with_attributes(mother=film.mothers.get(r.label)) for r in regions],
            "found": tt.segment_stack(film.movie, axis="T"),
        }
        with TemporaryDirectory() as scratch:
            truth = write_truth(Path(scratch, "TRA"), film)
            folders = [write_result(Path(scratch, x), film, own) for x, own in results.items()]
            command = ["uv", "run", "--quiet", HERE / "ctc_scores.py", truth, *folders]
            scored = subprocess.run(command, capture_output=True, text=True)
        if scored.returncode:
            sys.exit(scored.stderr)
        print(look, seed, *scored.stdout.splitlines(), sep="   ", flush=True)


if __name__ == "__main__":
    main()
