"""The timeline: its tracks, its clocks, zooming, and its limit on events."""

import itertools
import random
import re

from harness.pictures import BOOT, drawn, span
from wavetap._pictures import events


def test_every_event_is_on_its_track(store, look):
    trace = store(
        threads=[{"tid": 70, "name": "main"}, {"tid": 71, "thread_index": 1}],
        agents=[{"agent": 4, "type": "GPU", "gpu_index": 1}],
        kernels=[
            span("a", 100, 400, agent=4, queue=1, grid_x=64, grid_y=2, grid_z=1, workgroup_x=32),
            span("b", 200, 700, agent=4, queue=1),
            span("c", 500, 600, agent=4, queue=1),
            span(None, 300, 500),
            {"name": "never ran", "agent": 4, "queue": 1},
        ],
        copies=[span(None, 0, 90, direction="HOST_TO_DEVICE", bytes=4096), span(None, 800, 900)],
        api=[
            span("hsa_inner", 10, 50, tid=70, domain="HSA_CORE_API"),
            span("hipOuter", 10, 80, tid=70, domain="HIP_RUNTIME_API"),
            span("hipStuck", 600, None, tid=71, domain="HIP_RUNTIME_API"),
        ],
        markers=[span("step", 0, 1000, tid=70), span("mark", 500, 500, tid=70)],
        host_calls=[span("solve", 5, 950, tid=70)],
        losses=[span(None, 700, 750, table="api", count=3, reason="the ring was full")],
    )
    page = look(trace.plot.timeline())
    timeline = page.figure("timeline")
    assert drawn(timeline) == {
        ("GPU 1 · queue 1", 0, "a", 100, 400),
        ("GPU 1 · queue 1", 1, "b", 200, 700),
        ("GPU 1 · queue 1", 0, "c", 500, 600),
        ("GPU", 0, "(unknown)", 300, 500),
        ("Copies · host to device", 0, "HOST_TO_DEVICE", 0, 90),
        ("Copies · (unknown)", 0, "(unknown)", 800, 900),
        ("main 70 · API calls", 0, "hipOuter", 10, 80),
        ("main 70 · API calls", 1, "hsa_inner", 10, 50),
        ("Thread 71 · API calls", 0, "hipStuck", 600, 1000),
        ("main 70 · markers", 0, "step", 0, 1000),
        ("main 70 · markers", 1, "mark", 500, 500),
        ("main 70 · functions", 0, "solve", 5, 950),
        ("Lost", 0, "the ring was full", 700, 750),
    }
    assert page.text(".note") == "Not drawn, for want of a time: 1 event."
    boxes = {box["name"]: box for box in timeline.rows("boxes")}
    for name, lines in {
        "a": ["300 ns, from 100 ns", "grid 64 x 2 x 1, workgroup 32"],
        "HOST_TO_DEVICE": ["90 ns, from 0 ns", "4,096 bytes"],
        "hipStuck": ["400 ns, from 600 ns", "HIP_RUNTIME_API, not seen to end"],
        "mark": ["0 ns, from 500 ns"],
    }.items():
        assert timeline.hover_on(boxes[name]) == [name, *lines]


def test_dense_events_are_merged_until_the_zoom_separates_them(store, look):
    chance, time, dense = random.Random(1), 0, []
    for i in range(4000):
        length = chance.randrange(1, 900)
        dense.append((f"call {i % 50}", time, time + length))
        time += length + chance.randrange(100)
    trace = store(host_calls=[span(*call, tid=1) for call in chance.sample(dense, len(dense))])
    page = look(trace.plot.timeline())
    timeline, whole = page.figure("timeline"), [0, dense[-1][2]]
    boxes = timeline.rows("boxes")
    assert len(boxes) < 1280
    held = [[call for call in dense if box["from"] <= call[1] < box["to"]] for box in boxes]
    assert list(itertools.chain(*held)) == dense
    assert [box["name"] for box in boxes] == [max(calls, key=lambda c: c[2] - c[1])[0] for calls in held]

    middle = len(boxes) // 2
    assert f"The longest of {len(held[middle])} here" in timeline.hover_on(boxes[middle])[2]
    timeline.click_on(boxes[middle])
    left, right = timeline.changed_from(whole)
    assert left < boxes[middle]["from"] < boxes[middle]["to"] < right
    timeline.show(dense[2000][1], dense[2002][2])
    assert {box[2:] for box in drawn(timeline)} >= set(dense[2000:2003])

    before = timeline.window()
    page.tab.keyboard.down("Control")
    page.tab.mouse.wheel(0, -200)
    page.tab.keyboard.up("Control")
    left, right = timeline.changed_from(before)
    assert before[0] < left < right < before[1]


