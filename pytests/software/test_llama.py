"""llama.cpp, with the model of examples/tiny_llama.py."""

import collections
import contextlib
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import wavetap
from harness.checking import output, whole
from harness.live import job, until
from harness.needs import COMMAND, ROOT, executable, missing
from harness.serving import STANDBY
from harness.tables import own_kernels, rows

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
TOKENS = 8


@pytest.fixture
def complete(tmp_path):
    """The command, but for where it is to run."""
    model = tmp_path / "tiny.gguf"
    output(sys.executable, ROOT / "examples/tiny_llama.py", model)
    program = executable("llama-completion", "llama.cpp-tools")
    return [program, "-m", model, "-p", "wave", "-n", str(TOKENS), "--temp", "0", "--threads", "1"]


@pytest.fixture
def on_rocm7(tmp_path):
    """Debian links the HIP back end to ROCm 6.4. This gives it ROCm 7's libraries under those names."""
    if not list(LIBRARIES.glob("ggml/*/libggml-hip.so")):
        missing("Debian's libggml0-backend-hip")
    (tmp_path / "libamdhip64.so.6").symlink_to(LIBRARIES / "libamdhip64.so.7")
    (tmp_path / "librocblas.so.4").symlink_to(LIBRARIES / "librocblas.so.5")
    (tmp_path / "rocblas").symlink_to(LIBRARIES / "rocblas")  # Its kernels, which it seeks beside itself.
    return {"LD_LIBRARY_PATH": str(tmp_path)}


def test_completion(both_ways, complete, on_rocm7):
    # HIP logs a graph's kernels only once, so the run that gives the count launches each by itself.
    runs = both_ways(*complete, "-ngl", "99", env=on_rocm7, untraced_env={"GGML_CUDA_DISABLE_GRAPHS": "1"})
    assert re.search(r"HIP Version: 7\.", runs.log)
    assert runs.output == output(*complete, "--device", "none", env=on_rocm7, input="")
    _prompt, *words = runs.output.split()
    assert len(words) == TOKENS
    assert len(set(words)) > TOKENS / 2, "a model that repeats itself would agree by chance"
    assert runs.traced_kernels() == runs.logged_kernels()
    asked = re.findall(r"hipMemcpy\w* \( \w+, \w+, (\d+), hipMemcpy(Host|Device)To(Host|Device)", runs.log)
    assert runs.traced_copies() == collections.Counter(
        (f"{source}_to_{destination}".upper(), int(size)) for size, source, destination in asked
    )
    assert {source for _, source, _ in asked} == {"Host", "Device"}

    # Each token but the first few is one launch of the same graph.
    launches = {call["correlation_id"]: [] for call in rows(runs.trace.api, name="hipGraphLaunch")}
    for kernel in own_kernels(runs.trace):
        launches.get(kernel["correlation_id"], []).append(kernel["name"])
    first, *others = launches.values()
    assert len(others) >= TOKENS / 2
    assert first
    assert others == [first] * len(others)


def resident_bytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


@pytest.mark.timeout(3600)
@pytest.mark.filterwarnings("ignore::wavetap.TraceWarning")  # A short window may lie within one slow kernel.
def test_windows_on_a_busy_server(complete, on_rocm7):
    """WAVETAP_TEST_WINDOWS gives their number. With -s, this prints the figures for docs/performance.md."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask():
        body = {"prompt": "wave", "n_predict": TOKENS, "temperature": 0, "cache_prompt": False}
        with (
            contextlib.suppress(OSError),
            direct.open(f"http://127.0.0.1:{port}/completion", json.dumps(body).encode(), 120) as answer,
        ):
            return json.load(answer)["content"]

    words = [
        executable("llama-server", "llama.cpp-tools"),
        *complete[1:3],
        "-ngl",
        99,
        "--parallel",
        1,
        "--threads",
        1,
    ]
    words += ["--host", "127.0.0.1", "--port", port]
    with job(COMMAND, *STANDBY, *words, env=os.environ | on_rocm7, stderr=subprocess.DEVNULL) as server:
        expected = until(lambda: server.poll() is not None or ask())
        with wavetap.attach(server.pid) as one_request:
            assert ask() == expected
        trace = whole(one_request.trace)
        replayed = [k for k in own_kernels(trace) if k["graph"]]
        assert len(replayed) > 10 * TOKENS
        assert all(k["graph_node"] is not None and k["stream"] is not None for k in replayed)
        pid, starts, sizes, kernels = trace.processes["pid"][0].as_py(), [], [], 0
        count = int(os.environ.get("WAVETAP_TEST_WINDOWS", 8))
        with ThreadPoolExecutor(8) as clients:
            answers = [
                clients.submit(lambda: {ask() for _ in iter(lambda: len(sizes) < count, False)})
                for _ in range(8)
            ]
            try:
                for _ in range(count):
                    began = time.monotonic()
                    with wavetap.attach(pid) as window:
                        starts.append(time.monotonic() - began)
                        time.sleep(0.05)
                    window.trace.check()
                    kernels += window.trace.kernels.num_rows
                    sizes.append(resident_bytes(pid) >> 20)
            finally:
                count = 0
        assert set.union(*(answer.result() for answer in answers)) == {expected}
        server.terminate()
    assert kernels > 0
    print(f"\n{kernels} kernels; MiB at each tenth: {sizes[:: max(len(sizes) // 10, 1)]}, last {sizes[-1]}")
    print(
        "Start in ms, at each tenth:",
        [round(1e3 * s) for s in statistics.quantiles(starts, n=10)],
        round(1e3 * max(starts)),
    )
