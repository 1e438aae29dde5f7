package ring

import (
	"errors"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"wavetap/core/internal/wire"
)

// FuzzDrain fills a ring with anything. The reader must visit only bytes that lie in it.
func FuzzDrain(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x09\x00\x00\x00x"), uint64(4088), uint64(16))
	f.Add([]byte("\x01\x00\x00\x00\x00\x00\x00\x00"), uint64(0), uint64(8))
	f.Add([]byte("\x01\x00\x00\x00\xff\xff\xff\xff"), uint64(0), uint64(64))
	f.Add([]byte{}, uint64(8), uint64(1<<64-8))
	f.Fuzz(func(t *testing.T, data []byte, tail, fill uint64) {
		r := newReader(make([]byte, wire.RingHeaderBytes+4096))
		r.tail = tail
		for i, b := range data {
			r.data[(tail+uint64(i))%4096] = b
		}
		visited := uint64(0)
		err := r.Drain(tail+fill, new([]byte), func(_ wire.Head, record []byte) bool {
			visited += uint64(len(record)+7) &^ 7
			return true
		})
		if visited > min(fill, 4096) || (err == nil) != (visited == fill) || fill > 0 && r.header.Tail != tail+fill {
			t.Errorf("visited %d of %d bytes: %v", visited, fill, err)
		}
	})
}

func TestOnlyASealedRingWithTheTokenIsTaken(t *testing.T) {
	l, err := Listen()
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	offer := func(image uint64, token string, seals int) {
		hello := wire.Hello{Image: image}
		copy(hello.Token[:], token)
		file, err1 := unix.MemfdCreate("ring", unix.MFD_ALLOW_SEALING)
		connection, err2 := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET, 0)
		defer unix.Close(file)
		defer unix.Close(connection)
		err3 := unix.Ftruncate(file, 2*wire.RingHeaderBytes)
		_, err4 := unix.FcntlInt(uintptr(file), unix.F_ADD_SEALS, seals)
		err5 := unix.Connect(connection, &unix.SockaddrUnix{Name: "@" + l.name})
		message := unsafe.Slice((*byte)(unsafe.Pointer(&hello)), unsafe.Sizeof(hello))
		err6 := unix.Sendmsg(connection, message, unix.UnixRights(file), nil, 0)
		if err := errors.Join(err1, err2, err3, err4, err5, err6); err != nil {
			t.Fatal(err)
		}
	}
	offer(1, strings.Repeat("0", wire.TokenBytes), unix.F_SEAL_SHRINK)
	offer(2, l.token, 0)
	offer(3, l.token, unix.F_SEAL_SHRINK)
	if offers := l.Offers(); len(offers) != 1 || offers[0].Image != 3 || offers[0].PID != unix.Getpid() {
		t.Errorf("took %+v", offers)
	}
}
