"""Runs the manual's examples on the virtual GPU, checks the output that it shows, and follows its links."""

import contextlib
import gzip
import os
import re
import shutil
import subprocess
import sys

import pytest
from harness.building import PROGRAMS, release
from harness.corpus import SMALL, corpus
from harness.launchers import LOCAL_MPI
from harness.needs import COMMAND, ROOT
from harness.pytorch import torch_python, torch_variables
from programs.reader import compare

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}
EXAMPLE = re.compile(r"^```(?!text$|shell$)\w+$", re.MULTILINE)

FIRST = "trace = wavetap.run(['./app'], output='first')\n"
ATT = "sh('wavetap run --att -o out -- ./app; wavetap export out.wavetap -f att -d att-output')\n"
MODEL = "import ctypes\nlaunch = ctypes.CDLL('./libapp.so').solve\n"
# What each page takes for granted; see programs/reader.py.
SETUP = {
    "README.md": "sh('mkdir build; hipcc -O2 --offload-arch=gfx90a examples/saxpy.hip -o build/saxpy')",
    "amd-tools.md": """
def txt(text): sh(f"wavetap run -i {save('input.txt', text)} -- ./app")
def yaml(text): sh(f"wavetap run -i {save('input.yaml', text)} -- ./app")
def ini(text): sh("wavetap run -- ./app.inst", ROCPROFSYS_CONFIG_FILE=save("my.cfg", text), SCRATCH="scratch")
""",
    "analysis.md": FIRST + "sh('cp -r first.wavetap before.wavetap; cp -r first.wavetap after.wavetap')",
    "clusters.md": """
import distributed, os
cluster = distributed.LocalCluster(processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None)
address = cluster.scheduler_address
srun = 'rm -r out; SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 "$@"'
os.environ["BASH_FUNC_srun%%"] = f"() {{ {srun}; }}"
os.environ |= {f"OMPI_{name}": "1" for name in ("ALLOW_RUN_AS_ROOT", "ALLOW_RUN_AS_ROOT_CONFIRM")}
os.environ["OMPI_MCA_rmaps_base_oversubscribe"] = "1"
def sql(query): assert wavetap.open("out/app.wavetap").sql(query).num_rows == 3
""",
    "counters.md": MODEL
    + """
model, x = lambda x: launch(), None
def yaml(text):
    trace = wavetap.run(["./app"], extra_counters=save("mine.yaml", text), counters=["MY_WAVES"])
    assert trace.counters_by_dispatch()["MY_WAVES"].to_pylist() == [32] * 3
""",
    "exports.md": FIRST
    + """
import sqlite3
def sql(queries):
    sh("wavetap run --pmc SQ_WAVES -o counted -- ./app; wavetap export counted.wavetap -f rocpd")
    for query in queries.splitlines():
        assert sqlite3.connect("counted_results.db").execute(query).fetchall(), query
""",
    "failures.md": "wavetap.run(['./app'], output='hung')",
    "go.md": """
def go(excerpt):
    example = (page.parents[1] / "examples/profile/main.go").read_text()
    assert all(line.strip() in example for line in excerpt.splitlines() if line != "...")
""",
    "notebooks.md": MODEL
    + """
import types
model, x, solver = lambda x: launch(), None, types.SimpleNamespace(step=launch)
%load_ext wavetap
""",
    "pictures.md": FIRST,
    "pytest.md": f"""
save("conftest.py", '''{MODEL}import pytest
model = pytest.fixture(name="model")(lambda: lambda batch: launch())
batch = pytest.fixture(name="batch")(lambda: None)''')
""",
    "python.md": ATT + "sh('cp att-output/*_0_1.att se0.att')",
    "running.md": """
import atexit, os, subprocess, time
save("serve.py", "import ctypes\\napp = ctypes.CDLL('./libapp.so')\\napp.solve()\\nprint(flush=True)\\n"
    "while True: app.solve()")
def serve(*flags):
    run = subprocess.Popen(["wavetap", "run", *flags, "--", "python", "serve.py"], stdout=subprocess.PIPE)
    atexit.register(lambda: (run.terminate(), run.wait()))
    run.stdout.readline()
    return run.pid
pid, send_a_request = serve("--standby"), lambda: time.sleep(0.5)
os.environ |= {"PID": str(pid), "RECORDED": str(serve("--keep-last", "1s", "--no-summary"))}
""",
    "trace-format.md": FIRST + "import polars, pyarrow",
}
# These pages give --vgpu themselves. The others are written for a real GPU, and run under `wavetap vgpu`.
CHOOSE_THEIR_GPU = {"README.md", "getting-started.md", "pytest.md", "virtual-gpu.md", "walkthrough.md"}


