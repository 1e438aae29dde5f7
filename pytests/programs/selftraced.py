"""selftraced.py CLIENT HIP MODULE SCENARIO...: a process that captures itself, and checks what it gets.

It needs pytests/ in PYTHONPATH.
"""

import collections
import contextlib
import ctypes
import faulthandler
import functools
import os
import sys
import threading
import time
import warnings
from pathlib import Path

import wavetap
from harness.checking import whole
from harness.counters import TWO_PASSES
from harness.live import until
from harness.tables import rows
from wavetap import Hooks, ThreadTrace

CLIENT, HIP, MODULE = sys.argv[1:4]
ADD = "add(int*)"
MIB = 1 << 20
GROUPS = 208  # Two for each compute unit of the virtual gfx90a, so the one that is traced has work.


@functools.cache
def client():
    return ctypes.CDLL(CLIENT)


def here(offset=0):
    return f"{__file__}:{sys._getframe(1).f_lineno + offset}"


@contextlib.contextmanager
def raises(kind, text):
    message = "nothing was raised"
    try:
        yield
    except kind as error:
        message = str(error)
    assert text in message, message


def launches_are_seen():
    with wavetap.capture() as c, wavetap.range("step"):
        client().client_launch(3, 1)
        client().client_marked()
    trace = whole(c.trace)
    calls = {call["correlation_id"]: call["name"] for call in rows(trace.api)}
    found = [(calls[k["correlation_id"]], k["range"]) for k in rows(trace.kernels, name=ADD)]
    assert found == [("hipLaunchKernel", ["step"])] * 3 + [("hipLaunchKernel", ["step", "native"])]


def loaded_inside():
    launches_are_seen()


def loaded_after():
    wavetap.arm()
    client().client_launch(1, 1)
    launches_are_seen()


def loaded_before():
    client()
    launches_are_seen()


def loaded_before_and_global():
    """As PyTorch, which also leaves its functions to be bound at their first call."""
    ctypes.CDLL(HIP, os.RTLD_GLOBAL)
    ctypes.CDLL(str(Path(CLIENT).with_name("libroctx64.so.4")), os.RTLD_GLOBAL)
    libc = ctypes.CDLL(None)
    libc.dlopen(CLIENT.encode(), os.RTLD_LAZY)
    launches_are_seen()


def loaded_by_ctypes():
    hip, pointer = ctypes.CDLL(HIP), ctypes.c_void_p()
    allocate = hip.hipMalloc
    with wavetap.capture(arguments=True) as c:
        assert allocate(ctypes.byref(pointer), ctypes.c_size_t(4096)) == 0
        assert hip.hipFree(pointer) == 0
    calls = [(call["name"], dict(call["arguments"]).get("size")) for call in rows(whole(c.trace).api)]
    assert calls == [("hipMalloc", "4096"), ("hipFree", None)]


def too_late():
    client().client_launch(1, 1)
    for attempt in (wavetap.arm, wavetap.capture().start):
        with raises(wavetap.CaptureError, "restart Python"):
            attempt()
    assert "HSA_TOOLS_LIB" not in os.environ
    assert client().client_total() == 64


def each_capture_has_its_own():
    before = client().client_total()
    for times in (2, 5):
        client().client_launch(7, 1)
        with wavetap.range("outside"), wavetap.capture() as c:
            client().client_launch(times, 1)
            launched = here(-1)
            client().client_copy(MIB)
            copied = here(-1)
        trace = whole(c.trace)
        kernels = [(k["dispatch_id"], k["name"], k["source"], k["range"]) for k in rows(trace.kernels)]
        assert kernels == [(i + 1, ADD, launched, []) for i in range(times)]
        assert [(r["bytes"], r["source"]) for r in rows(trace.copies)] == [(MIB, copied)]
        assert (trace.returncode, trace.emulated, trace.markers.num_rows) == (None, True, 0)
        assert [(p["pid"], p["exit_code"]) for p in rows(trace.processes)] == [(os.getpid(), None)]
    assert "memfd:wavetap " not in Path("/proc/self/maps").read_text()
    assert client().client_total() == before + 21 * 64


def domains_change():
    for domains, tables in [
        (["hsa", "allocations"], {"api", "allocations"}),
        ("kernel", {"kernels"}),
        (["hip", "copies"], {"api", "copies"}),
    ]:
        with wavetap.capture(trace=domains, lines=False) as c:
            client().client_launch(1, 1)
            client().client_copy(MIB)
        trace = whole(c.trace)
        assert {name for name in ("api", "kernels", "copies", "allocations") if trace.table(name)} == tables
        assert {call["domain"][:3].lower() for call in rows(trace.api)} <= set(domains)
        assert {row["source"] for row in rows(trace.kernels) + rows(trace.copies)} <= {None}


