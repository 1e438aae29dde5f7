package collector

import (
	"encoding/binary"
	"os"
)

const pageBytes = 4096

// liveMemory reads a process's memory a page at a time. It keeps the last few pages.
type liveMemory struct {
	file  *os.File
	pages [4]struct {
		address uint64
		valid   bool
		data    [pageBytes + 8]byte // With the rest of a word that straddles two.
		size    int
	}
	next int
}

func (m *liveMemory) forget() {
	for i := range m.pages {
		m.pages[i].valid = false
	}
}

func (m *liveMemory) Word(address uint64) (uint64, bool) {
	start, offset := address&^(pageBytes-1), int(address%pageBytes)
	at := 0
	for at < len(m.pages) && (!m.pages[at].valid || m.pages[at].address != start) {
		at++
	}
	if at == len(m.pages) {
		at, m.next = m.next, (m.next+1)%len(m.pages)
		page := &m.pages[at]
		page.address, page.valid = start, true
		page.size, _ = m.file.ReadAt(page.data[:], int64(start)) // The size says how far it is mapped.
	}
	page := &m.pages[at]
	return binary.LittleEndian.Uint64(page.data[offset:]), offset+8 <= page.size
}

// flag reads a byte afresh. One that cannot be read counts as set.
func (m *liveMemory) flag(address uint64) bool {
	value := [1]byte{1}
	_, _ = m.file.ReadAt(value[:], int64(address))
	return value[0] != 0
}
