"""The questions on a Dask cluster of two workers, for a job of 64 ranks."""

import collections
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import distributed
import pytest
import wavetap
from harness.building import release
from harness.launchers import RUN, finish, slurm, start
from harness.tables import by, counts, rows
from wavetap._read.questions import Questions

RANKS, STEPS = 64, 3
# HIP is slow to start, so by default only every ninth rank uses the GPU.
ON_GPU = range(RANKS) if os.environ.get("WAVETAP_TEST_ALL_ON_GPU") else range(0, RANKS, 9)


@pytest.fixture(scope="module")
def local(builder, tmp_path_factory):
    directory, program = tmp_path_factory.mktemp("job"), release("system", builder).program("ranks")
    gpu, host = ["--vgpu=gfx90a", "--runtime-trace", "--", program, STEPS], [builder.markers(), "nest"]
    for first in range(0, RANKS, 8):
        words = {r: [*RUN, "-o", "t", *(gpu if r in ON_GPU else host)] for r in range(first, first + 8)}
        finish([start(words[rank], slurm(rank, RANKS), directory) for rank in words])
    return wavetap.open(directory / "t.wavetap")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dask")
    file = directory / "scheduler.json"
    with contextlib.ExitStack() as stack:

        def dask(*words):
            loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            env = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(directory)}
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-m", "dask", *words, *loopback], env=env)
            )
            stack.callback(process.kill)
            return process

        scheduler, address = dask("scheduler", "--port", "0", "--scheduler-file", file), None
        while address is None:
            assert scheduler.poll() is None
            time.sleep(0.05)
            with contextlib.suppress(FileNotFoundError, json.JSONDecodeError):
                address = json.loads(file.read_text())["address"]
        for _ in range(2):
            dask("worker", address, "--no-nanny", "--nthreads", "1", "--memory-limit", "0")
        client = stack.enter_context(distributed.Client(address, timeout=120))
        client.wait_for_workers(2, timeout=200)
        yield client


def test_skew_is_that_of_the_ranks_rows(local):
    rank = {key: row["rank"] for key, row in by(local.processes, "process").items()}
    times = collections.Counter()
    for kernel in rows(local.kernels, name="solve"):
        times[rank[kernel["process"]]] += kernel["duration"]
    (row,) = local.kernel_skew("solve").to_pylist()
    assert (row["ranks"], row["count"]) == (len(ON_GPU), STEPS * len(ON_GPU))
    assert (row["min"], row["max"]) == (min(times.values()), max(times.values()))
    assert times[row["slowest_rank"]] == row["max"]
    assert local.step_skew("^step$")["ranks"].to_pylist() == [len(ON_GPU)] * STEPS


def test_every_answer_is_the_local_one(local, client):
    remote = wavetap.open(local.path, client=client)
    for name in (name for name in vars(Questions) if not name.startswith("_")):
        assert getattr(remote, name)().equals(getattr(local, name)(), check_metadata=True), name
    narrowed = {"range": "step", "per_step": True, "processes": local.processes["process"].to_pylist()[:20]}
    assert remote.kernel_skew(**narrowed).equals(local.kernel_skew(**narrowed))
    assert (remote.summary(), remote.complete) == (local.summary(), True)
    starts = sorted(local.kernels["start"].to_pylist())
    zero = min(min(table["start"].to_pylist()) for table in (local.api, local.markers))
    window = {"start": f"{starts[len(starts) // 2] - zero}ns"}
    assert 0 < sum(remote.top_kernels(**window)["count"].to_pylist()) < len(starts)
    for name in ("top_kernels", "gpu_busy", "range_times"):
        assert getattr(remote, name)(**window).equals(getattr(local, name)(**window)), name
    assert remote.summary(**window) == local.summary(**window) != local.summary()
    assert "64 processes of 64 ranks" in local.summary()
    with pytest.raises(wavetap.UsageError, match="no marker range"):
        remote.top_kernels(range="absent")


def test_a_damaged_or_replaced_trace(local, client, tmp_path):
    path = shutil.copytree(local.path, tmp_path / "t.wavetap")
    shutil.rmtree(next(path.glob("part-18-*")))
    os.truncate(next(path.glob("part-09-*/kernels.arrows")), 100)
    here, remote = wavetap.open(path), wavetap.open(path, client=client)
    assert (remote.summary(), remote.complete) == (here.summary(), False)
    assert remote.top_kernels().equals(here.top_kernels(), check_metadata=True)
    finish([start([*RUN, "-o", "t", "--overwrite", "true"], slurm(0, 2, step=1), tmp_path)])
    with pytest.raises(wavetap.Error, match="was replaced"):
        remote.top_kernels()


def test_to_dask(local, client):
    kernels = wavetap.open(local.path, client=client).to_dask("kernels")
    assert kernels.npartitions == RANKS
    assert kernels.groupby("name").size().compute().to_dict() == counts(local.kernels)
    columns = ["process", "name", "start", "range"]
    assert kernels[columns].compute().to_dict("records") == local.kernels.select(columns).to_pylist()


def test_a_trace_of_one_process(builder, profile, client):
    trace = profile(builder.markers(), "nest", vgpu=None)
    assert wavetap.open(trace.path, client=client).range_times().equals(trace.range_times())
    markers = trace.to_dask("markers")
    del trace
    assert (len(markers), markers["end"].isna().sum().compute()) == (5, 1)


def test_a_worker_is_killed_part_way(local, client, tmp_path):
    """This test comes last, since it leaves the cluster with one worker."""

    class DieOnce(distributed.WorkerPlugin):
        done = 0

        def transition(self, key, start, finish, **_):
            self.done += (start, finish) == ("executing", "memory")
            if self.done == 10:
                with contextlib.suppress(FileExistsError):
                    (tmp_path / "killed").mkdir()
                    os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(DieOnce())
    assert wavetap.open(local.path, client=client).range_times().equals(local.range_times())
    assert (tmp_path / "killed").exists()
