package event

import (
	"encoding/binary"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

// newTable returns a table with auto-reset Signal events 1 to count.
func newTable(t *testing.T, count int) (table *Table, page []byte) {
	table, page = NewTable(), make([]byte, 8*signalLimit)
	if err := table.SetMailboxes(page); err != nil {
		t.Fatal(err)
	}
	for want := 1; want <= count; want++ {
		if id, err := table.Create(Signal, true); int(id) != want || err != nil {
			t.Fatalf("event %d: %d, %v", want, id, err)
		}
	}
	return table, page
}

func isSet(table *Table, id uint32) bool {
	fired, _ := table.Wait([]Data{{ID: id}}, false, 0)
	return fired
}

func TestSetIsKeptForOneWaitUnlessSomeoneWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, _ := newTable(t, 1)
		_ = table.Set(1)
		if first, second := isSet(table, 1), isSet(table, 1); !first || second {
			t.Errorf("two waits gave %v and %v", first, second)
		}
		results := make(chan bool)
		for range 2 {
			go func() {
				fired, _ := table.Wait([]Data{{ID: 1}}, false, time.Hour)
				results <- fired
			}()
		}
		synctest.Wait()
		_ = table.Set(1)
		if a, b := <-results, <-results; !a || !b || isSet(table, 1) {
			t.Error("both waiters are to wake, and to use the set up")
		}
	})
}

func TestAgeShowsASetThatAnotherTook(t *testing.T) {
	table, _ := newTable(t, 1)
	list := []Data{{ID: 1}}
	*list[0].Age() = 1
	_ = table.Set(1)
	isSet(table, 1)
	for _, want := range []bool{true, false} {
		if fired, _ := table.Wait(list, false, 0); fired != want || *list[0].Age() != 2 {
			t.Errorf("fired %v at age %d, want %v at 2", fired, *list[0].Age(), want)
		}
	}
}

func TestWaitForAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, _ := newTable(t, 2)
		both := []Data{{ID: 1}, {ID: 2}}
		time.AfterFunc(1*time.Second, func() { _ = table.Set(1) })
		time.AfterFunc(2*time.Second, func() { _ = table.Set(2) })
		time.AfterFunc(9*time.Second, func() { _ = table.Destroy(2) })
		start := time.Now()
		for _, want := range []struct {
			fired bool
			err   error
			at    time.Duration
		}{{true, nil, 2}, {false, nil, 7}, {false, unix.EIO, 9}, {false, unix.EINVAL, 9}} {
			fired, err := table.Wait(both, true, 5*time.Second)
			at := time.Since(start) / time.Second
			if fired != want.fired || !errors.Is(err, want.err) || at != want.at {
				t.Errorf("got %v, %v at %d s; want %v", fired, err, at, want)
			}
		}
	})
}

// Device code sends only the low 8 bits of an id.
func TestInterruptFindsTheWrittenMailbox(t *testing.T) {
	table, page := newTable(t, 300)
	binary.LittleEndian.PutUint64(page[8*261:], 261)
	table.Interrupt(261 & 0xff)
	if isSet(table, 5) || !isSet(table, 261) {
		t.Error("only event 261 is to be set")
	}
}

func TestOnlySignalEventsAreLimited(t *testing.T) {
	table, _ := newTable(t, signalLimit-1)
	if _, err := table.Create(Signal, true); !errors.Is(err, unix.ENOSPC) {
		t.Errorf("one event too many gave %v", err)
	}
	want := Exception{NotPresent: 1, Address: 0x5000, GPU: 7}
	if table.Raise(want) {
		t.Error("a fault was heard with no Memory event")
	}
	id, _ := table.Create(Memory, false)
	table.Raise(want)
	list := []Data{{ID: 1}, {ID: id}}
	if fired, err := table.Wait(list, false, 0); !fired || list[1].Exception != want {
		t.Errorf("got %v, %v, %+v", fired, err, list[1].Exception)
	}
}
