"""Answers as a notebook shows them."""

import nbclient
import nbformat
from harness.pictures import span
from traitlets.config import Config

FILL = "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>>(int)"
MARKUP = '"><img src=x onerror="window.ran = 1"> $x$'
TEXTS = {"evidence": "It waited. " * 50 + MARKUP, "advice": "x" * 400, "estimate": "A sum.", "command": "ls"}
FINDING = {"kind": "copies", "subject": "hipMemcpy", "saving": 2000, **TEXTS}


def shown(cells, directory):
    """Run cells in a kernel, and return what each shows."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    sockets = Config({"KernelManager": {"transport": "ipc", "ip": str(directory / "s")}})
    nbclient.NotebookClient(notebook, config=sockets, startup_timeout=240).execute()
    assert all(len(cell.outputs) == 1 for cell in notebook.cells), notebook.cells
    return [cell.outputs[0]["data"] for cell in notebook.cells]


def test_an_answer_is_a_formatted_table(store, look, tmp_path_factory):
    kernels = [span(FILL, 0, 1_500_000), span(MARKUP, 0, 500_000)]
    trace = store(kernels=kernels, journal="emulated\nend\n")
    answer, many, extended, empty, other, findings = shown(
        [
            f"import wavetap, pyarrow as pa\nt = wavetap.open({str(trace.path)!r})\n(top := t.top_kernels())",
            "top.take([0] * 1_000_000)",
            "top.select(['total']).append_column('<b>mine', pa.array([[1], [2]], pa.list_(pa.int8())))",
            "t.top_calls()",
            "pa.table({'total': [1]})",
            f"pa.Table.from_pylist([{FINDING!r}], t.explain().schema)",
        ],
        tmp_path_factory.mktemp("k"),
    )
    page = look(answer["text/html"])
    first, second = (row.split("\t") for row in page.text("tbody tr").splitlines())
    assert first[:4] == ["vectorized_elementwise<FillFunctor, float>", "elementwise", "1", "1.50 ms"]
    assert (first[-1], second[-1]) == ("75.0%", "25.0%")
    assert page.tab.locator("td[title]").nth(0).get_attribute("title") == FILL
    assert page.tab.locator("td[title]").nth(1).get_attribute("title") == MARKUP
    assert "virtual GPU" in page.text(".emulated")
    assert "75.0%  elementwise  vectorized_elementwise<FillFunctor, float>" in answer["text/plain"]
    assert "and 999980 more rows" in many["text/html"]
    assert look(extended["text/html"]).text("tr").splitlines() == [
        "total\t<b>mine",
        "1.50 ms\t1",
        "500.00 us\t2",
    ]
    assert "The trace has no" in look(empty["text/html"]).text(".note")
    assert other == {"text/plain": "pyarrow.Table\ntotal: int64\n----\ntotal: [[1]]"}

    page = look(findings["text/html"])
    assert dict(zip(page.text("dt").splitlines(), page.text("dd").splitlines(), strict=True)) == TEXTS
    assert page.tab.locator(".answer").evaluate("(box) => box.scrollWidth <= box.clientWidth")
    assert "estimate: A sum." in findings["text/plain"]
