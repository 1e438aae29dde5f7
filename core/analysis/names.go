package analysis

import "strings"

// A name is a string's number in a study. Rows are grouped by it, so each string is hashed once for
// a dictionary, and not for each row.
type name int32

const noName name = 0

type nameTable struct {
	texts []string // Of each name but noName.
	index map[string]name
}

func newNameTable() nameTable { return nameTable{index: map[string]name{}} }

func (t *nameTable) intern(s string) name {
	n, known := t.index[s]
	if !known {
		s = strings.Clone(s) // It may lie in a mapped file.
		t.texts = append(t.texts, s)
		n = name(len(t.texts))
		t.index[s] = n
	}
	return n
}

func (t *nameTable) nameOf(label text) name {
	if !label.Valid {
		return noName
	}
	return t.intern(label.Value)
}

func (t *nameTable) text(n name) text {
	if n == noName {
		return text{}
	}
	return text{Value: t.texts[n-1], Valid: true}
}

// at returns an element of a slice that is indexed by name, and grows the slice to hold it.
func at[T any](s *[]T, n name) *T {
	if int(n) >= len(*s) {
		*s = append(*s, make([]T, int(n)+1-len(*s))...)
	}
	return &(*s)[n]
}
