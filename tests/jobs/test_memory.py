"""Memory follows the channels that are outlined on, and a batch counts its workers by it."""

import numpy as np
import pytest
from batches import InProcess, counts, save_discs

import topotrace as tt
from topotrace.batch import run
from topotrace.batch.job import Job
from topotrace.batch.local_pool import BYTES_PER_WORKER
from topotrace.batch.results import Results
from topotrace.io.images import ImageFile, open_image
from topotrace.jobs.driver import memory_needed


def needed(side, count, **image):
    source = ImageFile("a", np.broadcast_to(0, (side, side, count)), "YX")
    return memory_needed(source, {None: tt.Group(tt.Recipe(image=image))}, 2048)


def test_the_estimate_grows_with_the_channels_in_use_and_stops_at_a_tile():
    assert needed(2048, 1) < needed(2048, 40, channels=1) < needed(2048, 40)
    assert needed(50_000, 3) == needed(10_000, 3) <= BYTES_PER_WORKER < needed(2048, 40)


@pytest.mark.parametrize("tile", [2048, 48], ids=["whole", "tiled"])
def test_an_image_that_needs_more_memory_waits_until_it_is_reserved(tmp_path, monkeypatch, tile):
    monkeypatch.setattr(run, "BYTES_PER_WORKER", 1)
    reserved, runner = [], InProcess()
    runner.reserve = reserved.append
    source = save_discs(tmp_path / "a.png", 3)
    job = Job(Results(tmp_path / "out"), {None: tt.Group()}, tile=tile)
    list(run.run_batch([source], job, runner))
    assert reserved == [memory_needed(open_image(source), job.groups, tile)]
    assert counts(tmp_path / "out") == {"a": 3}
