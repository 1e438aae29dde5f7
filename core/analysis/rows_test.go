package analysis

import (
	"slices"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
)

func selected(t *testing.T, all tables, selection string, query Query) Answer {
	t.Helper()
	answer, err := Rows(t.Context(), all.write(t, t.TempDir()), selection, query)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func withArguments(c arrowout.Call, namesAndValues ...string) arrowout.Call {
	for pair := range slices.Chunk(namesAndValues, 2) {
		c.Arguments = append(c.Arguments, arrowout.Argument{Name: pair[0], Value: pair[1]})
	}
	return c
}

func TestLeaks(t *testing.T) {
	block := func(operation string, call int64, address uint64, bytes, start int64) arrowout.Allocation {
		return arrowout.Allocation{
			Process: 1, Correlation: maybe.Of(call), Operation: operation, Address: address, Bytes: maybe.Of(bytes), Start: start,
		}
	}
	all := tables{
		calls: []arrowout.Call{
			called("hipMalloc", 1, 0, 9), called("hsa_amd_memory_pool_allocate", 2, 5, 6), // Its second block leaks.
			withArguments(called("hipMalloc", 3, 10, 19), "ptr", "0x1 -> 0xa0", "size", "5"),
			withArguments(called("hipFree", 4, 20, 29), "ptr", "0xa0"),
			withArguments(called("hipMalloc", 5, 30, 39), "ptr", "0x1 -> 0xa0", "size", "7"), // The address is used again.
			withArguments(called("hipMalloc", 6, 40, 49), "ptr", "0x1 -> 0xb0", "size", "9", "return", "hipErrorOutOfMemory"),
			withArguments(called("hipMallocPitch", 7, 50, 59), "ptr", "0x1 -> 0xc0", "width", "3", "height", "2"),
		},
		allocations: []arrowout.Allocation{
			block("ALLOCATE", 1, 0x10, 1000, 1), block("ALLOCATE", 2, 0x20, 64, 5), block("ALLOCATE", 7, 0xc0, 512, 51),
		},
	}
	expect(t, selected(t, all, "leaks", Query{}), "name count amount detail", "hipMalloc 2 71 null", "hipMallocPitch 1 512 null")

	all = tables{calls: append(all.calls[4:5], called("hipFree", 8, 60, 69))}
	expect(t, selected(t, all, "leaks", Query{}), "name detail", "hipMalloc null", "hipFree opaque")
}

func TestWaitingCalls(t *testing.T) {
	request := asked("hipMemcpy", up, 4, 20)
	request.Correlation, request.Range = maybe.Of(2), []string{"step"}
	all := tables{
		markers: []arrowout.Marker{pushed("step", 15, 100)}, requests: []arrowout.CopyRequest{request},
		calls: []arrowout.Call{
			called("hipDeviceSynchronize", 1, 0, 9), called("hipMemcpy", 2, 20, 30), called("hipMemcpyAsync", 3, 40, 41),
			withArguments(called("hipFree", 4, 50, 51), "ptr", "0x0"), called("hipStreamSynchronize", 5, 60, 70),
		},
	}
	expect(t, selected(t, all, "waiting_calls", Query{Range: "step"}), "name range", "hipMemcpy step", "hipStreamSynchronize null")
}
