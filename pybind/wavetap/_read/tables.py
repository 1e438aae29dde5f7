# Code generated from arrowout by `go generate`. DO NOT EDIT.
# ruff: noqa: E501
"""The tables of a trace."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

TABLES = (
    "processes",
    "threads",
    "agents",
    "streams",
    "api",
    "kernels",
    "copies",
    "copy_requests",
    "allocations",
    "scratch",
    "markers",
    "operators",
    "collectives",
    "code_objects",
    "symbols",
    "host_functions",
    "skipped",
    "losses",
    "pauses",
    "roctx_calls",
    "kernel_ranges",
    "captures",
    "sensors",
    "host_calls",
    "call_tree",
    "samples",
    "usage",
    "counters",
    "counter_instances",
    "counter_definitions",
    "chunks",
    "code_object_files",
    "waves",
    "occupancy",
    "instructions",
    "wave_states",
    "shader_data",
    "realtime",
    "perf_events",
    "other_simd",
    "hotspots",
    "segments",
    "decode_losses",
)
DECODED = (
    "waves",
    "occupancy",
    "instructions",
    "wave_states",
    "shader_data",
    "realtime",
    "perf_events",
    "other_simd",
    "hotspots",
    "segments",
    "decode_losses",
)


class Tables(abc.ABC):
    """One property for each table."""

    @abc.abstractmethod
    def table(self, name: str) -> pa.Table:
        """Return the table of that name."""

    @property
    def processes(self) -> pa.Table:
        """A row is one process image; exec starts a new one. In a trace that was made by decoding a thread trace, only the key is known.

        Columns:
            process: The key of the process, unique in the trace.
            pid: The process id.
            parent: The image that started this one, or became it by exec.
            host: The host's name.
            rank: The rank, from the variables of MPI, Slurm or torchrun.
            pass_index: The run of the command that the process is part of, from 0.
            command: The program and its arguments.
            start: When the probe started in the process.
            end: When the process ended; null if it outlived the command.
            exit_code: The exit code; null if unknown, or after exec or a signal.
            signal: The signal that killed it; known only for the command itself.
            clock_offset: Add this to a time of the process to get nanoseconds since 1970.
            clock_error: The host's bound on the error of clock_offset; null without NTP or PTP.
            backlog: How many of its kernels and copies were launched before torch.profiler began to record. They have no correlation_id.
        """
        return self.table("processes")

    @property
    def threads(self) -> pa.Table:
        """A row is a main thread, or a thread that was profiled or did something that was traced.

        Columns:
            process: The process that the row belongs to.
            tid: The thread id. Linux may reuse that of a dead thread.
            thread_index: 0 for the main thread, then in the order created or first seen.
            name: The name from roctxNameOsThread, or else from Linux.
            start: When the thread began; null unless the host was profiled.
            end: When the thread ended; null unless the host was profiled.
        """
        return self.table("threads")

    @property
    def agents(self) -> pa.Table:
        """A row is one CPU socket or GPU, as one process sees it.

        Columns:
            process: The process that the row belongs to.
            agent: The position among HSA's agents, from 0.
            type: CPU or GPU.
            name: The name that HSA gives, such as gfx90a.
            product: The marketing name.
            gpu_index: The position among the driver's GPUs, from 0.
            node: The node in the driver's topology.
            compute_units: The number of compute units, or of CPU cores.
            simds_per_cu: The number of SIMDs in a compute unit.
            shader_engines: The number of shader engines.
            arrays_per_engine: The number of shader arrays in an engine.
            max_waves_per_cu: The most waves that a compute unit holds.
            wavefront_size: The number of work-items in a wave.
            max_clock_mhz: The highest clock frequency, in MHz.
            device_id: The PCI device id.
            location_id: The PCI bus, device and function.
            topology: The driver's properties in decimal, the properties that rocprofv3 derives from them, and model_name.
        """
        return self.table("agents")

    @property
    def streams(self) -> pa.Table:
        """A row is one HIP stream that was created or used.

        Columns:
            process: The process that the row belongs to.
            stream: 0 for the null stream; the others count from 1.
            handle: The hipStream_t, which HIP may reuse.
            created: When it was created; null for the null and per-thread streams.
        """
        return self.table("streams")

    @property
    def api(self) -> pa.Table:
        """A row is one call of HIP, HSA, RCCL, rocDecode or rocJPEG.

        Columns:
            process: The process that the row belongs to.
            tid: The calling thread.
            domain: The API, such as HIP_RUNTIME_API, HSA_CORE_API or RCCL_API.
            name: The function.
            start: When the function was entered.
            end: When the function returned; null if it never did.
            duration: end minus start.
            correlation_id: The call's number, from 1 in order of entry.
            parent_id: The traced call that this one was made in.
            arguments: The arguments by name, and "return"; null unless requested.
            source: The Python line that made a HIP call, as in kernels.
        """
        return self.table("api")

    @property
    def kernels(self) -> pa.Table:
        """A row is one kernel dispatch.

        Columns:
            process: The process that the row belongs to.
            tid: The launching thread.
            dispatch_id: The dispatch's number, from 1 across all queues and GPUs.
            launch: A number that the same dispatch has in every pass.
            correlation_id: The launching call, if it was traced.
            name: The kernel's demangled name, with parameters.
            kernel_id: The kernel's symbol.
            agent: The GPU.
            queue: The HSA queue, from 1.
            stream: The HIP stream; null outside HIP.
            enqueue: When the dispatch took its place in the queue.
            start: When it began on the GPU; null if it was not seen to finish.
            end: When it ended on the GPU; null if it was not seen to finish.
            duration: end minus start.
            grid_x: Work-items along x, or in the whole grid if grid_y is null.
            grid_y: Work-items in the grid along y.
            grid_z: Work-items in the grid along z.
            workgroup_x: Work-items along x, or in the whole workgroup if workgroup_y is null.
            workgroup_y: Work-items in a workgroup along y.
            workgroup_z: Work-items in a workgroup along z.
            lds_bytes: Static and dynamic LDS per workgroup.
            scratch_bytes: Scratch memory per work-item.
            vgprs: Vector registers allocated, as in symbols.
            sgprs: Scalar registers allocated, as in symbols.
            range: The roctxRangePush ranges open on the thread at launch, outermost first; null if lost. In a graph, those that were pushed inside its capture follow.
            source: The Python line that launched it, or captured its node, as FILE:LINE; null unless lines were recorded.
            operator: The name of the innermost PyTorch operator that launched it.
            operator_id: That operator's row.
            graph: The HIP graph that it was launched in, from 1 in order of instantiation.
            graph_node: Its node, from 0 in the order of capture; null unless that is certain.
            graph_range: All the ranges that were open when its node was captured.
            short_name: A name for people, which no other kernel of the trace has. It is not stored.
            category: The kind of work, such as GEMM or communication. It is not stored.
        """
        return self.table("kernels")

    @property
    def copies(self) -> pa.Table:
        """A row is one copy made by the HSA runtime's copy engines.

        Columns:
            process: The process that the row belongs to.
            tid: The submitting thread.
            correlation_id: The submitting call, if it was traced.
            direction: The direction, such as HOST_TO_DEVICE or DEVICE_TO_DEVICE.
            bytes: The size of the copy.
            src_agent: The agent that owns the source, if known.
            dst_agent: The agent that owns the destination, if known.
            stream: The HIP stream; null outside HIP.
            enqueue: When the copy was submitted.
            start: When it began on the engine; null if it was not seen to finish.
            end: When it ended on the engine; null if it was not seen to finish.
            duration: end minus start.
            range: The ranges that were open on the thread, as in kernels.
            source: The Python line that asked for the copy, as in kernels.
            operator: The name of the innermost PyTorch operator that asked for the copy.
            operator_id: That operator's row.
        """
        return self.table("copies")

    @property
    def copy_requests(self) -> pa.Table:
        """A row is one copy that the program asked for, whether a copy engine, a kernel or the CPU then made it.

        Columns:
            process: The process that the row belongs to.
            tid: The calling thread.
            correlation_id: The call, if it was traced. A batch or a graph launch has several rows.
            name: The function: hipMemcpy or a variant, hipGraphLaunch, or hsa_memory_copy.
            direction: The direction as in copies, judged by where the two addresses lie.
            bytes: The size of the copy, without the padding of rows.
            position: The position among the call's copies, from 0; null if their order is unknown.
            deferred: 1 if one of HIP's threads submits the work, as with AMD_DIRECT_DISPATCH=0; else 0.
            stream: The HIP stream; null outside HIP.
            start: When the call began.
            end: When the call returned.
            range: The ranges that were open on the thread, as in kernels.
            source: The Python line that asked for the copy, as in kernels.
            graph: The HIP graph that has the copy, as in kernels.
            graph_node: Its node, as in kernels.
            graph_range: All the ranges that were open when its node was captured.
        """
        return self.table("copy_requests")

    @property
    def allocations(self) -> pa.Table:
        """A row is one allocation or free in the HSA runtime.

        Columns:
            process: The process that the row belongs to.
            tid: The calling thread.
            correlation_id: The call that caused it, if that was traced.
            operation: ALLOCATE, FREE, VMEM_ALLOCATE or VMEM_FREE.
            address: The address; for VMEM operations, the handle.
            bytes: The size; for a free, the size that was allocated.
            agent: The agent that owns the memory.
            start: When the operation began.
            end: When the operation ended.
            duration: end minus start.
        """
        return self.table("allocations")

    @property
    def scratch(self) -> pa.Table:
        """A row is one change to a queue's scratch memory, which ROCm 6.1 and later report.

        Columns:
            process: The process that the row belongs to.
            tid: The runtime's thread that made the change.
            operation: ALLOCATE, FREE or RECLAIM.
            agent: The GPU.
            queue: The HSA queue, as in kernels.
            bytes: The size of an allocation.
            flags: Bits: 1 for a single dispatch's scratch, 2 for alternate scratch.
            start: When the operation began.
            end: When the operation ended.
            duration: end minus start.
        """
        return self.table("scratch")

    @property
    def markers(self) -> pa.Table:
        """A row is one ROCTx range or mark.

        Columns:
            process: The process that the row belongs to.
            tid: The thread that opened it.
            kind: The ROCTx operation that made it: MARK, PUSH or START.
            name: The message.
            start: When it opened.
            end: When it closed; null if it never did. A mark ends at its start.
            duration: end minus start.
            depth: The number of pushed ranges open around it on its thread.
        """
        return self.table("markers")

    @property
    def operators(self) -> pa.Table:
        """A row is one call of a PyTorch operator, or one step of its autograd engine. The four columns about the inputs hold JSON lists with an entry for each input, and are null unless shapes were recorded.

        Columns:
            process: The process that the row belongs to.
            tid: The calling thread.
            operator_id: The call's number, from 1.
            parent_id: The operator that called this one.
            name: The operator, such as aten::addmm.
            start: When the operator was entered.
            end: When the operator returned; null if it never did.
            duration: end minus start.
            shapes: The inputs' sizes, as in [[141, 512], [512, 2048], []].
            types: The inputs' types, as in ["float", "float", "Scalar"].
            strides: The inputs' strides, in elements.
            values: The inputs that are numbers or lists of them, as in ["", "", "0.5"].
            sequence: Autograd's sequence number, which each thread counts by itself.
            forward_id: In a backward pass, the operator whose gradient this one helps to compute.
            caller_tid: On a thread of autograd's own, the thread that waits in backward().
            source: The Python line that called it, as in kernels.
        """
        return self.table("operators")

    @property
    def collectives(self) -> pa.Table:
        """A row is one rank's part in a collective operation, or one send or receive.

        Columns:
            process: The process that the row belongs to.
            tid: The calling thread.
            name: The operation, such as AllReduce, AllGather, ReduceScatter or Send.
            communicator: A name that all ranks have for the communicator or process group.
            rank: The process's rank in the communicator.
            ranks: The size of the communicator.
            bytes: The size of the input or of the output, whichever is larger.
            type: The type of the elements, such as BFloat16.
            sequence: The operation's number in its communicator; null if there is a peer.
            peer: The rank at the other end of a send or a receive.
            start: When the host began to submit it.
            end: When the host had submitted it; null if it never had.
            duration: end minus start.
            dispatch_id: Its kernel, which has the times on the GPU; the first, if it has several.
            operator_id: The operator that submitted it.
        """
        return self.table("collectives")

    @property
    def code_objects(self) -> pa.Table:
        """A row is one load of a code object.

        Columns:
            process: The process that the row belongs to.
            code_object_id: The load's number, from 1.
            agent: The GPU that it is loaded on.
            uri: The file or memory that it came from.
            load_base: The code object's address on the GPU.
            load_size: The code object's size on the GPU.
            load_delta: A GPU address minus the corresponding ELF address.
            start: When it was loaded.
            end: When it was unloaded, if it was.
        """
        return self.table("code_objects")

    @property
    def symbols(self) -> pa.Table:
        """A row is one kernel of a loaded code object.

        Columns:
            process: The process that the row belongs to.
            kernel_id: The symbol's number, from 1.
            code_object_id: The load that the kernel belongs to.
            name: The demangled name, with parameters.
            mangled_name: The name in the ELF file, without ".kd".
            kernel_object: The address of the kernel descriptor.
            entry: The address of the first instruction.
            kernarg_bytes: The size of the kernel's arguments.
            kernarg_alignment: The alignment of the kernel's arguments.
            lds_bytes: Static LDS per workgroup.
            scratch_bytes: Static scratch per work-item.
            vgprs: Vector registers allocated.
            agprs: Accumulation registers allocated.
            sgprs: Scalar registers allocated.
            wave_size: Work-items in a wave: 32 or 64.
            wgp_mode: 1 if a workgroup may use both compute units of a WGP; else 0.
        """
        return self.table("symbols")

    @property
    def host_functions(self) -> pa.Table:
        """A row is one link between a kernel's stub in the host program and a loaded symbol.

        Columns:
            process: The process that the row belongs to.
            address: The address that the program gives hipLaunchKernel.
            name: The kernel's demangled name.
            kernel_id: The kernel's symbol.
            code_object_id: The symbol's code object.
        """
        return self.table("host_functions")

    @property
    def skipped(self) -> pa.Table:
        """A row is one kernel that the virtual GPU was told not to execute. All its dispatches have a modelled time.

        Columns:
            process: The process that the row belongs to.
            kernel_id: The kernel's symbol.
            name: The kernel's name, as in kernels.
        """
        return self.table("skipped")

    @property
    def losses(self) -> pa.Table:
        """A row is one gap in the trace.

        Columns:
            process: The process that it concerns.
            table: The table that lacks rows or values.
            count: How many rows are affected; null if unknown.
            reason: The cause, and what to change.
            capture: The thread trace that it concerns, if any.
            start: Where the gap begins, if known.
            end: Where it ends, if known.
        """
        return self.table("losses")

    @property
    def pauses(self) -> pa.Table:
        """A row is a time whose calls and launches are not all in the trace. Its cause is PERIOD outside the collection periods, and ROCTX until roctxProfilerResume. It is WINDOW at an edge of a window, while a GPU may be running work from outside it. It is DISCARDED before what a flight recorder has kept, and UNWRITTEN after a snapshot or the death of the recorder.

        Columns:
            process: The process that the row belongs to.
            tid: The paused thread; null if all were paused.
            cause: PERIOD, ROCTX, WINDOW, DISCARDED or UNWRITTEN.
            start: When recording stopped.
            end: When recording resumed; null if it never did.
        """
        return self.table("pauses")

    @property
    def roctx_calls(self) -> pa.Table:
        """A row is one call of roctxProfilerPause, roctxProfilerResume or roctxGetThreadId, if markers were traced.

        Columns:
            process: The process that the row belongs to.
            tid: The calling thread.
            name: The function.
            time: When it was called.
        """
        return self.table("roctx_calls")

    @property
    def kernel_ranges(self) -> pa.Table:
        """A row is the innermost range around an imported kernel, where the file says nothing else about the launch.

        Columns:
            process: The process that the row belongs to.
            dispatch_id: The kernel dispatch.
            start: When the range opened, on the kernel's thread.
        """
        return self.table("kernel_ranges")

    @property
    def captures(self) -> pa.Table:
        """A row is one thread trace, from its start to its stop.

        Columns:
            capture: The key of the thread trace, unique in the trace.
            process: The process that the row belongs to.
            agent: The GPU, as in agents.
            dispatch_id: The dispatch, if the thread trace covers a single one.
            start: When the thread trace started, in nanoseconds.
            end: When the thread trace stopped, in nanoseconds.
            source: The common prefix of the paths of rocprofv3's files for it.
            mode: dispatch or device. This and the later columns are null unless wavetap captured it.
            target_cu: The compute unit whose instructions were traced.
            simd_select: The traced SIMDs: a mask on gfx9, and an index on later GPUs.
            shader_engine_mask: A mask of the traced shader engines.
            detail: 1 if instructions were traced; else 0.
            counters: The counters in perf_events, in order.
        """
        return self.table("captures")

    @property
    def sensors(self) -> pa.Table:
        """A row is one reading of a GPU's sensors. They measure the whole GPU, whichever processes use it. What the GPU does not report is null.

        Columns:
            process: The oldest recorded process that could use the GPU.
            gpu_index: The GPU, as in agents.
            time: When the sensors were read.
            period: The nanoseconds since the reading before, which this one stands for.
            power: Watts.
            energy: The joules used in the period, by the GPU's meter or else from its power.
            clock: The compute units' clock in MHz; with several dies, their mean.
            memory_clock: MHz.
            temperature: Degrees Celsius at the hottest spot.
            edge_temperature: Likewise at the die's edge.
            memory_temperature: Likewise in the memory.
            busy: The activity of the compute units, from 0 to 1.
            memory_busy: That of the memory's controllers.
            memory_used: The bytes of the GPU's memory that are in use.
            throttled: The share of the period in which the firmware held the clock down. Before MI300 it is 0 or 1, as at the reading.
            throttled_by: POWER, TEMPERATURE, CURRENT or OTHER.
        """
        return self.table("sensors")

    @property
    def host_calls(self) -> pa.Table:
        """A row is one call of a probed function.

        Columns:
            process: The process that the row belongs to.
            tid: The calling thread.
            name: The function's label.
            depth: The number of probed calls open around it on its thread.
            start: When the function was entered.
            end: When the function was left, by a return or otherwise; null if it never was.
            duration: end minus start.
        """
        return self.table("host_calls")

    @property
    def call_tree(self) -> pa.Table:
        """A row is one path of calls on one thread. A process's rows are in depth-first order. The root is the program, and a thread's start_thread is a child of the pthread_create that made the thread. A call that was never left counts until the process's end. The memory columns are null unless they were requested.

        Columns:
            process: The process that the row belongs to.
            thread_index: The thread, as in threads.
            node: The node's number, from 0.
            parent: The caller's node.
            name: The function's label, as in host_calls.
            depth: The number of nodes above this one.
            count: The number of calls.
            total: The sum of the calls' durations.
            self: total minus the total of the children on the same thread.
            min: The duration of the shortest call.
            max: The duration of the longest call.
            variance: The sample variance of the durations; 0 for one call.
            peak_rss: Bytes by which the process's peak memory rose in the calls.
            peak_rss_min: The smallest rise in one call.
            peak_rss_max: The largest rise in one call.
            peak_rss_variance: The sample variance of the rises.
            page_rss: Bytes by which the process's resident memory changed in the calls.
            page_rss_min: The lowest change in one call.
            page_rss_max: The highest change in one call.
            page_rss_variance: The sample variance of the changes.
        """
        return self.table("call_tree")

    @property
    def samples(self) -> pa.Table:
        """A row is one host thread's stack at one moment. A stack that lacks its outer frames begins with [truncated].

        Columns:
            process: The process that the row belongs to.
            tid: The thread.
            time: When the sample was taken.
            period: The nanoseconds that the sample stands for.
            state: RUNNING on a CPU, or WAITING.
            stack: The functions, outermost first, including inlined ones.
            module: The path of the file that holds the innermost function.
            source: The innermost frame's FILE:LINE, if the file has debug information.
        """
        return self.table("samples")

    @property
    def usage(self) -> pa.Table:
        """A row is one process's memory and CPU time at one moment.

        Columns:
            process: The process that the row belongs to.
            time: When the values were read.
            rss: Resident bytes.
            peak_rss: The most resident bytes so far.
            virtual: Bytes of address space.
            user_time: CPU nanoseconds so far in user mode.
            system_time: CPU nanoseconds so far in the Linux kernel.
        """
        return self.table("usage")

    @property
    def counters(self) -> pa.Table:
        """A row is one counter's value for one dispatch.

        Columns:
            process: The process that the row belongs to.
            dispatch_id: The dispatch.
            launch: The dispatch's number in every pass, as in kernels.
            name: The kernel's name, as in kernels.
            counter: The counter's name, such as SQ_WAVES.
            value: The value, summed over all of the counter's dimensions.
            reason: Why the value is null, if it is.
        """
        return self.table("counters")

    @property
    def counter_instances(self) -> pa.Table:
        """A row is one term of a value in counters. A dimension that the counter lacks is null.

        Columns:
            process: The process that the row belongs to.
            dispatch_id: The dispatch.
            counter: The counter's name, as in counters.
            xcc: The compute die.
            aid: The I/O die.
            shader_engine: The shader engine within the XCC.
            shader_array: The shader array within the engine.
            wgp: The workgroup processor within the array.
            instance: The instance of the hardware block.
            value: The value; null for a WGP that was disabled at the factory.
        """
        return self.table("counter_instances")

    @property
    def counter_definitions(self) -> pa.Table:
        """A row is one counter that a process was to collect on one GPU. The size of a dimension that the counter lacks is null.

        Columns:
            process: The process that the row belongs to.
            agent: The GPU.
            counter: The counter's name, as in counters.
            description: What the counter counts.
            block: A hardware counter's block, such as SQ.
            event: A hardware counter's event number in its block.
            expression: A derived counter's expression.
            xccs: The size of the dimension xcc in counter_instances.
            aids: The size of the dimension aid.
            shader_engines: The size of the dimension shader_engine.
            shader_arrays: The size of the dimension shader_array.
            wgps: The size of the dimension wgp.
            instances: The size of the dimension instance.
        """
        return self.table("counter_definitions")

    @property
    def chunks(self) -> pa.Table:
        """A row is one buffer of a thread trace, as the GPU wrote it.

        Columns:
            capture: The thread trace that the row belongs to.
            se: The shader engine.
            sequence: The chunk's number, from 0 for each capture and engine.
            flags: Bits: 1 ends a segment, 2 GPU buffer full, 4 host buffers full.
            bytes: The size of data.
            data: A piece of the engine's stream.
        """
        return self.table("chunks")

    @property
    def code_object_files(self) -> pa.Table:
        """A row is one code object of a process that was thread-traced.

        Columns:
            process: The process that the row belongs to.
            code_object_id: The load of the code object.
            data: The ELF file.
        """
        return self.table("code_object_files")

    @property
    def waves(self) -> pa.Table:
        """A row is one wave on the traced compute unit.

        Columns:
            capture: The thread trace that the row belongs to.
            wave: The wave's number, from 0 in each capture.
            se: The shader engine.
            cu: The compute unit, numbered as in occupancy.
            simd: The SIMD within the compute unit.
            slot: The wave slot within the SIMD.
            begin: When the wave began, in cycles.
            end: When the wave ended, in cycles; null if the stream lacks its end.
            contexts: The number of context switches during the wave's life.
            instructions: The number of its rows in instructions.
            states: The number of its rows in wave_states.
        """
        return self.table("waves")

    @property
    def occupancy(self) -> pa.Table:
        """A row is the start or the end of one wave, on any compute unit.

        Columns:
            capture: The thread trace that the row belongs to.
            se: The shader engine.
            time: When the wave started or ended, in cycles.
            cu: The compute unit; from gfx11 on, the WGP, plus 128 in shader array 1.
            simd: The SIMD within the compute unit.
            slot: The wave slot within the SIMD.
            is_start: 1 for a start, 0 for an end.
            code_object_id: The code object that holds pc, as in instructions.
            pc: The address of the kernel's entry; null if unknown.
        """
        return self.table("occupancy")

    @property
    def instructions(self) -> pa.Table:
        """A row is one instruction that a wave executed.

        Columns:
            capture: The thread trace that the row belongs to.
            wave: The wave. A wave's rows are in program order.
            time: The first attempt to issue the instruction, in cycles.
            category: The kind, from 1 SMEM to 12 BVH; see thread-trace.md.
            stall: Cycles from the first attempt until the issue.
            duration: Cycles taken, including the stall.
            code_object_id: The code object that holds pc; 0 if pc is an absolute address.
            pc: The ELF virtual address; null if unknown.
        """
        return self.table("instructions")

    @property
    def wave_states(self) -> pa.Table:
        """A row is one interval of a wave's life. A wave's intervals follow each other without gaps from its begin.

        Columns:
            capture: The thread trace that the row belongs to.
            wave: The wave.
            state: 0 empty, 1 idle, 2 executing, 3 waiting, 4 stalled.
            duration: The length of the interval, in cycles.
        """
        return self.table("wave_states")

    @property
    def shader_data(self) -> pa.Table:
        """A row is one value that a wave wrote with s_ttracedata.

        Columns:
            capture: The thread trace that the row belongs to.
            se: The shader engine.
            time: When the value was written, in cycles.
            cu: The compute unit, numbered as in occupancy.
            simd: The SIMD within the compute unit.
            slot: The wave slot within the SIMD.
            value: The value of M0, or the immediate operand.
        """
        return self.table("shader_data")

    @property
    def realtime(self) -> pa.Table:
        """A row is one simultaneous reading of the shader clock and the GPU's constant clock.

        Columns:
            capture: The thread trace that the row belongs to.
            se: The shader engine.
            shader_clock: The shader clock, in cycles.
            realtime_clock: The constant clock, in its ticks.
        """
        return self.table("realtime")

    @property
    def perf_events(self) -> pa.Table:
        """A row is one sample of four SQ counters, taken inside a gfx9 thread trace.

        Columns:
            capture: The thread trace that the row belongs to.
            se: The shader engine.
            time: When the sample was taken, in cycles.
            cu: The compute unit.
            bank: 0 for the first four counters requested, 1 for the next four.
            c0: Events of the bank's first counter since the last sample.
            c1: Events of the bank's second counter since the last sample.
            c2: Events of the bank's third counter since the last sample.
            c3: Events of the bank's fourth counter since the last sample.
        """
        return self.table("perf_events")

    @property
    def other_simd(self) -> pa.Table:
        """A row is one memory instruction of the SIMD that shares a port with the traced SIMD, on gfx11 and later.

        Columns:
            capture: The thread trace that the row belongs to.
            se: The shader engine.
            time: When the instruction was issued, in cycles.
            cycles: How long the instruction held the port.
            wgp: The WGP, numbered as cu is in occupancy.
            category: The kind of instruction, as in instructions.
        """
        return self.table("other_simd")

    @property
    def hotspots(self) -> pa.Table:
        """A row is the sum of all the rows of instructions that have one known address.

        Columns:
            capture: The thread trace that the row belongs to.
            code_object_id: The code object that holds pc, as in instructions.
            pc: The instruction's address, as in instructions.
            name: The kernel or function that holds it; null without symbols.
            text: The disassembly; null unless comgr knows the instruction.
            source: FILE:LINE; null without debug information.
            hits: How often the instruction was executed.
            duration: Cycles taken in all, including stalls.
            stall: Cycles stalled in all.
        """
        return self.table("hotspots")

    @property
    def segments(self) -> pa.Table:
        """A row is one unbroken stream of a shader engine. An engine has several if its trace was restarted.

        Columns:
            capture: The thread trace that the row belongs to.
            se: The shader engine.
            segment: The segment's number, from 0 for each capture and engine.
            begin: The cycle at which its clock starts: 0, or just after the previous segment.
        """
        return self.table("segments")

    @property
    def decode_losses(self) -> pa.Table:
        """A row is one way in which the decoded tables lack rows or values.

        Columns:
            capture: The thread trace that the row belongs to.
            table: The table that lacks rows or values.
            count: How many rows are affected; null if unknown.
            reason: The cause, and what to change.
        """
        return self.table("decode_losses")
