"""Small batches that run in the test's own process."""

import csv
from collections import Counter

import imageio.v3 as iio
import numpy as np

import topotrace as tt
from topotrace.batch.job import Job
from topotrace.batch.joining import write_tables
from topotrace.batch.results import Results
from topotrace.batch.run import find_inputs, run_batch

_REMADE = ("report.html", "summary.csv", "TABLES_INCOMPLETE.txt")


class InProcess:
    def close(self):
        pass

    def reserve(self, size):
        pass

    def map(self, function, tasks):
        for task in tasks:
            try:
                outcome = function(task)
            except Exception as error:
                outcome = error
            yield task, outcome


def save_discs(path, count):
    rows, columns = np.mgrid[:64, :168]
    inside = sum(np.hypot(rows - 30, columns - 22 - 40 * n) < 13 for n in range(count))
    noise = np.random.default_rng(count).integers(0, 8, rows.shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    iio.imwrite(path, (180 * inside + 30 + noise).astype(np.uint8))
    return path


def start(source, out, **options):
    job = Job(Results(out), {None: tt.Group(tt.Recipe().with_options(**options))})
    return run_batch(find_inputs([source]), job, InProcess())


def run(source, out, **options):
    return list(start(source, out, **options))


def correct(result, regions):
    """Save a correction and then the tables, as the dock does."""
    notes = result.correct(regions)
    write_tables(result.results)
    return notes


def counts(out):
    with (out / "measurements.csv").open(encoding="utf-8-sig") as file:
        return Counter(row["image"] for row in csv.DictReader(file))


def contents(folder):
    """Return the files of a folder, but for those that any run makes anew from the records."""
    paths = [path for path in folder.iterdir() if path.name not in _REMADE]
    return {path.name: path.read_bytes() for path in paths if path.is_file()}
