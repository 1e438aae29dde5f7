"""`wavetap.run`, `stream` and `open`, and the `Trace` that they give."""

import builtins
import copy
import gc
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pyarrow as pa
import pytest
import wavetap
from harness.checking import output
from harness.tables import only
from wavetap._read.tables import TABLES


@pytest.fixture(scope="module")
def stored(builder, profile, tmp_path_factory):
    """The path of a trace with 200,000 ranges."""
    path = tmp_path_factory.mktemp("stored") / "t"
    return profile(builder.markers(), "flood", 2, 100_000, vgpu=None, output=path).path


def python(script, *arguments):
    return output(sys.executable, "-c", textwrap.dedent(script), *arguments)


def test_importing_everything_hides_no_built_in():
    assert not set(wavetap.__all__) & set(dir(builtins))


def test_every_table_is_there_even_when_empty(stored):
    trace = wavetap.open(stored)
    for name in TABLES:
        table = getattr(trace, name)
        table.validate(full=True)
        assert table.schema == trace.batches(name).schema
    assert trace.kernels.num_rows == 0
    assert pa.types.is_dictionary(trace.kernels["name"].type)


def test_tables_lie_in_the_mapped_files(stored):
    table = wavetap.open(stored).markers
    mapped = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    spans = [[int(end, 16) for end in m[0].split("-")] for m in mapped if m[-1].startswith(str(stored))]
    for chunk in table["start"].chunks + table["end"].chunks + table["tid"].chunks:
        assert any(low <= chunk.buffers()[1].address < high for low, high in spans)
    del table, chunk
    gc.collect()
    assert str(stored) not in Path("/proc/self/maps").read_text()


def test_batches_give_the_table_and_names_can_be_grouped(stored):
    trace = wavetap.open(stored)
    batches = list(trace.batches("markers"))
    assert len(batches) > 1
    assert [name for b in batches for name in b["name"].to_pylist()] == trace.markers["name"].to_pylist()
    assert trace.markers.group_by("name").aggregate([([], "count_all")]).num_rows == 200_000


def test_a_temporary_trace_goes_with_its_object_and_its_tables_stay(builder):
    trace = wavetap.run([builder.markers(), "say", "kept"])
    path, table = trace.path, copy.copy(trace).markers
    assert pickle.loads(pickle.dumps(trace)).markers == table
    del trace
    gc.collect()
    assert not path.parent.exists()
    assert only(table)["name"] == "kept"


def test_output_env_and_cwd(tmp_path, capfd):
    path = tmp_path / "a dir" / os.fsdecode(b"not \xff UTF-8")
    options = {"output": path, "env": {"GREETING": "hello"}, "cwd": "/"}
    trace = wavetap.run(["/bin/sh", "-c", "echo $GREETING $PWD $HOME $WAVETAP_REPORT_FD"], **options)
    assert capfd.readouterr() == ("hello /\n", "")
    assert trace.path == path.with_name(path.name + ".wavetap")
    with pytest.raises(wavetap.LaunchError, match=r"already exists.*overwrite=True"):
        wavetap.run(["/bin/true"], **options)
    assert wavetap.run(["/bin/false"], overwrite=True, **options).returncode == 1


def test_check_and_timeout():
    assert wavetap.run(["sh", "-c", "exit 2"]).returncode == 2
    with pytest.raises(wavetap.Error) as failed:
        wavetap.run(["sh", "-c", "exit 127"], check=True)
    assert isinstance(failed.value, subprocess.CalledProcessError)
    assert failed.value.returncode == failed.value.trace.returncode == 127
    with pytest.raises(wavetap.TimeoutExpired) as late:
        wavetap.run(["sleep", "100"], timeout=0.2)
    assert (late.value.trace.complete, late.value.trace.returncode) == (True, -signal.SIGKILL)


def test_a_run_without_gpu_work_warns():
    with pytest.warns(wavetap.TraceWarning, match="no GPU work was recorded: the program never started"):
        wavetap.run(["true"])


@pytest.mark.parametrize(
    ("command", "options", "kind", "message"),
    [
        (["no-such-program"], {}, wavetap.LaunchError, "no such command"),
        ("true --help", {}, wavetap.UsageError, "list of its words"),
        ([], {}, wavetap.UsageError, "list of its words"),
        (["true"], {"trace": ["kernal"]}, wavetap.UsageError, "kernal.*choose from.*kernel"),
        (["true"], {"trace": []}, wavetap.UsageError, "nothing is left to trace"),
        (["true"], {"vgpu": "gfx1"}, wavetap.UsageError, "gfx90a"),
        (["true"], {"output": "/proc/x"}, wavetap.LaunchError, "writable"),
        (["true"], {"cwd": "/no/such"}, wavetap.LaunchError, "/no/such"),
        (["true"], {"traces": "hip"}, TypeError, "traces"),
    ],
)
@pytest.mark.parametrize("function", [wavetap.run, wavetap.stream])
def test_bad_arguments(function, command, options, kind, message):
    with pytest.raises(kind, match=message):
        function(command, **options)


