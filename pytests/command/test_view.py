"""`wavetap view`: where its page goes, and how it is opened. python/pictures/ looks at the page."""

import os
import shutil

import pytest
from harness.storing import write_trace
from wavetap._pictures.view import main


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    return write_trace(tmp_path_factory.mktemp("blank") / "blank.wavetap", {})


@pytest.fixture
def command_line(capfd, monkeypatch, tmp_path):
    """`wavetap view` on a machine with no display. It runs in this process, to import Bokeh only once."""
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"):
        monkeypatch.delenv(name, raising=False)
    return lambda *words: (main([str(word) for word in words]), *capfd.readouterr())


def test_view_opens_a_browser_or_says_where_the_file_is(blank, cli, command_line, tmp_path):
    status, path, advice = command_line(blank)
    assert (status, path) == (0, f"{tmp_path / 'blank.html'}\n")
    assert "no display" in advice

    page = tmp_path / "a #1.html"
    done = cli("view", blank, "-o", page.name, env=os.environ | {"BROWSER": shutil.which("echo")})
    assert done.stdout.splitlines() == [str(page), page.as_uri()]
    assert command_line(blank, "--no-open", "-o", page) == (0, f"{page}\n", "")  # Its own page it replaces.


def test_view_is_in_the_help_and_refuses_mistakes(blank, cli, command_line, tmp_path):
    assert "\n  view " in cli("--help").stdout
    assert "Example: wavetap view first.wavetap" in cli("view", "--help").stdout
    (tmp_path / "blank.html").write_text("mine")
    for words, status, message in (
        ([], 2, "TRACE; see `wavetap view --help`"),
        ([blank, "--start", "soon"], 2, '"soon"'),
        (["absent.wavetap"], 1, "absent.wavetap"),
        ([blank], 1, "wavetap did not write it; choose another file with -o"),
        ([blank, "-o", "absent/a.html"], 1, "no directory absent"),
    ):
        code, output, complaint = command_line(*words)
        assert (code, output, complaint.count("\n")) == (status, "", 1)
        assert message in complaint
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"blank.html": "mine"}
