package timeline

import (
	"strconv"

	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
)

// An encoder writes JSON. The format's tables are objects with a length and a
// list for each column, and have millions of rows: too many for encoding/json,
// which would hold them all as text.
type encoder struct{ *buffer.Buffer }

func (e *encoder) text(s string) *encoder {
	e.B = append(e.B, s...)
	return e
}

// name writes a string from the recording.
func (e *encoder) name(s string) *encoder {
	e.B = appendName(e.B, s)
	return e
}

func appendName(b []byte, s string) []byte { return escape.AppendJSON(b, escape.String(s)) }

func (e *encoder) bool(v bool)   { e.B = strconv.AppendBool(e.B, v) }
func (e *encoder) int(v int)     { e.B = strconv.AppendInt(e.B, int64(v), 10) }
func (e *encoder) uint(v uint64) { e.B = strconv.AppendUint(e.B, v, 10) }

// index writes v, or null for none.
func (e *encoder) index(v uint32) {
	if v == none {
		e.text("null")
	} else {
		e.uint(uint64(v))
	}
}

// positive writes v, or null for 0.
func (e *encoder) positive(v uint32) {
	if v == 0 {
		v = none
	}
	e.index(v)
}

// millis writes nanoseconds as milliseconds, exactly.
func (e *encoder) millis(ns uint64) {
	e.uint(ns / 1e6)
	ns %= 1e6
	if ns == 0 {
		return
	}
	point := len(e.B)
	e.uint(1e6 + ns)
	e.B[point] = '.'
	for e.B[len(e.B)-1] == '0' {
		e.B = e.B[:len(e.B)-1]
	}
}

// table opens a table of n rows. The caller closes it.
func (e *encoder) table(key string, n int) { e.text(`"`).text(key).text(`":{"length":`).int(n) }

// column writes a comma and a list of n values.
func (e *encoder) column(key string, n int, value func(i int)) {
	e.text(`,"`).text(key).text(`":[`)
	for i := 0; i < n && e.Err() == nil; i++ {
		if i > 0 {
			e.B = append(e.B, ',')
		}
		value(i)
		e.Spill()
	}
	e.text("]")
}

// constants writes columns that have the same value in each row.
func (e *encoder) constants(n int, value string, keys ...string) {
	for _, key := range keys {
		e.column(key, n, func(int) { e.text(value) })
	}
}
