# Code generated from core/analysis/questions.go by `go generate`. DO NOT EDIT.
"""The questions that a trace answers."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING

from wavetap._read.query import Offset, Processes, query

if TYPE_CHECKING:
    import pyarrow as pa


class Questions(abc.ABC):
    """The analyses of a `Trace`. Each returns a `pyarrow.Table`, with times in nanoseconds.

    What cannot be known is null. The schema's metadata has `emulated`, and `notes` on what the answer
    lacks. The options mean the same wherever they are taken:

    - `pattern`: only the names in which this regular expression is found.
    - `range`: only what was launched in the marker ranges in whose names this one is found.
    - `any_thread`: a pushed range holds the launches of all its process's threads, not only its own.
    - `start`, `end`: only what starts in this window. Each is seconds from the first event, or a time
      such as "250ms".
    - `processes`: only these keys of `trace.processes`. By default, all of the first pass.
    """

    @abc.abstractmethod
    def _ask(self, method: str, options: object) -> pa.Table: ...

    def top_kernels(
        self,
        pattern: str | None = None,
        *,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each kernel name, the greatest total time first.

        Columns:
            name
            count
            total
            mean
            min
            p50
            p90
            p99
            max
            share (a fraction)
            untimed
            short_name
            category
        """
        options = query(
            pattern=pattern,
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("top_kernels", options)

    def top_categories(
        self,
        pattern: str | None = None,
        *,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each category of kernels, such as GEMM, the greatest total time first.

        `kernels` is the number of its names, and `top_kernel` the one that took most time.

        Columns:
            category
            kernels
            count
            total
            mean
            share (a fraction)
            untimed
            top_kernel
            short_top_kernel
        """
        options = query(
            pattern=pattern,
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("top_categories", options)

    def top_operators(
        self,
        pattern: str | None = None,
        *,
        by_shape: bool = False,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each PyTorch operator that led to work on a GPU, the greatest `kernel_time` first.

        `kernels` and `kernel_time` are the kernels and copies that it launched itself, and `inclusive_time`
        adds those of the operators that it called. With `by_shape`, there is a row for each set of inputs,
        with the FLOPs and bytes that their shapes imply.

        Columns:
            name
            count
            kernels
            kernel_time
            inclusive_time
            share (a fraction)
            shapes
            types
            flops
            bytes
            flop_rate
            bandwidth (bytes a second)
            intensity
            bound
            share_of_roof (a fraction)
        """
        options = query(
            pattern=pattern,
            by_shape=by_shape,
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("top_operators", options)

    def top_lines(
        self,
        pattern: str | None = None,
        *,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each Python line that launched kernels or copies, the greatest total time first.

        Columns:
            source
            count
            total
            share (a fraction)
            top_kernel
            short_top_kernel
        """
        options = query(
            pattern=pattern,
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("top_lines", options)

    def top_copies(
        self,
        pattern: str | None = None,
        *,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each direction of the copies in `all_copies`.

        Columns:
            direction
            count
            total
            mean
            min
            p50
            p90
            p99
            max
            share (a fraction)
            untimed
            bytes
            bandwidth (bytes a second)
        """
        options = query(
            pattern=pattern,
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("top_copies", options)

    def all_copies(
        self,
        pattern: str | None = None,
        *,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each copy, whether an engine, a kernel of HIP's or the CPU made it.

        `pattern` is found in the direction.

        Columns:
            process
            tid
            correlation_id
            name
            direction
            bytes
            made_by
            stream
            enqueue
            returned
            start
            end
            duration
            range
            source
        """
        options = query(
            pattern=pattern,
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("all_copies", options)

    def top_calls(
        self,
        pattern: str | None = None,
        *,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each function in `api`, the greatest total time first.

        Columns:
            name
            count
            total
            mean
            min
            p50
            p90
            p99
            max
            share (a fraction)
            untimed
        """
        options = query(
            pattern=pattern,
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("top_calls", options)

    def range_times(
        self,
        pattern: str | None = None,
        *,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each name of a marker range, with the work that was launched in it.

        The columns from `total` to `max` are times on the host.

        Columns:
            name
            count
            total
            mean
            p50
            p99
            max
            kernels
            kernel_time
            copies
            copy_time
            unclosed
            untimed
            energy
        """
        options = query(
            pattern=pattern,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("range_times", options)

    def steps(
        self,
        pattern: str | None = None,
        *,
        any_thread: bool = False,
        by: str | None = None,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each step, in order, with the work that was launched in it.

        The steps are the marker ranges, or else repeats of kernels. `by` is "kernels", or names a function.

        Columns:
            process
            tid
            step
            name
            start
            duration
            kernels
            kernel_time
            copies
            copy_time
            gpu_start
            gpu_end
            untimed
            warmup
            found_by
            energy
        """
        options = query(
            pattern=pattern,
            any_thread=any_thread,
            by=by,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("steps", options)

    def steady_state(
        self,
        *,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each process whose kernels repeat: its steps after warm-up.

        Columns:
            process
            start
            end
            duration
            steps
            warmup
            p50
            kernels
            found_by
            name
            short_name
            category
        """
        options = query(
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("steady_state", options)

    def gpu_breakdown(
        self,
        *,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each GPU: its time divided among computing, communicating, copying and idling.

        Columns:
            host
            gpu_index
            agent
            target
            compute
            exposed_communication
            exposed_copies
            idle
            total
            communication
            copies
            untimed
            unrecorded
        """
        options = query(
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("gpu_breakdown", options)

    def idle_causes(
        self,
        *,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each GPU and cause of its idle time, the greatest first.

        Columns:
            host
            gpu_index
            agent
            idle
            share (a fraction)
            gaps
            longest
            cause
            call
        """
        options = query(
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("idle_causes", options)

    def explain(
        self,
        *,
        target: str | None = None,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each reason why the program is slow, the greatest saving first.

        `explanation` gives the same as a page of text.

        Columns:
            kind
            subject
            saving
            evidence
            advice
            estimate
            command
            source
        """
        options = query(
            target=target,
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("explain", options)

    def hangs(
        self,
        *,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each queue's oldest unfinished dispatch, and each thread that had not ended.

        `stalled` is how long the queue or the thread's open call had stood still, and `waiting` how many
        dispatches are behind it. `behind` is true for the ranks that the others wait for.

        Columns:
            rank
            behind
            pid
            kind
            queue
            tid
            stalled
            waiting
            name
            range
            source
            stack
            short_name
            category
        """
        options = query(
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("hangs", options)

    def gpu_busy(
        self,
        *,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each GPU: how long a kernel or copy ran, between its first and its last.

        Columns:
            host
            gpu_index
            agent
            target
            start
            end
            busy
            idle
            utilization (a fraction)
            kernel_time
            copy_time
            untimed
            unrecorded
        """
        options = query(
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("gpu_busy", options)

    def idle_gaps(
        self,
        limit: int | None = 10,
        *,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return the longest times in which a GPU had no work, and what the thread that ended each did.

        Columns:
            host
            gpu_index
            agent
            start
            end
            duration
            starved
            process
            tid
            previous
            next
            call
            call_time
            range
            stack
            short_previous
            short_next
        """
        options = query(
            limit=limit,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("idle_gaps", options)

    def launch_latency(
        self,
        pattern: str | None = None,
        *,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each kernel name: the time from its launch to its start on the GPU.

        Columns:
            name
            count
            mean
            min
            p50
            p90
            p99
            max
            untimed
            short_name
            category
        """
        options = query(
            pattern=pattern,
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("launch_latency", options)

    def queue_depth(
        self,
        *,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each queue: how many dispatches were launched and not yet finished.

        Columns:
            process
            agent
            queue
            count
            mean_depth
            max_depth
            found_empty (a fraction)
            empty_latency
            untimed
        """
        options = query(
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("queue_depth", options)

    def copy_overlap(
        self,
        *,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each GPU: how much of its copying was hidden behind kernels.

        Columns:
            host
            gpu_index
            agent
            target
            kernel_time
            copy_time
            overlap
            exposed
            share (a fraction)
            untimed
        """
        options = query(
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("copy_overlap", options)

    def peak_memory(
        self,
        *,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each process and agent whose memory it used, the highest peak first.

        Columns:
            process
            agent
            type
            gpu_index
            peak
            time
            allocations
            frees
            allocated
            unfreed
        """
        options = query(
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("peak_memory", options)

    def memory_use(
        self,
        *,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each allocation and free, in order, with the bytes in use after it.

        Columns:
            process
            agent
            type
            gpu_index
            time
            change
            in_use
        """
        options = query(
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("memory_use", options)

    def gpu_sensors(
        self,
        *,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each GPU: the energy that it used, and the means and peaks of its sensors.

        Columns:
            host
            gpu_index
            energy
            mean_power
            max_power
            mean_clock
            max_temperature
            busy (a fraction)
            max_memory_used
            throttled (a fraction)
        """
        options = query(
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("gpu_sensors", options)

    def kernel_occupancy(
        self,
        pattern: str | None = None,
        *,
        target: str | None = None,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each kernel and way of launching it: the waves that fit, and what limits them.

        `target`, such as "gfx942", stands in for the GPU of a trace that names none.

        Columns:
            name
            target
            count
            total
            workgroup_size
            vgprs
            agprs
            sgprs
            lds_bytes
            waves_per_simd
            occupancy (a fraction)
            limited_by
            by_workgroup
            by_vgprs
            by_sgprs
            by_lds
            short_name
            category
        """
        options = query(
            pattern=pattern,
            target=target,
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("kernel_occupancy", options)

    def kernel_counters(
        self,
        pattern: str | None = None,
        *,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each kernel name and counter, from every pass: its values for a dispatch.

        Columns:
            name
            counter
            count
            mean
            min
            max
            unit
            short_name
            category
        """
        options = query(
            pattern=pattern,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("kernel_counters", options)

    def derived_counters(
        self,
        pattern: str | None = None,
        by: str = "kernel",
        *,
        target: str | None = None,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each kernel and derived counter, such as FETCH_SIZE, that its counters give.

        Columns:
            name
            counter
            value
            unit
            count
            process
            dispatch_id
            short_name
            category
        """
        options = query(
            pattern=pattern,
            by=by,
            target=target,
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("derived_counters", options)

    def speed_of_light(
        self,
        pattern: str | None = None,
        by: str = "kernel",
        *,
        target: str | None = None,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each kernel and metric: its value, the GPU's peak, and its share of that.

        `by="dispatch"` gives the rows for each dispatch. `reason` says why a value is null.

        Columns:
            name
            metric
            value
            unit
            peak
            share (a fraction)
            reason
            modelled
            target
            count
            total
            process
            dispatch_id
            short_name
            category
        """
        options = query(
            pattern=pattern,
            by=by,
            target=target,
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("speed_of_light", options)

    def roofline(
        self,
        pattern: str | None = None,
        by: str = "kernel",
        *,
        target: str | None = None,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each kernel and level of memory: which roof bounds it, and how near it is.

        `flops` and `bytes` are totals of `count` dispatches. The `limiting` row has the kernel's verdict.

        Columns:
            name
            level
            flops
            bytes
            intensity
            bound
            share_of_roof (a fraction)
            limiting
            flop_rate
            compute_roof
            precision
            bandwidth (bytes a second)
            memory_roof (bytes a second)
            roofs
            reason
            modelled
            target
            count
            total
            process
            dispatch_id
            short_name
            category
        """
        options = query(
            pattern=pattern,
            by=by,
            target=target,
            range=range,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("roofline", options)

    def roofs(
        self,
        *,
        target: str | None = None,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each roof of the GPUs that counted: a level's bandwidth, or a precision's rate.

        Columns:
            target
            kind
            roof
            value
            unit
            origin
        """
        options = query(
            target=target,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("roofs", options)

    def top_functions(
        self,
        pattern: str | None = None,
        *,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each probed host function, the greatest time of its own first.

        Columns:
            name
            count
            total
            self
            share (a fraction)
        """
        options = query(
            pattern=pattern,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("top_functions", options)

    def top_samples(
        self,
        pattern: str | None = None,
        *,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each host function in the sampled stacks, the greatest time on a CPU first.

        Columns:
            name
            samples
            total
            self
            running
            share (a fraction)
        """
        options = query(
            pattern=pattern,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("top_samples", options)

    def host_usage(
        self,
        *,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each process whose memory and CPU time were sampled.

        Columns:
            process
            peak_rss
            user_time
            system_time
        """
        options = query(
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("host_usage", options)

    def kernel_skew(
        self,
        pattern: str | None = None,
        *,
        range: str | None = None,
        per_step: bool = False,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each kernel name: how its total time differs between ranks, the most skewed first.

        With `per_step`, there is a row for each opening of `range` too.

        Columns:
            name
            range
            step
            ranks
            count
            min
            p50
            max
            skew
            imbalance (a fraction)
            slowest_rank
            slowest_process
            untimed
            short_name
            category
        """
        options = query(
            pattern=pattern,
            range=range,
            per_step=per_step,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("kernel_skew", options)

    def step_skew(
        self,
        pattern: str | None = None,
        *,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each opening of a marker range, in order: how the ranks differ in it.

        Columns:
            name
            step
            ranks
            start
            min
            p50
            max
            skew
            imbalance (a fraction)
            slowest_rank
            slowest_process
            kernel_skew
            start_skew
            last_rank
            unclosed
        """
        options = query(
            pattern=pattern,
            any_thread=any_thread,
            start=start,
            end=end,
            processes=processes,
        )
        return self._ask("step_skew", options)
