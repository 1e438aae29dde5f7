"""--sensors, on the virtual GPU's model: 50 W when idle, and 250 W while a kernel runs."""

import gzip
import json
import os

import pytest
import wavetap
from harness.building import recent
from harness.checking import whole
from harness.pftrace import Timeline
from harness.serving import serving
from harness.tables import only, rows

WORK = (
    "time.sleep(0.4), roctx.roctxRangePushA(b'step'), client.client_block(0), time.sleep(1), "
    "client.client_release(), client.client_sync(), roctx.roctxRangePop(), time.sleep(0.4)"
)


@pytest.fixture(scope="module")
def trace(builder, tmp_path_factory):
    path = tmp_path_factory.mktemp("sensors") / "t.wavetap"
    flags = ["run", "--vgpu", "gfx90a:2", "--no-summary", "--sensors=50", "-o", path.with_suffix(""), "--"]
    with serving(recent(builder), flags) as server:
        server("client.client_total()")
        server(WORK)
    return whole(wavetap.open(path))


def test_readings_follow_the_gpus_work(trace):
    kernel = only(trace.kernels, name="await(int*)")
    own, other = (rows(trace.sensors, "time", gpu_index=index) for index in (0, 1))
    during = sorted(s["power"] for s in own if kernel["start"] + 0.1e9 < s["time"] < kernel["end"])
    assert during[len(during) // 2] == 250
    assert (own[-1]["power"], own[-1]["busy"], own[-1]["throttled"], own[-1]["memory_busy"]) == (
        50,
        0,
        0,
        None,
    )
    assert max(s["memory_used"] for s in own) > 0
    assert {s["power"] for s in other} == {50}
    assert sorted(s["period"] for s in own)[len(own) // 2] == pytest.approx(20e6, rel=0.25)


def test_a_step_has_the_energy_of_its_gpu(trace):
    step = only(trace.steps())
    assert step["energy"] == pytest.approx(250 * step["kernel_time"] / 1e9, rel=0.25)
    assert only(trace.range_times())["energy"] == step["energy"]
    assert only(trace.gpu_sensors(), gpu_index=1)["mean_power"] == 50
    assert "Power, clocks and temperature" in trace.summary()


def test_the_timelines_have_them(trace, tmp_path):
    middle = only(trace.kernels, name="await(int*)")["start"] + 500_000_000
    (perfetto,) = trace.export("pftrace", tmp_path)
    assert Timeline(perfetto).level("GPU 1 power (W)", middle) == 50
    (chrome,) = trace.export("chrome", tmp_path)
    events = json.loads(gzip.decompress(chrome.read_bytes()))["traceEvents"]
    assert {e["args"]["MHz"] for e in events if e["name"] == "GPU 0 clock (MHz)"} == {800, 1700}


def test_a_window_and_rocprof_syss_settings(builder, cli, tmp_path):
    with serving(recent(builder), ["run", "--vgpu", "gfx942:2", "--standby", "--"]) as server:
        server("client.client_calls(1), client.client_sync()")
        with pytest.warns(wavetap.TraceWarning, match="no GPU work"):
            assert set(
                wavetap.attach(server.pid, duration=0.3, sensors=True).sensors["gpu_index"].to_pylist()
            ) == {0, 1}
        for name, settings, want in [
            ("one", {"SAMPLING_GPUS": "1"}, {1}),
            ("off", {"USE_AMD_SMI": "OFF"}, set()),
        ]:
            env = os.environ | {f"ROCPROFSYS_{key}": value for key, value in settings.items()}
            assert "no effect" not in cli("attach", server.pid, "--for", 0.3, "-o", name, env=env).stderr
            assert set(wavetap.open(tmp_path / f"{name}.wavetap").sensors["gpu_index"].to_pylist()) == want
