package arrowout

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
)

// maxCheckpoint is the largest body that is read.
const maxCheckpoint = 1 << 30

// openRows is a table's share of a checkpoint.
type openRows struct {
	after   int64
	streams [][]byte
}

// readCheckpoints takes in the latest checkpoint of each part that is unfinished.
func (t *Trace) readCheckpoints() error {
	for _, p := range t.parts {
		if err := p.readCheckpoint(); err != nil {
			return err
		}
	}
	return nil
}

func (p *part) readCheckpoint() error {
	if p.ended {
		return nil
	}
	latest, body := -1, []byte(nil)
	for _, name := range checkpointFiles {
		sequence, found, err := loadCheckpoint(filepath.Join(p.dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if sequence > latest {
			latest, body = sequence, found
		}
	}
	// The checkpoint may follow more than the journal had when it was read.
	if err := p.readJournal(); err != nil || p.ended {
		return err
	}
	p.applyCheckpoint(body)
	return nil
}

// loadCheckpoint returns a sequence of -1 for a file that holds no whole one.
func loadCheckpoint(path string) (sequence int, body []byte, err error) {
	f, err := openInside(path)
	if err != nil {
		return -1, nil, err
	}
	defer f.Close()
	var size int64
	var crc uint32
	head := make([]byte, 64)
	_, _ = f.Read(head) // If that fails, it does not parse.
	if _, err := fmt.Sscanf(string(head), checkpointHead, &sequence, &size, &crc); err != nil || size < 0 || size > maxCheckpoint {
		return -1, nil, nil
	}
	body, err = io.ReadAll(io.NewSectionReader(f, int64(bytes.IndexByte(head, '\n')+1), size))
	if err != nil || crc32.Checksum(body, castagnoli) != crc {
		return -1, nil, err
	}
	return sequence, body, nil
}

// applyCheckpoint stops at the first thing that it does not understand.
func (p *part) applyCheckpoint(body []byte) {
	p.open = map[*Table]openRows{}
	for len(body) > 0 {
		line, rest, _ := bytes.Cut(body, []byte("\n"))
		var name string
		var after int64
		var size int
		if _, err := fmt.Sscanf(string(line), strings.TrimSpace(checkpointRows), &name, &after, &size); err != nil {
			if body = rest; !p.apply(string(line)) {
				return
			}
			continue
		}
		table, err := TableNamed(name)
		if err != nil || size <= 0 || size > len(rest) || table.Decoded() || table.hasBlobs() {
			return
		}
		p.open[table], body = openRows{after, append(p.open[table].streams, rest[:size])}, rest[size:]
	}
}

func (t *Table) hasBlobs() bool { return t.Schema.Field(len(t.Columns)-1).Type.ID() == arrow.BINARY }

// nextOpen returns the next batch of open rows, or nil. Like any other it lies in a mapping, since C may keep it.
func (r *fileReader) nextOpen() arrow.Record {
	if len(r.open.streams) == 0 || r.err != nil {
		return nil
	}
	stream := r.open.streams[0]
	r.open.streams = r.open.streams[1:]
	data, err := unix.Mmap(-1, 0, len(stream), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if r.err = err; err != nil {
		return nil
	}
	window := memory.NewBufferWithAllocator(data, unmapper{})
	defer window.Release()
	batch := r.decoder.decode(span{window, 0, copy(data, stream)})
	require(batch != nil, "its checkpoint lacks a batch")
	return shifted(batch, r.shift)
}