@pytest.mark.parametrize("page", [name for name, path in PAGES.items() if EXAMPLE.search(path.read_text())])
def test_examples(page, builder, tmp_path):
    link = [builder.hip("app"), "-lamdhip64", *builder.roctx()]
    shutil.copy(builder.make("app", "c++", *link), tmp_path)
    shutil.copy(builder.make("libapp.so", "c++", "-shared", *link), tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    if page in {"failures.md", "virtual-gpu.md"}:
        shutil.copy(release("system", builder).program("mistakes"), tmp_path / "mistakes")
    if page in {"explain.md", "import.md"}:
        packed = corpus("profiles/rocprofv3_json/training_gfx950/908_results.json.gz").read_bytes()
        (tmp_path / "out").mkdir()
        name = "train.json" if page == "explain.md" else "out/908_results.json"
        (tmp_path / name).write_bytes(gzip.decompress(packed))
    if page == "roofline.md":
        (tmp_path / "bmm").symlink_to(corpus("answers/counters/bmm1_mi300x"))
    variables = {}
    if page == "pytorch.md":
        (tmp_path / "bert.json.gz").symlink_to(corpus("answers/kineto/bert_mi300/trace.json.gz"))
        shutil.copy(ROOT / "examples/train.py", tmp_path)
        variables = torch_variables(builder)
        variables["PATH"] = f"{torch_python().parent}:{COMMAND.parent}:{os.environ['PATH']}"
    if page == "python.md":
        shutil.copy(corpus(f"sqtt/{SMALL}/code_object_1.elf"), tmp_path / "kernel.out")
    env = os.environ | {
        "PATH": f"{COMMAND.parent}:{os.environ['PATH']}",
        "BROWSER": "true",
        "COLUMNS": "80",
        "IPYTHONDIR": str(tmp_path),
        "PIP_NO_INDEX": "1",
        **LOCAL_MPI,
        **variables,
    }
    reader = [sys.executable, PROGRAMS / "reader.py", PAGES[page], SETUP.get(page, "")]
    if page not in CHOOSE_THEIR_GPU:
        reader = [COMMAND, "vgpu", "--", *reader]
    done = subprocess.run(
        reader, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=280, check=False
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.mark.parametrize(
    ("shown", "agrees"),
    [
        ("1 9.00 s 1.0% b\n3 7.25 us 99.0% a", True),
        ("3 1.00 ms 2.0% ...\n...", True),
        ("4 1.50 ms 75.0% a\n...", False),
        ("3 1.50 ms 75.0% a", False),
        ("3 1.50 ms 75.0% a\n3 1.50 ms 75.0% a\n...", False),
    ],
)
def test_shown_output_may_differ_only_in_timing(shown, agrees):
    with contextlib.nullcontext() if agrees else pytest.raises(AssertionError):
        compare("show", shown, "  3    1.50 ms  75.0%  a\n  1  500.00 us  25.0%  b\n")


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    path = PAGES[page]
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", path.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = path.parent / file if file else path
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text()
    assert [name for name, path in PAGES.items() if f"({path.relative_to(ROOT)})" not in readme] == [
        "README.md"
    ]
