"""Fixtures that make small traces, and look at their pictures in Chromium."""

from pathlib import Path

import pyarrow as pa
import pytest
import wavetap
from harness import browser
from harness.pictures import PROCESS
from harness.storing import as_stored, write_trace
from wavetap._pictures.view import main


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as running:
        yield running


@pytest.fixture
def look(chromium, tmp_path):
    """Give a function that opens a file, or things as a notebook shows them. None may use the network."""
    pages = []

    def open_page(*shown):
        path = shown[0]
        if not isinstance(path, Path):
            path = tmp_path / f"notebook{len(pages)}.html"
            cells = (cell if isinstance(cell, str) else cell._repr_html_() for cell in shown)
            path.write_text('<!DOCTYPE html><meta charset="utf-8">' + "".join(cells), encoding="utf-8")
        pages.append(browser.Page(chromium, path))
        return pages[-1]

    yield open_page
    for page in pages:
        ran = [frame.evaluate("'ran' in window") for frame in page.tab.frames]
        page.tab.close()
        assert page.problems == []
        assert not any(ran)


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    return wavetap.open(write_trace(tmp_path_factory.mktemp("blank") / "blank.wavetap", {}))


@pytest.fixture
def store(blank, tmp_path):
    """Give a function that makes a trace of these rows. Columns that are left out are null if they can be."""

    def typed(name, rows):
        schema = as_stored(blank.table(name)).schema
        needed = {f.name: 0 for f in schema if pa.types.is_integer(f.type) and not f.nullable}
        return pa.Table.from_pylist([needed | row for row in rows], schema)

    def make(name="t.wavetap", journal="end\n", **given):
        tables = {table: typed(table, rows) for table, rows in ({"processes": [PROCESS]} | given).items()}
        return wavetap.open(write_trace(tmp_path / name, tables, journal))

    return make


@pytest.fixture
def view(tmp_path):
    """Give a function that writes the page of `wavetap view`."""

    def write_page(trace):
        page = tmp_path / "view.html"
        assert main([str(trace), "--no-open", "-o", str(page)]) == 0
        return page

    return write_page
