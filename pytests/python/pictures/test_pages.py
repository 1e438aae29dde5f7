"""Whole pages, in a file or a notebook: their overview, their caveats, and users' text in them."""

import collections
import csv
import html
import json
import shutil
import subprocess
import sys

import nbclient
import nbformat
import pytest
import wavetap
from harness.corpus import corpus
from harness.needs import ROOT, missing
from harness.pictures import PROCESS, drawn, span
from traitlets.config import Config

PLOTS = ("timeline", "top_kernels", "roofline", "flame_graph", "occupancy", "listing")
HOSTILE = [
    "</script><script>window.ran = 1</script>",
    "<!--<script>",
    '"><img src=x onerror="window.ran = 1">',
    "</textarea></iframe></style></td><b id=ran>",
    "'; window.ran = 1; '\\",
    "`${window.ran = 1}` {{ 7 * 7 }}",
    "$$\\frac{a}{b}$$",
    "@name{safe} $x @{time} $&",
    "a&amp;b &lt; k<int, 3> 核 🌊",
]


def test_the_gpus_of_identical_hosts_are_each_counted(store):
    processes = [{"process": i, "host": host} for i, host in enumerate("xxyz")]
    gpu = {"type": "GPU", "name": "gfx942"}
    agents = [gpu | {"process": p, "agent": a, "node": a, "location_id": a} for p in range(4) for a in (1, 2)]
    trace = store(processes=processes, agents=agents)
    assert "4 processes · 6 x gfx942" in trace._repr_html_()
    assert "6 x gfx942" in trace.summary()


def test_a_real_profile_is_drawn_as_its_files_have_it(view, look):
    file = corpus("profiles/rocprofv3_csv/llama_decode/decode_kernel_trace.csv")
    with file.open(newline="") as lines:
        rows = [
            (r["Kernel_Name"], int(r["Start_Timestamp"]), int(r["End_Timestamp"]))
            for r in csv.DictReader(lines)
        ]
    totals = collections.Counter()
    for name, start, end in rows:
        totals[name] += end - start
    page = look(view(file))
    assert [
        (bar["name"], bar["total"]) for bar in page.figure("top_kernels").rows("kernels")
    ] == totals.most_common(12)
    assert "144\ndispatches" in page.text(".heading")
    assert "emulated" not in page.text().lower()
    origin, timeline = min(start for _, start, _ in rows), page.figure("timeline")
    short = {row["name"]: row["short_name"] for row in wavetap.open(file).top_kernels().to_pylist()}
    for name, start, end in rows[::29]:
        timeline.show(start - origin, end - origin)
        assert (short[name], start - origin, end - origin) in {box[2:] for box in drawn(timeline)}


@pytest.mark.parametrize("place", ["page", "notebook"])
def test_names_stay_text(place, store, view, look):
    names = [*HOSTILE, "new\nline\x1b[31m\u202e"]
    shown = [*HOSTILE, "new\ufffdline\ufffd[31m\ufffd"]
    each = list(enumerate(names))
    trace = store(
        name="<b id=ran>&'\".wavetap",
        journal=f"note {json.dumps(HOSTILE[0])}\nend\n",
        processes=[PROCESS | {"command": HOSTILE[3:4]}],
        agents=[{"type": "GPU", "name": HOSTILE[2]}],
        threads=[{"tid": 1, "name": "$$x$$"}],
        markers=[span("m", 0, 1, tid=1)],
        kernels=[span(name, i * 100, i * 100 + 99 - i, dispatch_id=i) for i, name in each],
        samples=[{"period": 1, "state": "RUNNING", "stack": [name]} for name in names],
        losses=[{"table": HOSTILE[1], "reason": HOSTILE[2]}],
        captures=[{"dispatch_id": 2}],
        hotspots=[{"pc": i, "name": name, "text": name, "source": name, "stall": 1} for i, name in each],
    )
    page = (
        look(view(trace.path)) if place == "page" else look(trace, *(getattr(trace.plot, p)() for p in PLOTS))
    )
    assert page.text("h1") == trace.path.name
    assert page.text(".listing td.name").splitlines()[3:] == shown
    assert page.text("h3") == f"Capture 0, dispatch 2: {HOSTILE[2]}"
    assert page.text(".warning").splitlines()[:2] == [
        f"Loss: some of {HOSTILE[1]}: {HOSTILE[2]}",
        f"Note: {HOSTILE[0]}",
    ]
    assert page.tab.locator("img, b#ran").count() == 0
    assert HOSTILE[0] in page.tab.locator("pre").text_content()
    timeline, bars, flame = map(page.figure, ("timeline", "top_kernels", "flame_graph"))
    assert "$$x$$ 1 · markers" in timeline.tracks().values()
    assert {box["name"] for box in flame.rows("boxes")} == {"On a CPU", *shown}
    boxes = {box["name"]: box for box in timeline.rows("boxes")}
    for name in shown if place == "page" else shown[:1]:
        assert timeline.hover_on(boxes[name])[0] == name
    assert [bar["name"] for bar in bars.rows("kernels")] == shown
    assert bars.hover(50, 2.5, shown[2])[0] == shown[2]


