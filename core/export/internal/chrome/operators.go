package chrome

import (
	"encoding/json"

	"wavetap/arrowout"
	"wavetap/core/internal/pytorch"
)

// operators writes PyTorch's operators, with an arrow from each forward operator to each step of its backward pass.
func (w *writer) operators() {
	collectives := map[int64]arrowout.Collective{} // By the operator that submitted them.
	for c := range w.p.Collectives() {
		collectives[c.Operator.Value] = *c
	}
	arrows := map[int64][]int64{} // By the forward operator. An arrow has the id of the operator at its end.
	for op := range w.p.Operators() {
		on := w.thread(int64(op.TID))
		e := w.start('X', "cpu_op", op.Name, on, op.Start).microseconds(`,"dur":`, op.End.Value-op.Start).number(`,"args":{"External id":`, op.ID)
		backward := op.Sequence.Valid && pytorch.IsBackwardStep(op.Name)
		if op.Sequence.Valid {
			e = e.number(`,"Sequence number":`, op.Sequence.Value)
		}
		e = e.list(`,"Input Dims":`, op.Shapes).list(`,"Input type":`, op.Types)
		e = e.list(`,"Input Strides":`, op.Strides).list(`,"Concrete Inputs":`, op.Values)
		if c, found := collectives[op.ID]; found {
			e = w.collective(e, &c)
		}
		w.finish(e, "}}")
		if backward && op.Forward.Valid {
			arrows[op.Forward.Value] = append(arrows[op.Forward.Value], op.ID)
			w.finish(w.start('f', "fwdbwd", "fwdbwd", on, op.Start).number(`,"id":`, op.ID), `,"bp":"e"}`)
		}
	}
	for op := range w.p.Operators() {
		for _, id := range arrows[op.ID] {
			w.finish(w.start('s', "fwdbwd", "fwdbwd", w.thread(int64(op.TID)), op.Start).number(`,"id":`, id), "}")
		}
	}
}

// list appends a column that holds JSON, unless it is null or has Kineto's mistakes in quoting.
func (e event) list(key string, text arrowout.Maybe[string]) event {
	if !text.Valid {
		return e
	} else if with := append(append(e, key...), text.Value...); json.Valid(with[len(e)+len(key):]) {
		return with
	}
	return e
}

func (w *writer) collective(e event, c *arrowout.Collective) event {
	text := func(key string, value arrowout.Maybe[string]) {
		if value.Valid {
			e = append(append(e, key...), w.quote(value.Value)...)
		}
	}
	number := func(key string, value int64, known bool) {
		if known {
			e = e.number(key, value)
		}
	}
	text(`,"Collective name":`, arrowout.Some(c.Name))
	text(`,"dtype":`, c.Type)
	text(`,"Process Group Name":`, c.Communicator)
	number(`,"Rank":`, int64(c.Rank.Value), c.Rank.Valid)
	number(`,"Group size":`, int64(c.Ranks.Value), c.Ranks.Valid)
	number(`,"Seq":`, c.Sequence.Value, c.Sequence.Valid)
	number(`,"Dst Rank":`, int64(c.Peer.Value), c.Peer.Valid && c.Name == "Send")
	number(`,"Src Rank":`, int64(c.Peer.Value), c.Peer.Valid && c.Name != "Send")
	if size := pytorch.TypeNamed(c.Type.Value).Bytes; size > 0 && c.Bytes.Valid { // The trace has the larger of the two sizes.
		number(`,"In msg nelems":`, c.Bytes.Value/size, c.Name != "AllGather")
		number(`,"Out msg nelems":`, c.Bytes.Value/size, c.Name != "ReduceScatter")
	}
	return e
}
