// Package paged holds arrays of any size in bounded memory, for the records that an import has to come back to.
package paged

import (
	"cmp"
	"iter"
	"maps"
	"os"
	"slices"
	"sort"
	"unsafe"
)

const (
	pageBytes     = 32 << 10
	residentPages = 256
)

// A Store keeps the pages of arrays: the most recent ones in memory, and the rest in an unlinked file.
// After a failure the contents of its arrays are undefined, and Err says why.
//
// Mapping the file is no faster, and its pages count as resident: importing a million launches then peaks at
// 432 MiB of RSS instead of 143. Arrays that are indexed by sparse ids would still need this page table.
type Store struct {
	Dir      string // Where its file goes.
	file     *os.File
	size     int64
	resident []*page
	oldest   int
	Err      error
}

type page struct {
	data   *[pageBytes]byte
	owner  *pages
	number int64
	dirty  bool
}

// pages is the page table of one array.
type pages struct {
	store  *Store
	places map[int64]place // The key is the page's number.
	recent [16]*page       // A cache in front of places. An entry may have been evicted and reused since.
}

// A place says where a page is, or last was, in memory and in the file.
type place struct {
	page   *page
	offset int64 // It is -1 if the page was never written to the file.
}

func (p *pages) holds(pg *page, number int64) bool {
	return pg != nil && pg.owner == p && pg.number == number
}

// load returns a page, which is valid until the next load. For a page that does not exist, it returns nil unless create is set.
func (p *pages) load(number int64, create bool) *page {
	if pg := p.recent[number&15]; p.holds(pg, number) {
		return pg
	}
	at, exists := p.places[number]
	if !exists && !create {
		return nil
	}
	if !p.holds(at.page, number) {
		at.page = p.store.evict()
		at.page.owner, at.page.number = p, number
		if exists {
			_, err := p.store.file.ReadAt(at.page.data[:], at.offset)
			p.store.Err = cmp.Or(p.store.Err, err)
		} else {
			at.offset = -1
			clear(at.page.data[:])
		}
		p.places[number] = at
	}
	p.recent[number&15] = at.page
	return at.page
}

// evict returns a free page. If memory is full, that is the oldest page, after it has been written to the file.
func (s *Store) evict() *page {
	if len(s.resident) < residentPages {
		s.resident = append(s.resident, &page{data: new([pageBytes]byte)})
		return s.resident[len(s.resident)-1]
	}
	pg := s.resident[s.oldest]
	s.oldest = (s.oldest + 1) % residentPages
	if pg.dirty && s.Err == nil {
		s.Err = s.write(pg)
	}
	pg.dirty = false
	return pg
}

func (s *Store) write(pg *page) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.Dir, "records-"); err != nil {
			return err
		}
		if err = os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	at := pg.owner.places[pg.number]
	if at.offset < 0 {
		at.offset, s.size = s.size, s.size+pageBytes
		pg.owner.places[pg.number] = at
	}
	_, err = s.file.WriteAt(pg.data[:], at.offset)
	return err
}

// Close removes the file.
func (s *Store) Close() { s.file.Close() }

// Reset forgets every array.
func (s *Store) Reset() {
	for _, pg := range s.resident {
		pg.owner, pg.dirty = nil, false
	}
	s.size = 0
}

// An Array holds any number of values in bounded memory. The values must have no pointers. It may be
// sparse, and is zero where it was never written. It is fast if consecutive accesses are near each other.
type Array[T any] struct {
	pages
	Count int64 // The number of calls of Add.
}

// NewArray returns an empty array in a store.
func NewArray[T any](s *Store) *Array[T] {
	return &Array[T]{pages: pages{store: s, places: map[int64]place{}}}
}

func (*Array[T]) perPage() int64 { return pageBytes / int64(unsafe.Sizeof(*new(T))) }

func (a *Array[T]) values(pg *page) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(pg.data)), a.perPage())
}

// Get returns the value at a position.
func (a *Array[T]) Get(i int64) (value T) {
	if pg := a.load(i/a.perPage(), false); pg != nil && a.store.Err == nil {
		return a.values(pg)[i%a.perPage()]
	}
	return value
}

// Edit returns a pointer to a value. It is valid only until any array of the store is used again.
func (a *Array[T]) Edit(i int64) *T { return &a.From(i)[0] }

// From is like Edit, but returns the values from position i to the end of its page.
func (a *Array[T]) From(i int64) []T {
	pg := a.load(i/a.perPage(), true)
	pg.dirty = true
	return a.values(pg)[i%a.perPage():]
}

// View is like From, for values that are only read.
func (a *Array[T]) View(i int64) []T { return a.values(a.load(i/a.perPage(), true))[i%a.perPage():] }

// Used reports whether any value was written.
func (a *Array[T]) Used() bool { return len(a.places) > 0 }

// Add returns the position of the new value, counted from 1 so that 0 can stand for none.
func (a *Array[T]) Add(value T) int64 {
	a.Count++
	*a.Edit(a.Count) = value
	return a.Count
}

// All yields the values that were added, with their positions.
func (a *Array[T]) All() iter.Seq2[int64, T] {
	return func(yield func(int64, T) bool) {
		for i := int64(1); i <= a.Count && a.store.Err == nil && yield(i, a.Get(i)); i++ {
			continue
		}
	}
}

// Touched yields, in order, all positions in the pages that were edited.
func (a *Array[T]) Touched() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for _, number := range slices.Sorted(maps.Keys(a.places)) {
			for i := range a.perPage() {
				if !yield(number*a.perPage() + i) {
					return
				}
			}
		}
	}
}

// Sort orders the values that were added.
func (a *Array[T]) Sort(less func(a, b T) bool) { sort.Sort(ordered[T]{a, less}) }

type ordered[T any] struct {
	*Array[T]
	less func(a, b T) bool
}

func (o ordered[T]) Len() int           { return int(o.Count) }
func (o ordered[T]) Less(i, j int) bool { return o.less(o.Get(int64(i+1)), o.Get(int64(j+1))) }

func (o ordered[T]) Swap(i, j int) {
	a, b := o.Get(int64(i+1)), o.Get(int64(j+1))
	*o.Edit(int64(i + 1)) = b
	*o.Edit(int64(j + 1)) = a
}
