"""Presets, on kernels whose FLOPs and bytes follow from their source, and the checks that rest on them."""

import json

import pytest
import wavetap
from harness.building import release
from harness.corpus import corpus
from harness.tables import rows

N = 1 << 14  # The work-items of each kernel in known.hip.
# The FLOPs, and the bytes to and from memory, of one work-item.
WORK = {"triad": (2, 12), "horner": (400, 16), "matrix": (10 * 2 * 16 * 16 * 4 // 64, 20), "exchange": (0, 8)}


@pytest.fixture(scope="module")
def known(builder):
    return release("system", builder).program("known")


@pytest.fixture(scope="module")
def roofline(known, profile):
    return profile(known, preset="roofline")


def test_flops_and_bytes_are_those_of_the_source(roofline):
    levels = roofline.roofline()
    found = {row["name"]: (row["flops"] / N, row["bytes"] / N) for row in rows(levels, level="hbm")}
    assert found == WORK
    assert {row["level"]: row["bytes"] / N for row in rows(levels, name="exchange")} == dict.fromkeys(
        ["hbm", "l2", "l1", "lds"], 8
    )
    assert max(roofline.processes["pass_index"].to_pylist()) + 1 == 3
    metrics = {row["metric"]: row for row in rows(roofline.speed_of_light(), name="triad")}
    assert (metrics["flops"]["modelled"], metrics["valu_flops"]["modelled"]) == (False, True)
    assert metrics["l1_hit_rate"]["value"] is None


def test_the_summary_gives_the_answer_and_only_the_counters_that_were_named(known, cli, tmp_path):
    (tmp_path / "job.yaml").write_text("jobs:\n  - preset: [LDS, l2_hit_rate]\n    pmc: [SQ_WAVES]\n")
    summary = cli("run", "--vgpu", "gfx90a", "-i", "job.yaml", "--", known, 1, 32).stderr
    assert " 31 conflicts/access" in summary  # Each 32 lanes use one bank.
    assert all(word in summary for word in ("l2_hit_rate", "SQ_WAVES", ": 1 process, "))
    assert "SQ_LDS" not in summary


def test_metrics_are_held_to_their_bounds():
    expect = wavetap.open(corpus("answers/counters/bmm1_mi300x")).expect
    expect.metric("l2_hit_rate", "batched", at_least="70%", at_most=0.8)
    expect.metric("mfma_flops_bf16", "batched", at_least="50 TFLOP/s", at_most="10%")
    expect.metric("memory_read_bandwidth", "batched", at_least="1 TB/s")
    with pytest.raises(wavetap.ExpectationError, match=r"at least 80.0%, but 1 of 1 kernel(.|\n)*: 7\d.\d%"):
        expect.metric("l2_hit_rate", "batched", at_least="80%")
    for name, bound, message in [
        ("l2_hitrate", "1%", "did you mean l2_hit_rate"),
        ("l2_hit_rate", 80, "give a percentage"),
        ("flops", "1 TFLOP/s", 'such as "50 TFLOP"'),
        ("l2_bandwidth", "1 TB", 'such as "1.5 GB/s"'),
    ]:
        with pytest.raises(wavetap.UsageError, match=message):
            expect.metric(name, at_least=bound)


def test_a_metric_that_is_missing_or_modelled_does_not_pass(roofline, monkeypatch):
    roofline.expect.metric("flops", "triad", at_least=2 * N, at_most="33 kFLOP")
    with pytest.raises(wavetap.ExpectationError, match=r'cannot be judged(.|\n)*preset="memory"'):
        roofline.expect.metric("l2_hit_rate", "triad", at_least="1%")
    monkeypatch.setattr("wavetap._expect.outcomes.current", None)
    with pytest.raises(wavetap.EmulatedError):
        roofline.expect.metric("memory_read_bandwidth", "triad", at_least="1 TB/s")


def test_a_baseline_has_flops_and_bytes(roofline, known, profile, tmp_path):
    file, plain = tmp_path / "baseline.json", profile(known)
    plain.expect.baseline(file, update=True)
    assert "work" not in json.loads(file.read_text())
    roofline.expect.baseline(file)
    roofline.expect.baseline(file, update=True)
    saved = json.loads(file.read_text())
    (work,) = saved["work"].values()
    assert work == {name: {"flops": N * flops, "bytes": N * size} for name, (flops, size) in WORK.items()}
    with pytest.raises(wavetap.ExpectationError, match='preset="roofline"'):
        plain.expect.baseline(file)
    work["horner"]["flops"] //= 2
    work["matrix"]["bytes"] //= 2
    file.write_text(json.dumps(saved))
    with pytest.raises(wavetap.ExpectationError) as failure:
        roofline.expect.baseline(file)
    assert "+ kernel horner: 3.28 MFLOP -> 6.55 MFLOP for a dispatch (+100.0%)" in str(failure.value)
    assert "+ kernel matrix: 160.00 KiB -> 320.00 KiB" in str(failure.value)


def test_diff_compares_metrics(roofline):
    (row,) = rows(wavetap.diff(roofline, pair=("triad", "horner")), kind="metric", metric="flops")
    assert (row["value_before"], row["value_after"], row["unit"]) == (2 * N, 400 * N, "FLOP")
