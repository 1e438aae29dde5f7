// Package journal writes and reads one part of a trace: an Arrow IPC stream for each table, a journal that says
// how much of each stream is committed, and checkpoints of the rows that are not final. docs/internals/trace-format.md
// specifies the files.
package journal

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"wavetap/arrowout/internal/tracedir"
)

// A journal says what its part has committed. An Arrow stream cannot say that itself, because it may still parse when
// it is cut short or padded with zeros. Each line is appended after the bytes that it describes:
//
//	data TABLE SIZE CRC    the next SIZE bytes of TABLE.arrows are whole messages with this CRC-32C
//	note "TEXT"            something that the reader should know
//	host "NAME" OFFSET     where a rank runs, and its Clock.Offset
//	emulated               the run used the virtual GPU
//	traced TABLE           the first pass recorded it, so if it has no rows, there were none
//	status CODE            the command's exit code, or minus the signal that killed it
//	segmented              the events are in segments
//	end                    the part is finished
const journalFile = "journal"

// maxLine limits the memory for a damaged journal that is one endless line.
const maxLine = 16 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// An extent is a committed run of IPC messages, of which at most one is a record batch.
type extent struct {
	offset, size int64
	crc          uint32
}

func (e extent) end() int64 { return e.offset + e.size }

// Part is one writer's share of a trace, as far as its journal has been read.
type Part struct {
	Dir      string
	Rank     int
	Notes    []string
	Emulated bool
	Traced   []string // The names of the tables that are marked as traced.
	Status   *int     // Nil if the journal has no status.
	Ended    bool
	Trailing bool // The journal goes on after the last line that was understood.

	Host        string
	ClockOffset *int64 // Nil if the journal names no host.

	Segments  []*Part // Those of a flight recorder, oldest first. ReadCheckpoint finds them.
	segmented bool
	pinned    map[string]*os.File // By table; see Pin.

	extents map[string][]extent // By table.
	open    map[string]openRows // By table; see checkpoint.go.
	parsed  int64               // How many bytes of the journal were understood.
}

// NewPart returns a part of which nothing has been read yet.
func NewPart(dir string, rank int) *Part {
	return &Part{Dir: dir, Rank: rank, extents: map[string][]extent{}}
}

// Has reports whether anything was committed to a table, in its stream or in a checkpoint.
func (p *Part) Has(table string) bool { return len(p.extents[table])+len(p.open[table].streams) > 0 }

// ReadJournal takes in the lines that were added since it was last called.
func (p *Part) ReadJournal() error {
	if err := tracedir.CheckInside(p.Dir); err != nil {
		return err
	}
	f, err := tracedir.OpenInside(filepath.Join(p.Dir, journalFile))
	if os.IsNotExist(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	rest := &io.LimitedReader{R: io.NewSectionReader(f, p.parsed, math.MaxInt64-p.parsed)}
	for lines := bufio.NewReader(rest); ; {
		rest.N = maxLine
		line, err := lines.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		entry, whole := strings.CutSuffix(line, "\n")
		if !whole || p.Ended || !p.apply(entry) {
			p.Trailing = line != ""
			return nil
		}
		p.parsed += int64(len(line))
	}
}

func (p *Part) apply(entry string) (understood bool) {
	switch verb, rest, _ := strings.Cut(entry, " "); verb {
	case "data":
		return p.applyData(rest)
	case "note":
		note, err := strconv.Unquote(rest)
		if err != nil {
			return false
		}
		p.Notes = append(p.Notes, note)
	case "host":
		var offset int64
		if _, err := fmt.Sscanf(rest, "%q %d", &p.Host, &offset); err != nil {
			return false
		}
		p.ClockOffset = &offset
	case "emulated":
		p.Emulated = true
	case "segmented":
		p.segmented = true
	case "traced":
		p.Traced = append(p.Traced, rest)
	case "status":
		code, err := strconv.Atoi(rest)
		if err != nil {
			return false
		}
		p.Status = &code
	case "end":
		p.Ended = true
	default:
		return false
	}
	return true
}

// applyData parses a data line without Sscanf, whose cost would show after a long run.
func (p *Part) applyData(words string) (understood bool) {
	table, words, _ := strings.Cut(words, " ")
	sizeText, crcText, _ := strings.Cut(words, " ")
	size, sizeErr := strconv.ParseInt(sizeText, 10, 32)
	crc, crcErr := strconv.ParseUint(crcText, 16, 32)
	if sizeErr != nil || crcErr != nil || size <= 0 {
		return false
	}
	p.extents[table] = append(p.extents[table], extent{p.committed(table), size, uint32(crc)})
	return true
}

// committed returns how long the table's file should be.
func (p *Part) committed(table string) int64 {
	if list := p.extents[table]; len(list) > 0 {
		return list[len(list)-1].end()
	}
	return 0
}

// File returns the path of a table's stream in the directory of a part.
func File(dir, table string) string { return filepath.Join(dir, table+".arrows") }
