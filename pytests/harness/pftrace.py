"""Reads a Perfetto trace with the official protos, by the rules of Perfetto's trace processor.

Those are: events are sorted by time, keeping the file's order among equals; an end closes the innermost open
slice of its track; and each slice with a flow id gets an arrow from the last one that had it.
"""

import collections
from types import SimpleNamespace

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent


class Timeline:
    def __init__(self, path):
        self.tracks, self.slices, self.arrows = {}, [], []
        self.counters = collections.defaultdict(list)  # By the track's name: (time, value).
        self._interned = collections.defaultdict(dict)
        events = []
        for packet in Trace.FromString(path.read_bytes()).packet:
            if packet.sequence_flags & TracePacket.SEQ_INCREMENTAL_STATE_CLEARED:
                self._interned.clear()
            for field, entries in packet.interned_data.ListFields():
                self._interned[field.name] |= {entry.iid: entry.name for entry in entries}
            if packet.HasField("track_descriptor"):
                self.tracks.setdefault(packet.track_descriptor.uuid, packet.track_descriptor)
            if packet.HasField("track_event"):
                event = packet.track_event
                begun = self._slice(event) if event.type == TrackEvent.TYPE_SLICE_BEGIN else None
                events.append((packet.timestamp, event, begun))
        self._play(sorted(events, key=lambda e: e[0]))
        (self.process,) = [t.process for t in self.tracks.values() if t.HasField("process")]

    def _slice(self, event):
        def name(message, table):
            return self._interned[table][message.name_iid] if message.name_iid else message.name

        (category,) = [self._interned["event_categories"][iid] for iid in event.category_iids]
        notes = {name(a, "debug_annotation_names"): a for a in event.debug_annotations}
        return SimpleNamespace(
            name=name(event, "event_names"),
            category=category,
            track=self.tracks[event.track_uuid],
            notes={key: getattr(a, a.WhichOneof("value")) for key, a in notes.items()},
        )

    def _play(self, events):
        stacks, flows = collections.defaultdict(list), {}
        for time, event, begun in events:
            stack, track = stacks[event.track_uuid], self.tracks[event.track_uuid]
            if begun:
                begun.start, begun.parent = time, stack[-1] if stack else None
                stack.append(begun)
                self.slices.append(begun)
                for flow in event.flow_ids:
                    if flow in flows:
                        self.arrows.append((flows[flow], begun))
                    flows[flow] = begun
            elif event.type == TrackEvent.TYPE_SLICE_END:
                stack.pop().end = time
            else:
                value = getattr(event, event.WhichOneof("counter_value_field"))
                self.counters[track.name].append((time, value * (track.counter.unit_multiplier or 1)))
        assert not any(stacks.values())

    def of(self, category):
        return [s for s in self.slices if s.category == category]

    def level(self, counter, time):
        """What a counter track shows at a time."""
        return [value for at, value in self.counters[counter] if at <= time][-1]
