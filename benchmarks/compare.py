"""The window's speed and the first Propose, as ratios to another version's, in one run.

python benchmarks/compare.py DATA OTHER

OTHER is a git revision or a checkout, which must work in this environment. Each version runs its
own `window.py`, and this `startup.py`. It needs a screen or Xvfb, and an otherwise idle machine.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parents[1]
FIGURE = re.compile(r"^(.+): (?:median )?([\d.]+) (m?s)\b", re.MULTILINE)


def checkout(other, scratch):
    """Return the folder itself, or one that holds the files of a revision."""
    if Path(other).is_dir():
        return Path(other).resolve()
    archive = subprocess.check_output(["git", "archive", other], cwd=HERE)
    subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
    return Path(scratch)


def seconds_by_name(root, *arguments):
    """Run Python on a version's source, and return the figures that it prints."""
    paths = [str(root / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]
    with tempfile.TemporaryDirectory() as autosave:
        own = {"PYTHONPATH": os.pathsep.join(paths), "TOPOTRACE_AUTOSAVE": autosave}
        output = subprocess.check_output(
            [sys.executable, *arguments], cwd=root / "benchmarks", env=os.environ | own, text=True
        )
    return {
        name: float(number) / (1000 if unit == "ms" else 1)
        for name, number, unit in FIGURE.findall(output)
    }


def window(root, data):
    return seconds_by_name(root, "window.py", data.resolve())


def startup(root, _):
    return seconds_by_name(root, HERE / "benchmarks" / "startup.py", "--propose")


def print_ratios(ours, theirs):
    """Print a line for each figure. One that ends in brackets is held against that without them."""
    for name, seconds in ours.items():
        other = theirs.get(name) or theirs.get(name.partition(" (")[0])
        against = f"{1e3 * other:9.0f} {seconds / other:6.2f}" if other else ""
        print(f"{name:<85} {1e3 * seconds:9.0f} {against}", flush=True)


def main():
    parts = {"window": window, "startup": startup}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("other", help="a git revision or a checkout")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    print(f"{'':<85} {'this, ms':>9} {'other, ms':>9} {'ratio':>6}")
    with tempfile.TemporaryDirectory() as scratch:
        roots = HERE, checkout(arguments.other, scratch)
        for name in [arguments.only] if arguments.only else parts:
            print_ratios(*(parts[name](root, arguments.data) for root in roots))


if __name__ == "__main__":
    main()
