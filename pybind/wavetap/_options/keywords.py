"""Each keyword argument, with its type and its line in `help()`. It stands for the flag of the same name."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, TypedDict, TypeVar

from wavetap._options.settings import Instrument, Offset, Texts, ThreadTrace
from wavetap._scratch import StrPath

_Function = TypeVar("_Function", bound=Callable[..., object])
_Numbers = str | int | Iterable[int] | None


class RecordingOptions(TypedDict, total=False):
    """The keyword arguments that `capture` shares with `run`."""

    trace: Annotated[Texts, 'Domains, such as "sys". Default: hip-runtime, kernel, memory-copy, marker.']
    arguments: Annotated[bool, "Whether to record the arguments and result of each call."]
    lines: Annotated[bool, "Whether `source` gets the Python line of each kernel, copy and HIP call."]
    sensors: Annotated[bool | float | None, "Read power, clocks and temperatures so often; True is 20 Hz."]
    counters: Annotated[Texts, 'Hardware counters, such as "SQ_WAVES". Many need several passes.']
    preset: Annotated[Texts, 'Counters for "roofline", "speed-of-light", "memory", "compute" or "lds".']
    replay_mode: Annotated[str | None, 'What runs once for each pass: "application" or "kernel".']
    thread_trace: Annotated[ThreadTrace | None, "A `ThreadTrace`. The kernel filters below apply to it too."]
    extra_counters: Annotated[StrPath | None, "A YAML file of further definitions of counters."]
    rocm_root: Annotated[StrPath | None, "The ROCm to take aqlprofile and the counters' definitions from."]
    kernel_include_regex: Annotated[str | None, "Count only the kernels whose names match."]
    kernel_exclude_regex: Annotated[str | None, "Do not count the kernels whose names match."]
    kernel_iteration_range: Annotated[_Numbers, 'Count only these launches of a kernel, from 1: "1,3-5".']
    dispatch_range: Annotated[_Numbers, 'Count only the dispatches with these ids: "1,3-5" or [1, 3].']
    range: Annotated[Texts, "Count only what is launched in a ROCTx range with one of these names."]
    gpu_index: Annotated[int | Sequence[int] | None, "Count only on these GPUs."]
    selected_regions: Annotated[bool, "Record only between `roctxProfilerResume` and `roctxProfilerPause`."]
    selected_regions_ref_count: Annotated[bool, "Likewise, but each resume needs a pause of its own."]
    selected_ranges: Annotated[Texts, "Record only while a range with one of these names is open."]
    collection_period: Annotated[Texts, 'Record only in each "DELAY:DURATION:REPEAT", one after another.']
    collection_period_unit: Annotated[str | None, 'The unit: "hour", "min", "sec" (default), "msec", etc.']
    output: Annotated[StrPath | None, "Where to keep the trace. Without it, it lasts as long as the `Trace`."]
    overwrite: Annotated[bool, "Whether to replace a trace at `output`, which gets the suffix `.wavetap`."]
    buffer_size: Annotated[int | str | None, 'The buffer of each thread, in bytes or as "64KiB".']
    buffer_watermark: Annotated[int | str | None, "The fill at which a buffer is emptied at once."]
    buffer_policy: Annotated[str | None, 'At a full buffer, "lossless" waits; "discard" drops and counts.']
    log_level: Annotated[str | None, '"error" hides warnings on stderr; "info" prints each pass\'s settings.']


class WindowOptions(RecordingOptions, total=False):
    """The keyword arguments that `attach` shares with `run`."""

    sample: Annotated[bool | float | None, "Sample the host's stacks so many times a second; True is 300."]


class Options(WindowOptions, total=False):
    """The keyword arguments of `run` and `stream`."""

    input: Annotated[StrPath | None, "One of rocprofv3's input files. The command runs for each of its jobs."]
    pmc_group_interval: Annotated[int | None, "For how many dispatches each of its `pmc_groups` is counted."]
    preload: Annotated[StrPath | Sequence[StrPath] | None, "Libraries to put first in `LD_PRELOAD`."]
    keep_last: Annotated[str | None, 'Keep only the end of the run: "30s" or "500MiB". Not for `stream`.']
    hang_after: Annotated[
        float | str | None, "Report on stderr when there is no progress for so many seconds."
    ]
    instrument: Annotated[Instrument | None, "An `Instrument`, to time the program's own functions."]
    max_threads: Annotated[int | None, "Profile only the first so many host threads of a process (4096)."]
    vgpu: Annotated[str | None, 'Run on the virtual GPU: "gfx90a", or "gfx90a:4" for four.']
    vgpu_skip: Annotated[str | None, "Kernels whose names match get a modelled time, and are not executed."]
    vgpu_private_vram: Annotated[bool, "Whether to make the virtual GPU's memory unreachable from the CPU."]
    vgpu_chaos: Annotated[int | None, "A seed to overlap packets and drift the GPU's clock, as hardware may."]
    env: Annotated[Mapping[str, str] | None, "The command's whole environment, in place of this process's."]
    cwd: Annotated[StrPath | None, "The command's working directory."]
    timeout: Annotated[float | None, "Seconds, for all passes together, after which the command is killed."]
    check: Annotated[bool, "Whether to raise if the command fails."]


class ExportOptions(TypedDict, total=False):
    """The keyword arguments of `Trace.export`."""

    start: Annotated[Offset, 'Export only what starts from here: seconds from the first event, or "250ms".']
    end: Annotated[Offset, "Export only what starts before this."]
    mangled_kernels: Annotated[bool, "Export kernels under their mangled names."]
    truncate_kernels: Annotated[bool, "Export kernels under their bare function names."]
    kernel_rename: Annotated[bool, "Name kernels after the innermost ROCTx range, or a later mark."]
    agent_index: Annotated[str | None, 'Number agents: "absolute", "relative" (default) or "type-relative".']
    group_by_queue: Annotated[bool, "Give timelines a track for each HSA queue, not each stream."]
    stats: Annotated[bool, "Write rocprofv3's statistics files."]
    summary: Annotated[bool, "Print rocprofv3's summary of all domains."]
    summary_per_domain: Annotated[bool, "Print a summary for each domain."]
    summary_groups: Annotated[Texts, "Print a summary for the domains that each regular expression matches."]
    summary_output_file: Annotated[str | None, '"stderr" (default), "stdout", or X for the file NAME_X.txt.']
    summary_units: Annotated[str | None, 'The summaries\' unit: "sec", "msec", "usec" or "nsec" (default).']
    att_perfcounters: Annotated[str | None, 'For "att-ui" of rocprofv3\'s folder: the counters it was given.']


def documents(options: type) -> Callable[[_Function], _Function]:
    """Return a decorator that lists the options at the end of a function's docstring."""

    def decorate(function: _Function) -> _Function:
        lines = [f"    {name}: {kind.__metadata__[0]}" for name, kind in options.__annotations__.items()]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keyword Args:", *lines])
        return function

    return decorate
