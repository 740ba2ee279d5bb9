# /// script
# dependencies = ["traccuracy>=0.4.3"]
# ///
"""Score result folders of the Cell Tracking Challenge: `uv run ctc_scores.py TRUTH RESULT...`.

traccuracy pins click, so this runs in an environment of its own and does not import TopoTrace.
"""

import sys
from pathlib import Path

from traccuracy import run_metrics
from traccuracy.loaders import load_ctc_data
from traccuracy.matchers import CTCMatcher
from traccuracy.metrics import CTCMetrics


def main(truth, *results):
    for result in results:
        graphs = load_ctc_data(truth), load_ctc_data(result)
        (scores,), _ = run_metrics(*graphs, CTCMatcher(), [CTCMetrics()])
        figures = (f"{name} {scores['results'][name]:.3f}" for name in ("DET", "LNK", "TRA"))
        print(Path(result).name, *figures)


if __name__ == "__main__":
    main(*sys.argv[1:])