def lines_are_the_users():
    library = {"launch": client().client_launch}
    exec(compile("def go():\n launch(1, 1)", "/x/lib/python3.9/site-packages/y.py", "exec"), library)
    files = ["café.py", "核.py", "\N{ROCKET}.py"]
    with wavetap.capture() as c:
        library["go"]()
        expected = [here(-1)]
        for file in files:
            exec(compile("\n\ngo()", file, "exec"), library)
        thread = threading.Thread(target=library["go"])
        thread.start()
        thread.join()
    expected += [f"{file}:3" for file in files] + ["/x/lib/python3.9/site-packages/y.py:2"]
    found = [k["source"] for k in rows(whole(c.trace).kernels) if "rocclr" not in k["name"]]
    assert found == expected, found


def a_graph_from_before():
    client().client_make_graph(20)
    client().client_replay()
    before = client().client_total()
    with wavetap.capture() as c:
        client().client_replay()
    trace = whole(c.trace)
    (call,) = rows(trace.api, name="hipGraphLaunch")
    assert [k["correlation_id"] for k in rows(trace.kernels, name=ADD)] == [call["correlation_id"]] * 20
    copies = [(copy["name"], copy["direction"], copy["bytes"]) for copy in rows(trace.all_copies())]
    assert copies == [("hipGraphLaunch", "DEVICE_TO_HOST", 4)]
    assert client().client_total() == before + 20 * 64


def selections():
    with wavetap.capture(selected_regions=True) as c:
        client().client_launch(1, 1)
        c.resume()
        client().client_launch(1, 2)
        c.pause()
        client().client_launch(1, 3)
    assert whole(c.trace).kernels["grid_x"].to_pylist() == [128]
    with wavetap.capture(counters="SQ_WAVES", range="chosen") as c:
        client().client_launch(1, 1)
        with wavetap.range("chosen"):
            client().client_launch(1, 5)
    assert [(r["dispatch_id"], r["value"]) for r in rows(whole(c.trace).counters)] == [(2, 5)]


def counters_and_thread_traces(*more):
    small = functools.partial(ThreadTrace, buffer_size="16MiB")
    for options in (
        {"counters": ["SQ_WAVES"]},
        {"thread_trace": small()},
        {"thread_trace": small(mode="device")},
        *more,
        {"thread_trace": small(), "counters": ["SQ_WAVES"]},
    ):
        client().client_launch(1, 1)
        client().client_sync()
        with wavetap.capture(**options) as c:
            client().client_launch(2, GROUPS)
        trace = whole(c.trace)
        assert trace.counters["value"].to_pylist() == [GROUPS] * 2 * len(options.get("counters", []))
        assert trace.captures.num_rows == ("thread_trace" in options)
        if "thread_trace" in options:  # The code was loaded before the capture.
            assert any("atomic_add" in text for text in trace.hotspots["text"].to_pylist())


def replays_among_other_work():
    """The memory, graph and threads are older than the captures, which begin and end in mid-stream."""
    before = client().client_total()
    client().client_make_graph(2)
    client().client_spawn(2, 0)
    for _ in range(3):
        with wavetap.capture(counters=TWO_PASSES, kernel_include_regex="add") as c:
            client().client_launch(2, 3)
            client().client_replay()
        counted = whole(c.trace).counters_by_dispatch().to_pylist()
        assert [row["SQ_WAVES"] for row in counted].count(3) == 2
        assert all(row[name] is not None for row in counted for name in TWO_PASSES)
    client().client_join()
    assert client().client_total() - before == 3 * (2 * 3 + 2) * 64 + client().client_submitted()


def reads():
    assert wavetap.open(Path(__file__).parents[1] / "traces/version-1.wavetap").top_kernels().num_rows


def crashes():
    print("crashing", flush=True)
    ctypes.string_at(1)


def a_stream_among_other_captures():
    counters_and_thread_traces({"thread_trace": ThreadTrace(buffer_size="16MiB", buffers=3)})


