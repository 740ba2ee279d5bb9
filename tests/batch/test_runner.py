"""Workers on this machine and on a local dask cluster."""

import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from topotrace import machine
from topotrace.batch import local_pool
from topotrace.batch.runner import Runner
from topotrace.errors import TopoTraceError

THREADS_IN_LIBRARIES = (
    "[pool['num_threads'] for pool in "
    "(__import__('scipy.linalg'), __import__('threadpoolctl'))[1].threadpool_info()]"
)
THREADS_SIDE_BY_SIDE = (
    "len(set(__import__('topotrace.threads').threads.run_in_parallel(4 * [lambda: "
    "__import__('time').sleep(0.05) or __import__('threading').get_ident()])))"
)
SCHEDULER_WITHOUT_TOPOTRACE = """
import asyncio, sys
sys.modules["topotrace"] = None
from distributed import Scheduler

async def serve():
    async with Scheduler(host="127.0.0.1", port=0, dashboard_address="127.0.0.1:0") as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()

asyncio.run(serve())
"""


def test_windows_gets_no_more_workers_than_it_allows(monkeypatch):
    monkeypatch.setattr(local_pool, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(machine, "cores", lambda: 128)
    monkeypatch.setattr(machine, "memory_for_workers", lambda: 10**12)
    assert [Runner(asked).workers for asked in (None, 100, 8)] == [61, 61, 8]


@pytest.mark.parametrize(("gigabytes", "workers"), [(0, 1), (4, 3), (500, 16)])
def test_the_default_workers_fit_the_cores_and_the_memory(monkeypatch, gigabytes, workers):
    monkeypatch.setattr(machine, "cores", lambda: 16)
    monkeypatch.setattr(machine, "memory_for_workers", lambda: gigabytes * 10**9)
    assert Runner().workers == workers
    assert Runner(20).workers == 20


def test_fewer_workers_take_tasks_that_need_more_memory(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 16)
    monkeypatch.setattr(machine, "memory_for_workers", lambda: 8 * 10**9)
    automatic, chosen = Runner(), Runner(5)
    for runner in (automatic, chosen):
        runner.reserve(3 * 10**9)
    assert (automatic.workers, chosen.workers) == (2, 5)


def test_a_worker_keeps_to_one_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    with Runner(1) as runner:
        outcomes = dict(runner.map(eval, [THREADS_IN_LIBRARIES, THREADS_SIDE_BY_SIDE]))
    assert set(outcomes[THREADS_IN_LIBRARIES]) == {1}
    assert outcomes[THREADS_SIDE_BY_SIDE] == 1


def test_a_runner_ends_its_own_children_and_no_others():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        assert other.submit(abs, -1).result() == 1
        before = set(multiprocessing.active_children())
        with Runner(1) as runner:
            assert list(runner.map(abs, [-2])) == [(-2, 2)]
        assert set(multiprocessing.active_children()) == before
        assert other.submit(abs, -3).result() == 3


@contextmanager
def process(*arguments):
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as child:
        try:
            yield child
        finally:
            child.kill()


def test_on_dask_a_task_that_kills_its_worker_fails_alone():
    distributed = pytest.importorskip("distributed")
    killer = "__import__('time').sleep(0.2) or __import__('os')._exit(1)"
    neighbour = "__import__('time').sleep(0.6) or 7"
    with (
        # A busy machine may take long to restart a worker, and the cluster would then close it.
        pytest.importorskip("dask").config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"allowed_failures": 0},
        ) as cluster,
        Runner(scheduler=cluster.scheduler_address) as runner,
    ):
        outcomes = dict(runner.map(eval, [killer, neighbour]))
    assert outcomes[neighbour] == 7
    assert "died" in str(outcomes[killer])


def test_a_scheduler_needs_no_topotrace_and_its_loss_is_told_plainly():
    pytest.importorskip("distributed")
    with process("-c", SCHEDULER_WITHOUT_TOPOTRACE) as scheduler:
        address = scheduler.stdout.readline().strip()
        options = ["--no-nanny", "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        with (
            process("-m", "distributed.cli.dask_worker", address, *options),
            Runner(1, address) as runner,
        ):
            ((_, made),) = runner.map(TopoTraceError, ["made"])
            assert repr(made) == "TopoTraceError('made')"
            ((_, raised),) = runner.map(exec, ["raise __import__('topotrace').TopoTraceError(1)"])
            assert repr(raised) == "TopoTraceError(1)"

            outcomes = runner.map(time.sleep, [0, 60])
            assert next(outcomes) == (0, None)
            scheduler.kill()
            with pytest.raises(TopoTraceError, match=r"scheduler.*lost.*resume"):
                next(outcomes)
            with pytest.raises(TopoTraceError, match="lost"):
                next(runner.map(abs, [1]))
