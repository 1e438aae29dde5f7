package journal

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"golang.org/x/sys/unix"

	"wavetap/arrowout/internal/tracedir"
)

// A checkpoint holds what an unfinished part's streams and journal lack: the rows that are still open and, after a
// failed write, the count of what was lost. Checkpoints alternate between two files, so one is always whole. The
// files are overwritten in place, which changes no metadata on a shared file system and works on a full disk. Each
// file has:
//
//	checkpoint SEQUENCE SIZE CRC   and a body of SIZE bytes with that CRC-32C, which is made of:
//	rows TABLE AFTER SIZE          and an IPC stream of SIZE bytes, which follows AFTER bytes of TABLE.arrows
//	any line of a journal          that the journal had no room for
//
// What TABLE.arrows has beyond AFTER may be the same rows again, and is not read.
var checkpointFiles = [...]string{"checkpoint-0", "checkpoint-1"}

const (
	checkpointHead = "checkpoint %d %d %x\n"
	checkpointRows = "rows %s %d %d\n"
	// checkpointRoom is reserved in each file when the file is created.
	checkpointRoom = 64 << 10
	maxCheckpoint  = 1 << 30 // A larger body is not read.
)

// openRows is a table's sections of a checkpoint.
type openRows struct {
	after   int64
	streams [][]byte
}

// ReadCheckpoint takes in the latest checkpoint, if the part is unfinished, and its segments. mayBeOpen says which
// tables can have rows in a checkpoint.
func (p *Part) ReadCheckpoint(mayBeOpen func(table string) bool) error {
	if err := p.readOwnCheckpoint(mayBeOpen); err != nil || !p.segmented {
		return err
	}
	return p.readSegments(mayBeOpen)
}

func (p *Part) readOwnCheckpoint(mayBeOpen func(table string) bool) error {
	if p.Ended {
		return nil
	}
	latest, body := -1, []byte(nil)
	for _, name := range checkpointFiles {
		sequence, found, err := loadCheckpoint(filepath.Join(p.Dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if sequence > latest {
			latest, body = sequence, found
		}
	}
	// The checkpoint may be newer than the journal was when it was last read.
	if err := p.ReadJournal(); err != nil || p.Ended {
		return err
	}
	if latest >= 0 {
		p.applyCheckpoint(body, mayBeOpen)
	}
	return nil
}

// loadCheckpoint reads one of the two files. It returns a sequence of -1 if the file holds no whole checkpoint.
func loadCheckpoint(path string) (sequence int, body []byte, err error) {
	f, err := tracedir.OpenInside(path)
	if err != nil {
		return -1, nil, err
	}
	defer f.Close()
	var size int64
	var crc uint32
	head := make([]byte, 64)
	_, _ = f.Read(head) // If the read fails, the head does not parse.
	if _, err := fmt.Sscanf(string(head), checkpointHead, &sequence, &size, &crc); err != nil || size < 0 || size > maxCheckpoint {
		return -1, nil, nil
	}
	body, err = io.ReadAll(io.NewSectionReader(f, int64(bytes.IndexByte(head, '\n')+1), size))
	if err != nil || crc32.Checksum(body, castagnoli) != crc {
		return -1, nil, err
	}
	return sequence, body, nil
}

// applyCheckpoint takes in a checkpoint's body, up to the first line that it does not understand.
func (p *Part) applyCheckpoint(body []byte, mayBeOpen func(string) bool) {
	p.open = map[string]openRows{}
	for len(body) > 0 {
		line, rest, _ := bytes.Cut(body, []byte("\n"))
		var name string
		var after int64
		var size int
		if _, err := fmt.Sscanf(string(line), strings.TrimSpace(checkpointRows), &name, &after, &size); err != nil {
			body = rest
			if !p.apply(string(line)) {
				return
			}
			continue
		}
		if size <= 0 || size > len(rest) || !mayBeOpen(name) {
			return
		}
		p.open[name], body = openRows{after, append(p.open[name].streams, rest[:size])}, rest[size:]
	}
}

// nextOpen returns the next batch of open rows, or nil. The batch lies in a mapping, because C may keep it.
func (r *Reader) nextOpen() arrow.Record {
	if len(r.open.streams) == 0 || r.Err != nil {
		return nil
	}
	stream := r.open.streams[0]
	r.open.streams = r.open.streams[1:]
	data, err := unix.Mmap(-1, 0, len(stream), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		r.Err = err
		return nil
	}
	window := memory.NewBufferWithAllocator(data, unmapper{})
	defer window.Release()
	batch := r.decoder.Decode(window, 0, copy(data, stream))
	if batch == nil {
		panic("its checkpoint lacks a batch") // The decoder reports a malformed stream in the same way.
	}
	return batch
}