def test_every_picture_tells_of_emulation_losses_and_a_missing_end(store):
    lost = [{"table": "api", "count": count, "reason": "the ring was full"} for count in (3, 4)]
    trace = store(journal="emulated\n", kernels=[span("k", 0, 9)], losses=lost)
    clean = store("clean.wavetap", kernels=[span("k", 0, 9)])
    caveats = ("Emulated: this ran on the virtual GPU", "Incomplete: ", "Loss: 7 of api: the ring was full")
    for source, told in ((trace, True), (clean, False)):
        for shown in (source, *(getattr(source.plot, name)() for name in PLOTS)):
            assert [caveat in shown._repr_html_() for caveat in caveats] == [told] * 3


def test_a_trace_with_nothing_to_show_says_so(blank, view, look):
    assert look(view(blank.path)).text(".empty").splitlines() == [
        "This trace has no timed kernels, copies, calls or markers.",
        "This trace has no kernel dispatches.",
        "This trace has no counters. Record them with `wavetap run --preset roofline`.",
        "This trace has no stack samples or probed calls. "
        "Record them with `wavetap run --sample`, or with `wavetap instrument`.",
        *["This trace has no thread trace. Record one with `wavetap run --att`."] * 2,
    ]


def test_a_saved_plot_stands_alone(store, look, tmp_path):
    store(journal="emulated\nend\n", kernels=[span("k", 0, 0)]).plot.top_kernels().save(tmp_path / "k.html")
    page = look(tmp_path / "k.html")
    assert page.text(".emulated").startswith("Emulated")
    assert (
        page.figure("top_kernels").run("return plot.below[0].axis_label") == "Time on the GPU (emulated run)"
    )


@pytest.mark.parametrize(
    ("plot", "arguments", "message"),
    [
        ("timeline", {"start": -1}, "seconds from the first event"),
        ("timeline", {"end": "soon"}, "seconds from the first event"),
        ("timeline", {"end": float("nan")}, "seconds from the first event"),
        ("timeline", {"start": 1e30}, "seconds from the first event"),
        ("timeline", {"start": 2, "end": 1}, "not after the start"),
        ("top_kernels", {"count": 0}, "from 1 to 200"),
        ("occupancy", {"capture": 3}, "no capture 3"),
        ("listing", {"capture": 3}, "no capture 3"),
    ],
)
def test_wrong_arguments_are_explained(blank, plot, arguments, message):
    with pytest.raises(wavetap.UsageError, match=message):
        getattr(blank.plot, plot)(**arguments)


def test_only_the_figures_need_the_extra(store):
    script = """if True:
        import sys
        sys.modules["bokeh"] = sys.modules["numpy"] = None
        import wavetap._pictures.view
        trace = wavetap.open(sys.argv[1])
        print(trace._repr_html_(), trace.plot.listing()._repr_html_())
        sys.exit(wavetap._pictures.view.main(sys.argv[1:]))"""
    trace = store(kernels=[span("k<1>", 0, 9)], captures=[{}], hotspots=[{"pc": 16, "text": "s_nop"}])
    done = subprocess.run([sys.executable, "-c", script, trace.path], capture_output=True, text=True)
    assert done.stderr == "wavetap: plots need Bokeh, which is an extra: pip install 'wavetap[plot]'\n"
    assert done.returncode == 1
    assert html.escape("k<1>") in done.stdout
    assert "s_nop" in done.stdout


def test_the_example_notebook_runs(look, tmp_path_factory):
    if not shutil.which("hipcc"):
        missing("hipcc")
    examples = ROOT / "examples"
    notebook = nbformat.read(examples / "tour.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    # Sockets in a directory, since a free port can be taken before the kernel binds it.
    sockets = Config({"KernelManager": {"transport": "ipc", "ip": str(tmp_path_factory.mktemp("k") / "s")}})
    settings = {"config": sockets, "startup_timeout": 240, "resources": {"metadata": {"path": examples}}}
    nbclient.NotebookClient(notebook, **settings).execute()
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    page = look(*(data["text/html"] for data in outputs if "text/html" in data))
    assert page.text(".empty") == ""
    bars = page.figure("top_kernels").rows("kernels")
    counts = {bar["name"].partition("(")[0]: bar["calls"].split()[0] for bar in bars}
    assert (counts["saxpy"], counts["fill"]) == ("8", "2")
    assert sum(label.startswith("GPU 0") for label in page.figure("timeline").tracks().values()) == 2
    assert max(step["waves"] for step in page.figures("occupancy")[0].rows("steps")) > 0
    assert "global_store_dword" in page.text(".listing")
    assert page.figures("flame_graph")


def test_python_saves_the_page_of_view(store, look, view, tmp_path):
    trace = store(kernels=[span("early", 0, 9), span("late", 2000, 2009)])
    trace.plot.save(tmp_path / "all.html")
    trace.plot.save(tmp_path / "late.html", start=1e-6)
    assert look(tmp_path / "all.html").text() == look(view(trace.path)).text()
    assert [box[2] for box in drawn(look(tmp_path / "late.html").figure("timeline"))] == ["late"]
