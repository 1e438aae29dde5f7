"""Follows a page of the manual, as its reader would: reader.py PAGE SETUP.

Each block goes to the function that is named after its language. SETUP is Python that makes what the page
takes for granted, and may define such functions.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import wavetap
from IPython.core.interactiveshell import InteractiveShell


def sh(text, **variables):
    subprocess.run(["bash", "-euxo", "pipefail", "-c", text], env=os.environ | variables, check=True)


def python(text):
    notebook.run_cell(text).raise_error()


def save(name, text):
    Path(name).write_text(text)
    return name


def text(_):
    """Output, or a drawing."""


def shell(_):
    """Builds, tests or measures wavetap itself."""


page, setup = sys.argv[1:]
names = {function.__name__: function for function in (sh, python, save, text, shell)} | {"wavetap": wavetap}
notebook = InteractiveShell.instance(user_ns=names, colors="nocolor")
python(setup)
for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", Path(page).read_text(), re.MULTILINE | re.DOTALL):
    names[language](block)
