package engine

import (
	"fmt"

	"wavetap/vgpu/internal/memory"
)

func (q *aqlQueue) value(signal uint64) (int64, error) {
	s, err := memory.At[amdSignal](q.view, signal)
	if err != nil {
		return 0, err
	}
	return s.value.Load(), nil
}

// strike removes the dependencies that are at zero from the task's copy of the
// packet, for a signal need only have been seen there once.
func (q *aqlQueue) strike(b *barrier) error {
	for i, signal := range b.dependencies {
		if signal == 0 {
			continue
		}
		value, err := q.value(signal)
		if err != nil {
			return err
		}
		if value == 0 {
			b.dependencies[i] = 0
		}
	}
	return nil
}

func (q *aqlQueue) allZero(b *barrier) (bool, error) {
	err := q.strike(b)
	return b.dependencies == [5]uint64{}, err
}

func (q *aqlQueue) anyZero(b *barrier) (bool, error) {
	before := b.dependencies
	err := q.strike(b)
	return b.dependencies != before, err
}

func (q *aqlQueue) holds(b *barrierValue) (bool, error) {
	if b.signal == 0 {
		return true, nil
	}
	value, err := q.value(b.signal)
	value &= b.mask
	outcomes := [...]bool{value == b.value, value != b.value, value < b.value, value >= b.value}
	if int(b.condition) >= len(outcomes) {
		return false, fmt.Errorf("barrier-value packet with condition %d", b.condition)
	}
	return outcomes[b.condition], err
}
