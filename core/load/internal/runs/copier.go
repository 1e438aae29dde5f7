package runs

import (
	"errors"
	"hash/maphash"
	"slices"
	"strings"

	"wavetap/arrowout"
)

// A copier writes the rows of one process under their new keys.
type copier struct {
	*part
	from            *run
	process, newKey int64
	role            int
	matched         *bool
	launchOf        map[int64]int64 // By dispatch, if the run has counters.
	captures        map[int32]int32 // Their new keys.
}

// rekeyed lists the tables that have more to change than the process, or that have no process.
var rekeyed = []string{"processes", "kernels", "counters", "captures", "losses", "chunks", "code_object_files"}

func (c *copier) copy() error {
	for _, table := range arrowout.Tables {
		if c.from.Has(table) && !table.Decoded() && !slices.Contains(rekeyed, table.Name) {
			if err := table.CopyProcess(c.ctx, c.out, c.from.Trace, c.process, c.newKey); err != nil {
				return err
			}
		}
	}
	c.captures = map[int32]int32{}
	if c.from.Has(arrowout.TableOf[arrowout.Counter]()) {
		c.launchOf = map[int64]int64{}
	}
	return errors.Join(edit(c, c.kernel), edit(c, c.counter), edit(c, c.capture), edit(c, c.loss), c.copyThreadTraces())
}

// edit copies the process's rows of one table, each after a change.
func edit[Row any](c *copier, change func(*Row)) error {
	in, out := arrowout.ReadProcess[Row](c.ctx, c.from.Trace, c.process), arrowout.RowsOf[Row](c.out)
	for row := in.Next(); row != nil; row = in.Next() {
		change(row)
		out.Add(*row)
	}
	return in.Close()
}

func (c *copier) kernel(k *arrowout.Kernel) {
	k.Process, k.Launch = c.newKey, arrowout.Maybe[int64]{}
	if number := c.launches.Next(func() identity { return c.identity(k) }); number > 0 {
		k.Launch, *c.matched = arrowout.Some(c.out.Member().Launch(number)), true
	}
	if c.launchOf != nil {
		c.launchOf[k.Dispatch] = k.Launch.Value
	}
}

func (c *copier) identity(k *arrowout.Kernel) identity {
	name, seen := c.unspaced[k.Name.Value]
	if !seen {
		name = strings.ReplaceAll(k.Name.Value, " ", "")
		c.unspaced[k.Name.Value] = name
	}
	who := identity{role: c.role, kernel: name}
	if c.known.shapes {
		who.grid, who.workgroup = k.GridSize().Value, k.WorkgroupSize().Value
	}
	if c.known.gpus {
		who.gpu = slices.Index(c.from.gpus[c.process], k.Agent)
	}
	if c.known.exact {
		who.lds = k.LDSBytes
	}
	if c.known.ranges {
		who.ranges = maphash.String(rangeSeed, strings.Join(k.Range, "\x00"))
	}
	return who
}

func (c *copier) counter(row *arrowout.Counter) {
	row.Process, row.Launch = c.newKey, arrowout.NonZero(c.launchOf[row.Dispatch])
}

func (c *copier) capture(row *arrowout.Capture) {
	c.captures[row.Capture] = row.Capture
	if c.from != c.runs[0] {
		c.lastCapture++
		c.captures[row.Capture] = c.lastCapture
	}
	row.Process, row.Capture = c.newKey, c.captures[row.Capture]
}

func (c *copier) loss(row *arrowout.Loss) {
	row.Process, row.Capture.Value = c.newKey, int64(c.captures[int32(row.Capture.Value)])
}

func (c *copier) copyThreadTraces() error {
	if len(c.captures) == 0 {
		return nil
	}
	files := arrowout.ReadProcess[arrowout.CodeObjectFile](c.ctx, c.from.Trace, c.process)
	for file := files.Next(); file != nil; file = files.Next() {
		file.Process = c.newKey
		c.out.AddCodeObjectFile(*file)
	}
	chunks := arrowout.Read[arrowout.Chunk](c.ctx, c.from.Trace)
	for chunk := chunks.Next(); chunk != nil; chunk = chunks.Next() {
		if key, own := c.captures[chunk.Capture]; own {
			chunk.Capture = key
			c.out.AddChunk(*chunk)
		}
	}
	return errors.Join(files.Close(), chunks.Close())
}