def test_past_its_limit_a_timeline_stops_and_says_how_to_go_on(store, look, monkeypatch):
    monkeypatch.setattr(events, "LIMIT", 4)
    ms = 1_000_000
    trace = store(
        kernels=[span(f"e{i}", i * ms, i * ms + ms // 2) for i in range(19, 0, -2)],
        markers=[span(f"e{i}", i * ms, i * ms + ms // 2) for i in range(0, 20, 2)],
    )
    page = look(
        *(trace.plot.timeline(**w) for w in ({}, {"start": 0.003999}, {"start": 0.0172, "end": 0.0182}))
    )
    shown = [sorted(box[2] for box in drawn(figure)) for figure in page.figures("timeline")]
    assert shown == [["e0", "e1", "e2", "e3"], ["e4", "e5", "e6", "e7"], ["e17", "e18"]]
    first, second = page.text(".note").splitlines()
    assert "of 19.50 ms and leaves out 16. For the next, give start=0.003999," in first
    assert "leaves out 12" in second
    assert (
        "No event lies in that window. The trace lasts 19.50 ms."
        in trace.plot.timeline(start=5)._repr_html_()
    )


def test_each_host_has_its_own_clock_and_later_passes_are_left_out(store, look):
    processes = [
        {"process": 0, "host": "x", "rank": 1},
        {"process": 1, "host": "y", "rank": 0},
        {"process": 2, "host": "y", "rank": 0, "pass_index": 1},
    ]
    kernels = [span("k", 10**15, 10**15 + 50), span("k", 0, 80, process=1), span("again", 90, 99, process=2)]
    page = look(store(processes=processes, kernels=kernels).plot.timeline())
    assert drawn(page.figure("timeline")) == {
        ("rank 0 · GPU", 0, "k", 0, 80),
        ("rank 1 · GPU", 0, "k", 0, 50),
    }
    assert "2 hosts share no clock" in page.text(".note")


def test_each_of_many_ranges_keeps_its_own_name(store, look):
    markers = [span(f"核\n{i}", 1000 * i, 1000 * i + 900, kind="PUSH") for i in range(40_000)]
    figure = look(store(markers=markers).plot.timeline()).figure("timeline")
    boxes = drawn(figure)
    assert max(box[3] for box in boxes) > 39_000_000
    assert all(
        name == f"核\ufffd{start // 1000}" for _, _, name, start, _ in boxes
    )  # Its first range's name.


def test_a_time_that_show_prints_is_that_of_the_timeline(store, look, cli):
    second = 10**9
    processes = [{"process": 0, "host": "x"}, {"process": 1, "host": "y"}]
    kernels = [
        span(name, origin + start * second, origin + end * second, process=process)
        for process, origin in enumerate([0, 10**15])
        for name, start, end in [("a", 1, 2), ("b", 5 + process, 7)]
    ]
    markers = [span("step", 0, second, kind="PUSH"), span("step", 10**15, 10**15 + 1, kind="PUSH", process=1)]
    trace = store(processes=processes, kernels=kernels, markers=markers)

    def times(*options):
        return re.findall(r"(\S+\.\d{6}) s", cli("show", trace.path, *options, check=True).stdout)

    assert times("--gaps") == ["2.000000", "6.000000", "2.000000", "5.000000"]
    assert times("--busy") == ["1.000000", "7.000000"] * 2
    assert times("--steps") == ["0.000000"] * 2
    assert times("--step-skew") == []  # The hosts share no clock.
    assert times() == ["2.000000"] * 2
    assert trace.idle_gaps()["start"][1].as_py() == BOOT + 2 * second  # Tables keep the trace's clock.
    after_the_gaps = look(trace.plot.timeline(start=5)).figure("timeline")
    assert {box[2:4] for box in drawn(after_the_gaps)} == {("b", 5 * second), ("b", 6 * second)}


def test_the_timeline_shows_pauses_and_still_begins_at_the_first_event(store, look, tmp_path):
    times = [(BOOT - 900, BOOT), (BOOT + 10, BOOT + 500)]
    pauses = [{"cause": "PERIOD", "start": start, "end": end} for start, end in times]
    trace = store(kernels=[span("k", 5, 9), span("k", 600, 700)], pauses=pauses)
    trace.plot.timeline().save(tmp_path / "t.html")
    boxes = drawn(look(tmp_path / "t.html").figure("timeline"))
    assert [box[2:] for box in boxes if box[0] == "Not recorded"] == [("PERIOD", 5, 495)]


def test_each_gauge_of_a_gpu_has_a_track(store, look):
    readings = [{"time": BOOT + 100, "power": 249.6, "clock": 1700}, {"time": BOOT + 200, "power": 90.0}]
    trace = store(
        kernels=[span("k", 0, 300)], sensors=[r | {"period": 100, "gpu_index": 1} for r in readings]
    )
    boxes = drawn(look(trace.plot.timeline()).figure("timeline"))
    assert sorted((box[0], *box[2:]) for box in boxes if box[2] != "k") == [
        ("GPU 1 · clock", "1700 MHz", 0, 100),
        ("GPU 1 · power", "250 W", 0, 100),
        ("GPU 1 · power", "90 W", 100, 200),
    ]
