"""Kernels' short names and categories, on a real training run."""

import collections

import pytest
import wavetap
from harness.corpus import corpus


@pytest.fixture(scope="module")
def training():
    return wavetap.open(corpus("profiles/rocprofv3_json/training_gfx950"))


def test_every_interface_gives_the_same_labels(training):
    columns = ["name", "short_name", "category"]
    top = training.top_kernels().select(columns).to_pylist()
    in_sql = training.sql("select distinct name, short_name, category from kernels").to_pylist()
    labels = {tuple(row.values()) for row in top}
    assert labels == {tuple(row.values()) for row in in_sql}
    assert labels == set(training.kernels.select(columns).to_pandas().itertuples(index=False, name=None))
    assert len({row["short_name"] for row in top}) == len(top) == 80
    assert max(len(row["short_name"]) for row in top) <= 64
    assert top[1]["short_name"] in training.summary()


def test_categories_add_up_the_kernels(training):
    totals = collections.Counter()
    for row in training.kernels.select(["name", "category", "duration"]).to_pylist():
        totals[row["category"]] += row["duration"]
        assert (row["category"] == "communication") == ("nccl" in row["name"])
        assert (row["category"] == "GEMM") == row["name"].startswith("Cijk")
    answer = training.top_categories().to_pylist()
    assert [(row["category"], row["total"]) for row in answer] == totals.most_common()


def test_a_short_name_selects_its_kernel(training):
    top = [row for row in training.top_kernels().to_pylist() if "[" in row["short_name"]]
    assert len(top) > 10
    for row in top:
        assert training.top_kernels(row["short_name"])["name"].to_pylist() == [row["name"]]
    short, count = top[0]["short_name"], top[0]["count"]
    training.expect.kernels(short, count=count)
    with pytest.raises(wavetap.ExpectationError) as failure:
        training.expect.kernels(short, max_count=1)
    assert f"{count:,} x {short}" in str(failure.value)


def test_rules_apply_from_when_the_variable_is_set(training, tmp_path, monkeypatch):
    rules = tmp_path / "rules.txt"
    rules.write_text("waiting: ^nccl => collective\n")
    monkeypatch.setenv("WAVETAP_KERNEL_RULES", str(rules))
    assert training.top_categories().to_pylist()[0]["category"] == "waiting"
    assert training.sql("select distinct short_name from kernels where category = 'waiting'").to_pylist() == [
        {"short_name": "collective"}
    ]
    rules.write_text("\nwaiting\n")
    with pytest.raises(wavetap.Error, match=r"rules\.txt: line 2"):
        training.sql("select count(*) from kernels")
    monkeypatch.delenv("WAVETAP_KERNEL_RULES")
    assert training.top_categories().to_pylist()[0]["category"] == "communication"
