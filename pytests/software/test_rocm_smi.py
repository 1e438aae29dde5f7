"""ROCm SMI reads the virtual GPU's sysfs, and agrees with HIP."""

import json
import re
import sys

import pytest
from harness.checking import output
from harness.needs import executable, library

SIZE = 1 << 30

# Takes memory of the second GPU and gives it back, with a report before, between and after.
PROGRAM = f"""
import ctypes, json, os, subprocess, sys

hip, memory, bus = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p(), ctypes.create_string_buffer(32)
ask = [sys.argv[2], "--json", "--showmeminfo", "vram", "--showpids", "--showbus", "--showtopotype"]
reports = []
assert hip.hipSetDevice(1) == hip.hipDeviceGetPCIBusId(bus, 32, 1) == 0
assert hip.hipStreamCreate(ctypes.byref(ctypes.c_void_p())) == 0
for step in (lambda: 0, lambda: hip.hipMalloc(ctypes.byref(memory), {SIZE}), lambda: hip.hipFree(memory)):
    assert step() == 0
    reports.append(json.loads(subprocess.check_output(ask)))
print(json.dumps([os.getpid(), bus.value.decode(), reports]))
"""


def test_memory_processes_and_links(command):
    tools = library("amdhip64", "libamdhip64-dev"), executable("rocm-smi", "rocm-smi")
    printed = output(command, "vgpu", "--target", "gfx942:2", "--", sys.executable, "-c", PROGRAM, *tools)
    pid, bus, reports = json.loads(printed)

    used = [int(report["card1"]["VRAM Total Used Memory (B)"]) for report in reports]
    assert [now - used[0] for now in used] == [0, SIZE, 0]
    assert [int(report["system"][f"PID{pid}"].split(", ")[2]) for report in reports] == used
    assert reports[1]["card0"]["VRAM Total Used Memory (B)"] == "0"
    assert reports[1]["card1"]["PCI Bus"].lower() == bus
    assert reports[1]["system"]["(Topology) Link type between DRM devices 0 and 1"] == "XGMI"


@pytest.mark.parametrize("target", ["gfx90a", "gfx942"])
def test_sensors_agree_with_rocm_smi(profile, tmp_path, target):
    """Both read the GPU while it is idle."""
    program = "import ctypes, subprocess, sys; ctypes.CDLL(sys.argv[1]).hipInit(0); "
    program += "subprocess.run(sys.argv[3:], stdout=open(sys.argv[2], 'w'))"
    tools = library("amdhip64", "libamdhip64-dev"), tmp_path / "smi", executable("rocm-smi", "rocm-smi")
    with pytest.warns(UserWarning, match="no GPU work"):
        trace = profile(sys.executable, "-c", program, *tools, "--showmetrics", vgpu=target, sensors=True)
    theirs = dict(re.findall(r": (\w+)(?: \(.*?\))?: \[?(\d+)", (tmp_path / "smi").read_text()))
    names = {
        "power": "average_socket_power" if target == "gfx90a" else "current_socket_power",
        "clock": "current_gfxclk" if target == "gfx90a" else "current_gfxclks",
        "memory_clock": "current_uclk",
        "temperature": "temperature_hotspot",
        "memory_temperature": "temperature_mem",
    }
    ours = trace.sensors.to_pylist()[-1]
    assert {column: ours[column] for column in names} == {
        column: int(theirs[name]) for column, name in names.items()
    }
