"""The roofline's plot, of workloads from real GPUs."""

import csv

import pytest
import wavetap
from harness.corpus import corpus

TEXTS = """const texts = plot.renderers.flatMap((r) => Array.from(r.data_source.data.text ?? []))
return texts.concat(plot.center.flatMap((c) => c.items ?? []).map((item) => item.label.value))"""


def test_a_gemm_is_drawn_under_its_measured_roofs(look, view):
    workload = corpus("answers/counters/bmm1_mi300x")
    with (workload / "roofline.csv").open() as file:
        measured = next(csv.DictReader(file))
    figure = look(view(workload)).figure("roofline")
    texts = figure.run(TEXTS)
    assert f"HBM: {float(measured['HBMBw']) / 1000:.2f} TB/s, measured (roofline.csv)" in texts
    assert (
        f"matrix BF16: {float(measured['MFMABF16Flops']) / 1000:.2f} TFLOP/s, measured (roofline.csv)"
        in texts
    )
    marks = figure.rows("marks")
    levels = wavetap.open(workload).roofline(pattern="batched")
    assert [mark["intensity"] for mark in marks] == pytest.approx(levels["intensity"].to_pylist())
    assert len({mark["shape"] for mark in marks}) == 4
    assert figure.hover(marks[0]["intensity"], marks[0]["rate"], marks[0]["name"])[2].startswith("HBM: ")


def test_a_copy_has_a_line_and_a_plain_trace_the_remedy(look, blank):
    page = look(wavetap.open(corpus("answers/counters/vcopy_mi200")).plot.roofline(), blank.plot.roofline())
    assert any(text.startswith("vecCopy: ") for text in page.figure("roofline").run(TEXTS))
    assert "vecCopy does no FLOPs" in page.text()
    assert "--preset roofline" in page.text()
