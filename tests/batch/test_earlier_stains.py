import shutil
from pathlib import Path

from batches import InProcess

import topotrace as tt
from topotrace.batch.job import Job
from topotrace.batch.results import Results
from topotrace.batch.run import find_inputs, run_batch

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_stains_of_format_2_stand_and_are_said_to_be_on_another_scale(tmp_path):
    shutil.unpack_archive(FIXTURES / "format-2-stains.results.zip", tmp_path)
    source, out = tmp_path / "in", tmp_path / "out"
    job = tt.load_job(out / "a.recipe.json")
    (report,) = run_batch(find_inputs([source]), Job(Results(out), job), InProcess())
    assert "already done" in report.words and "another scale" in report.words
