package build

import (
	"encoding/binary"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/load/internal/paged"
)

// Text is a marker's message or a call's Arguments, as Process.Text stored them. The zero Text is none.
type Text struct{ offset, size int64 }

// Text stores a text in the spill file, since every record may have a different one.
func (p *Process) Text(text []byte) Text {
	t := Text{p.texts.Count + 1, int64(len(text))}
	for len(text) > 0 {
		n := copy(p.texts.From(p.texts.Count+1), text)
		text, p.texts.Count = text[n:], p.texts.Count+int64(n)
	}
	return t
}

func (p *Process) text(t Text) string {
	var b strings.Builder
	b.Grow(int(t.size))
	for at, end := t.offset, t.offset+t.size; at < end; at = t.offset + int64(b.Len()) {
		part := p.texts.View(at)
		b.Write(part[:min(int64(len(part)), end-at)])
	}
	return b.String()
}

// A Word is a text that many records share, such as an operator's name. The zero Word is none.
type Word int32

type sharedTexts struct {
	texts  *paged.Array[Text]
	recent *[1 << 14]recentWord
}

type recentWord struct {
	word Word
	text string
}

// Word stores a text. The reader should remember the result, and use it when the text comes again.
func (p *Process) Word(text []byte) Word {
	wordCount.Check(int(p.shared.texts.Count) + 1)
	return Word(p.shared.texts.Add(p.Text(text)))
}

func (p *Process) word(w Word) arrowout.Maybe[string] {
	const longest = 4 << 10 // Longer texts are not kept in memory.
	if w == 0 {
		return arrowout.Maybe[string]{}
	} else if p.shared.recent == nil {
		p.shared.recent = new([1 << 14]recentWord)
	}
	r := &p.shared.recent[int(w)%len(p.shared.recent)]
	if r.word == w {
		return arrowout.Some(r.text)
	}
	text := p.text(p.shared.texts.Get(int64(w)))
	if len(text) <= longest {
		*r = recentWord{w, text}
	}
	return arrowout.Some(text)
}

// Arguments holds a call's arguments, encoded for Process.Text.
type Arguments []byte

// Add appends an argument's name or its value. Names and values must alternate.
func (a Arguments) Add(text []byte) Arguments {
	const mostMiB = 128
	if len(a)+len(text) > mostMiB<<20 {
		Exceed(mostMiB, "MiB in the arguments of a call")
	}
	return append(binary.LittleEndian.AppendUint32(a, uint32(len(text))), text...)
}

func (p *Process) arguments(t Text) []arrowout.Argument {
	if t == (Text{}) {
		return nil
	}
	rest, list := p.text(t), []arrowout.Argument{}
	next := func() (text string) {
		end := 4 + int(binary.LittleEndian.Uint32([]byte(rest[:4])))
		text, rest = rest[4:end], rest[end:]
		return text
	}
	for rest != "" && p.b.store.Err == nil {
		list = append(list, arrowout.Argument{Name: next(), Value: next()})
		callArguments.Check(len(list))
	}
	return list
}