def mistakes():
    with wavetap.capture() as c:
        with raises(wavetap.CaptureError, "another capture"):
            wavetap.capture().start()
        with raises(wavetap.UsageError, "has not ended"):
            c.trace  # noqa: B018
        with raises(wavetap.UsageError, 'mode="manual"'):
            c.start_thread_trace()
    assert "nothing was launched" in c.trace.notes[0]
    many = [f"SQ_INSTS_{kind}" for kind in "VALU SALU SMEM LDS FLAT VMEM_RD VMEM_WR GDS BRANCH".split()]  # noqa: SIM905
    for options, text in [
        ({"counters": many, "replay_mode": "application"}, "a capture has one"),
        ({"counters": many, "thread_trace": ThreadTrace(mode="manual")}, "each replay of a kernel"),
        ({"trace": "hipp"}, "unknown domain"),
    ]:
        with raises(wavetap.UsageError, text):
            wavetap.capture(**options).start()
    with raises(KeyError, "mine"), wavetap.capture(output="kept") as c:
        client().client_launch(1, 1)
        raise KeyError("mine")
    assert whole(c.trace).kernels.num_rows == wavetap.open("kept.wavetap").kernels.num_rows == 1
    with raises(wavetap.LaunchError, "overwrite=True"):
        wavetap.capture(output="kept").start()


def a_forked_child():
    with wavetap.capture() as c:
        if not (child := os.fork()):
            wavetap.mark("child")
            with raises(wavetap.ForkError, "spawn"):
                wavetap.capture().start()
            os._exit(7)
        assert os.waitpid(child, 0)[1] >> 8 == 7
        wavetap.mark("parent")
    assert whole(c.trace).markers["name"].to_pylist() == ["parent"]


def killed():
    with wavetap.capture(output="killed"):
        client().client_launch(3, 1)
        os.kill(os.getpid(), 9)


def load_and_unload():
    hip, module = ctypes.CDLL(HIP), ctypes.c_void_p()
    assert hip.hipModuleLoad(ctypes.byref(module), MODULE.encode()) == 0
    assert hip.hipModuleGetFunction(ctypes.byref(ctypes.c_void_p()), module, b"loaded") == 0
    assert hip.hipModuleUnload(module) == 0


def hooks_see_what_the_trace_has():
    client().client_launch(1, 1)
    heard, others = collections.defaultdict(list), []
    names = [name for name in vars(Hooks()) if name != "external_id"]
    hooks = Hooks(
        **{n: lambda event, n=n: heard[n].append((event, threading.get_native_id())) for n in names}
    )
    second = Hooks(dispatch_complete=others.append, external_id=lambda event: event.tid)
    with wavetap.capture(hooks=[hooks, second], arguments=True) as c:
        with wavetap.external_id(5):
            with wavetap.external_id(2**64 - 1):
                client().client_launch(1, 2)
            client().client_launch(1, 3)
        client().client_launch(1, 4)
        assert len(heard["dispatch_enqueue"]) == len(heard["call_exit"]) == 3
        load_and_unload()
        until(lambda: heard["code_object_unload"])  # HIP 6 may finish it on another thread.
    trace, me = whole(c.trace), os.getpid()
    events = {name: [event for event, _ in heard[name]] for name in names}
    assert {tid for name in names[:3] for _, tid in heard[name]} == {me}

    for row, enter, leave in zip(rows(trace.api), events["call_enter"], events["call_exit"], strict=True):
        assert (row["name"], row["correlation_id"]) == (enter.name, enter.correlation_id)
        assert enter.start <= row["start"] == leave.start <= leave.end == row["end"]
        assert dict(row["arguments"]) == leave.arguments | {"return": leave.result}
    ids = [2**64 - 1, 5, None]
    for name in names[:4]:
        assert [event.external_id for event in events[name][:3]] == ids
    assert [event.external_id for event in others] == [me] * 3
    for row, done in zip(rows(trace.kernels), events["dispatch_complete"], strict=True):
        assert {name: row[name] for name in vars(done) if name in row}.items() <= vars(done).items()
        assert (done.grid, done.workgroup) == ((row["grid_x"], 1, 1), (64, 1, 1))

    assert {o.code_object_id for o in events["code_object_load"]} == set(
        trace.code_objects["code_object_id"].to_pylist()
    )
    assert {i: name for o in events["code_object_load"] for i, name in o.kernels.items()} == {
        s["kernel_id"]: s["name"] for s in rows(trace.symbols)
    }
    assert [list(o.kernels.values()) for o in events["code_object_unload"]] == [["loaded"]]


