"""The values that keywords take, such as those of `thread_trace=` and `instrument=`."""

from __future__ import annotations

import dataclasses
import datetime
from collections.abc import Sequence
from typing import Literal

Texts = str | Sequence[str] | None
Offset = float | str | datetime.timedelta | None  # A time from the first event of a trace.


@dataclasses.dataclass(frozen=True, kw_only=True)
class ThreadTrace:
    """How to capture a thread trace. Each field is the option `--att-FIELD` of `wavetap run`.

    Attributes:
        mode: `"dispatch"` captures the first launch of each kernel, or those that the filters choose, one
            at a time. `"device"` captures whatever runs while collection is not paused, or around the
            dispatches that the filters choose. The default is dispatch, unless another field needs device.
            `"manual"` is device mode from a `Capture`'s `start_thread_trace` to its `stop_thread_trace`.
        target_cu: The compute unit of each engine whose instructions are traced; from gfx11, the WGP.
        shader_engine_mask: The shader engines to trace.
        simd_select: The SIMDs to trace: a mask on gfx9, and an index on later GPUs.
        buffer_size: The buffer on each GPU, in bytes or as `"64MiB"`.
        buffers: 3 or more streams the trace through so many buffers on the host.
        no_detail: Whether to keep only occupancy and shader data.
        gpu_index: The GPUs to trace. The default is all.
        serialize_all: Whether, in dispatch mode, no other kernel may run beside one that is traced.
        consecutive_kernels: How many kernels in a row to capture from each dispatch that is chosen.
        perfcounters: Up to 8 counters of SQ to sample into the trace, each `"NAME"` or `"NAME:0x3"` (gfx9).
        perfcounter_ctrl: The sampling period of those counters, from 1 to 32.
        perfcounter_exclude: A mask of the compute units to leave out of those counters.
        perfcounter_target_only: Whether those counters cover only the target compute unit.
        activity: A period at which to sample the usual activity counters, in place of `perfcounters`.
    """

    mode: Literal["dispatch", "device", "manual"] | None = None
    target_cu: int = 1
    shader_engine_mask: int = 0x1
    simd_select: int = 0xF
    buffer_size: int | str = "256MiB"
    buffers: int = 1
    no_detail: bool = False
    gpu_index: int | Sequence[int] | None = None
    serialize_all: bool = False
    consecutive_kernels: int | None = None
    perfcounters: Texts = None
    perfcounter_ctrl: int | None = None
    perfcounter_exclude: int | None = None
    perfcounter_target_only: bool = False
    activity: int | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Instrument:
    """Which host functions to time, by probes placed at launch. Each field is a flag of `wavetap instrument`.

    Attributes:
        min_instructions: Skip functions with fewer instructions; the default is 1024.
        min_address_range: Skip functions with fewer bytes; the default is 4096. Giving only one of these two
            limits turns the other off.
        function_include: Probe the functions that match these regular expressions, however small they are.
        function_exclude: Never probe the functions that match these.
        function_restrict: Probe only the functions that match these.
        module_include: As `function_include`, for the functions of source files and libraries that match.
        module_exclude: As `function_exclude`, for source files and libraries.
        module_restrict: As `function_restrict`, for source files and libraries.
        caller_include: Probe the functions that call one which matches.
        dynamic_callsites: Whether to probe the functions that call through a pointer.
        main_function: A function to probe whatever else is chosen.
        linkage: Keep to these of `"global"`, `"local"`, `"weak"` and `"unique"`.
        visibility: Keep to these of `"default"`, `"hidden"`, `"internal"` and `"protected"`.
        unnamed: Whether to consider functions that have no symbol too.
        label: Add these of `"return"`, `"args"`, `"file"` and `"line"` to the functions' names.
        verbose: 1 prints the functions that cannot be probed, 2 every decision, and -1 nothing.
    """

    min_instructions: int | None = None
    min_address_range: int | None = None
    function_include: Texts = None
    function_exclude: Texts = None
    function_restrict: Texts = None
    module_include: Texts = None
    module_exclude: Texts = None
    module_restrict: Texts = None
    caller_include: Texts = None
    dynamic_callsites: bool = False
    main_function: str | None = None
    linkage: Texts = None
    visibility: Texts = None
    unnamed: bool = False
    label: Texts = None
    verbose: int | None = None
