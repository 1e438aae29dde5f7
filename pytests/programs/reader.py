"""Follows a page of the manual, as its reader would: reader.py PAGE SETUP.

Each block goes to the function that is named after its language. SETUP is Python that makes what the page
takes for granted, and may define such functions. In `console` and `pycon` blocks, the output that the page
shows is compared with what is printed.
"""

import contextlib
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import wavetap
from IPython.core.interactiveshell import InteractiveShell

# Times, and the shares and rates that follow from them, differ from run to run.
TIMING = re.compile(r"(?<![\w.])[-+]?\d+(\.\d+)?( ?[nuµm]?s\b|%| [kKMGT]?i?B/s)")
# A command must succeed, unless the page shows that it fails.
FAILURE = re.compile(r"^1 failed| fault ", re.MULTILINE)


def masked(line):
    return " ".join(TIMING.sub("<timing>", line).split())


def compare(command, shown, printed):
    """Each shown line must be printed, and no other line unless "..." stands on a line of its own.

    Within a line, "..." stands for any text. Lines may come in any order, because rows are sorted by times.
    """
    wanted, left = ([masked(line) for line in text.splitlines() if line.strip()] for text in (shown, printed))
    for line in wanted:
        if line != "...":
            pattern = ".*".join(map(re.escape, line.split("...")))
            found = [candidate for candidate in left if re.fullmatch(pattern, candidate)]
            assert found, f"{command}\nprinted\n{printed}\nwhich lacks the line\n{line}"
            left.remove(found[0])
    assert "..." in wanted or not left, f"{command}\nalso printed {left}"


def commands(block, prompt):
    """Pairs of a line after the prompt and the output that is shown for it."""
    parts = re.split(rf"^{re.escape(prompt)} (.*)\n", block, flags=re.MULTILINE)
    assert not parts[0], f"the block must begin with {prompt}"
    return zip(parts[1::2], parts[2::2], strict=True)


def console(block):
    for command, shown in commands(block, "$"):
        bash = ["bash", "-euo", "pipefail", "-c", command]
        done = subprocess.run(bash, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
        compare(command, shown, done.stdout)
        assert (done.returncode != 0) == bool(FAILURE.search(shown)), f"{command}\n{done.stdout}"


def pycon(block):
    for statement, shown in commands(block, ">>>"):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(statement, names)
        compare(statement, shown, printed.getvalue())


def sh(text, **variables):
    subprocess.run(["bash", "-euxo", "pipefail", "-c", text], env=os.environ | variables, check=True)


def python(text):
    """Runs the code, or saves it if its first line is a comment with a file's name."""
    if name := re.match(r"# (\w+\.py)\n", text):
        save(name[1], text)
    else:
        notebook.run_cell(text).raise_error()


def save(name, text):
    Path(name).write_text(text)
    return name


def text(_):
    """A drawing, or output that needs what the tests of the manual lack."""


def shell(_):
    """Builds, tests or measures wavetap itself."""


if __name__ == "__main__":
    page, setup = Path(sys.argv[1]), sys.argv[2]
    functions = console, pycon, sh, python, save, text, shell
    names = {function.__name__: function for function in functions} | {"wavetap": wavetap, "page": page}
    notebook = InteractiveShell.instance(user_ns=names, colors="nocolor")
    python(setup)
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL):
        names[language](block)