def hooks_run_a_thread_trace():
    finished = threading.Event()

    def enqueued(dispatch):
        if dispatch.dispatch_id == 3:
            c.start_thread_trace()

    def completed(dispatch):
        if dispatch.dispatch_id == 4:
            c.stop_thread_trace()
            finished.set()

    settings = ThreadTrace(mode="manual", buffer_size="16MiB")
    c = wavetap.capture(
        thread_trace=settings, hooks=Hooks(dispatch_enqueue=enqueued, dispatch_complete=completed)
    )
    with c:
        for _ in range(2):
            client().client_launch(2, GROUPS)
            client().client_sync()
        finished.wait()
        client().client_launch(1, GROUPS)
    trace = whole(c.trace)
    assert (trace.kernels.num_rows, trace.captures.num_rows, trace.waves.num_rows) == (5, 1, 2 * 2)


def hooks_that_fail():
    def fail(event):
        raise SystemExit(type(event).__name__)

    before = client().client_total()
    hooks = Hooks(call_enter=fail, dispatch_enqueue=fail, dispatch_complete=lambda _: c.stop())
    with warnings.catch_warnings(record=True) as said, wavetap.capture(hooks=hooks) as c:
        warnings.simplefilter("always")
        client().client_launch(2, 1)
        until(lambda: len(c.hook_errors) == 3)
    assert client().client_total() == before + 128
    assert whole(c.trace).kernels.num_rows == 2
    assert [str(c.hook_errors[name]) for name in ("call_enter", "dispatch_enqueue")] == ["Call", "Dispatch"]
    assert "cannot end its capture" in str(c.hook_errors["dispatch_complete"])
    assert len(said) == 3


def hooks_and_threads_that_keep_the_gil():
    keeping, seen = ctypes.PyDLL(CLIENT), []

    def enqueued(dispatch):
        time.sleep(0.0001)  # Lets another thread have the GIL, while this one has the stream's lock.
        seen.append(dispatch.dispatch_id)

    with wavetap.capture(hooks=Hooks(dispatch_enqueue=enqueued)) as c:
        threads = [threading.Thread(target=keeping.client_launch, args=(25, 1)) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert sorted(seen) == sorted(whole(c.trace).kernels["dispatch_id"].to_pylist()) == list(range(1, 101))


def queues_are_full():
    """A thread is stuck in a launch, behind a kernel that waits. Nothing moves until this says so."""
    wavetap.arm()
    os.environ["ROC_AQL_QUEUE_SIZE"], launches = "64", 3000
    client().client_spawn(1, launches)
    last = 0
    while not last or last != client().client_submitted():
        last = client().client_submitted()
        time.sleep(0.1)
    with wavetap.capture(counters="SQ_WAVES") as c:
        pass
    c.trace.check()
    with wavetap.capture() as c:
        first = client().client_submitted()
        client().client_release()
        client().client_join()
    assert first < launches
    assert launches - first - 1 <= len(rows(whole(c.trace).kernels, name="nothing()")) <= launches - last


def toggled():
    """Most toggles are pauses, since a capture starts a process. With CAPTURES=1000, none is."""
    wavetap.arm()
    captures, before = int(os.environ.get("CAPTURES", "10")), client().client_total()
    kinds = [
        {},
        {"counters": "SQ_WAVES"},
        {"trace": "sys"},
        {"hooks": Hooks(dispatch_complete=id, call_exit=id)},
    ]
    kinds += [{"thread_trace": ThreadTrace(buffer_size="4MiB")}]
    client().client_spawn(8, 0)
    for number in range(captures):
        with wavetap.capture(**kinds[number % len(kinds)]) as c:
            for _ in range(1000 // captures - 1):
                c.pause()
                c.resume()
            goal = client().client_submitted() + 16
            until(lambda goal=goal: client().client_submitted() > goal)
        trace = whole(c.trace)
        assert len(rows(trace.kernels, name=ADD)) >= 8
        assert trace.counters.num_rows == ("counters" in kinds[number % len(kinds)]) * trace.kernels.num_rows
    client().client_join()
    assert client().client_total() == before + client().client_submitted()


faulthandler.dump_traceback_later(float(os.environ.get("PATIENCE", "240")), exit=True)
warnings.simplefilter("ignore", wavetap.TraceWarning)
# After a failure, HIP's exit might wait for a kernel that never ends.
sys.excepthook = lambda *failure: (sys.__excepthook__(*failure), os._exit(1))
for scenario in sys.argv[4:]:
    if scenario == "arm":
        wavetap.arm()
    else:
        globals()[scenario]()