def test_bad_traces_and_tables(stored, tmp_path):
    with pytest.raises(wavetap.NotATraceError, match="not a wavetap trace"):
        wavetap.open(tmp_path)
    (tmp_path / "manifest.json").write_text('{"format": "wavetap", "version": 999}')
    with pytest.raises(wavetap.NewerFormatError, match="upgrade wavetap"):
        wavetap.open(tmp_path)
    with pytest.raises(wavetap.UsageError, match=r"no table 'kernel'.*kernels"):
        wavetap.open(stored).batches("kernel")


def test_stream_gives_rows_while_the_command_runs(builder, tmp_path):
    gate, markers = tmp_path / "gate", builder.markers()
    script = f"{markers} say early; until [ -e {gate} ]; do sleep 0.1; done; {markers} flood 2 50000"
    names = []
    with wavetap.stream(["sh", "-c", script], timeout=120) as live:
        for table, batch in live:
            if table == "markers":
                names += batch["name"].to_pylist()
                gate.touch()  # The command cannot end before a batch has come.
    assert (names[0], len(names)) == ("early", 100_001)
    assert names == live.trace.markers["name"].to_pylist()


def test_leaving_a_stream_ends_the_command(tmp_path):
    for _ in wavetap.stream(["sh", "-c", "/bin/true; exec sleep 100"], output=tmp_path / "t"):
        break
    trace = wavetap.open(tmp_path / "t.wavetap")
    assert (trace.complete, trace.returncode) == (True, -signal.SIGKILL)


def test_ctrl_c_during_a_run(tmp_path):
    script = f"""
        import wavetap
        try:
            wavetap.run(["sh", "-c", "echo started; exec sleep 100"], output={str(tmp_path / "t")!r})
        except KeyboardInterrupt:
            print("interrupted")
    """
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(script)], stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"started\n"
        time.sleep(0.1)
        child.send_signal(signal.SIGINT)
        assert child.stdout.read() == b"interrupted\n"
    assert wavetap.open(tmp_path / "t.wavetap").complete


def test_ctrl_c_inside_go(stored):
    script = """
        import signal, sys, wavetap
        trace = wavetap.open(sys.argv[1])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            while True:
                trace.check()
        except KeyboardInterrupt:
            print(trace.markers.num_rows)
    """
    assert python(script, stored) == "200000\n"


def test_a_signal_handlers_exception_inside_go_is_not_converted(stored):
    script = """
        import signal, sys, wavetap
        trace = wavetap.open(sys.argv[1])
        def give_up(*_):
            raise RuntimeError("too slow")
        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            while True:
                trace.check()
        except RuntimeError as error:
            print(error)
    """
    assert python(script, stored) == "too slow\n"


def test_a_forked_child_keeps_its_tables_and_other_reads_raise(stored):
    script = """
        import gc, os, signal, sys, threading, wavetap
        def busy():
            while True:
                wavetap.open(sys.argv[1]).summary()
        threading.Thread(target=busy, daemon=True).start()
        for _ in range(10):
            trace = wavetap.open(sys.argv[1])
            table, reader = trace.markers, trace.batches("markers")
            if os.fork() == 0:
                signal.alarm(60)
                assert trace.markers["depth"].to_pylist() == [0] * 200_000
                refused = 0
                for attempt in (lambda: trace.api, trace.check, lambda: wavetap.open("."), reader.read_all):
                    try:
                        attempt()
                    except (wavetap.ForkError, OSError) as error:
                        refused += "spawn" in str(error)
                del trace, table, reader, attempt
                gc.collect()
                os._exit(refused)
            print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
        os._exit(0)
    """
    assert python(script, stored) == "4\n" * 10


def test_a_child_that_was_forked_before_any_trace_was_read_can_read(stored):
    script = """
        import os, resource, sys, wavetap
        resource.setrlimit(resource.RLIMIT_NOFILE, (500, 1000))
        assert "_gopy" not in open("/proc/self/maps").read()
        if os.fork() == 0:
            print(wavetap.open(sys.argv[1]).markers.num_rows, *resource.getrlimit(resource.RLIMIT_NOFILE))
        else:
            os.wait()
    """
    assert python(script, stored) == "200000 500 1000\n"


def test_a_trace_may_outlive_the_modules(stored):
    script = "import os, sys, wavetap; os.kept = wavetap.open(sys.argv[1]), list(sys.modules.values())"
    assert subprocess.check_output([sys.executable, "-c", script, stored], stderr=subprocess.STDOUT) == b""
