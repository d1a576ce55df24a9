package jitdump_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	. "github.com/perfsym/perfsym/jitdump"
)

const (
	pid        = 4321
	headerSize = 40
)

var orders = []binary.ByteOrder{binary.LittleEndian, binary.BigEndian}

// content compares records but for their places.
var content = cmp.Options{cmpopts.EquateEmpty(), cmpopts.IgnoreFields(RecordHeader{}, "Offset", "Size")}

// file returns a jitdump that holds recs.
func file(t testing.TB, order binary.ByteOrder, recs ...Record) []byte {
	t.Helper()
	var buf bytes.Buffer
	w, err := NewWriter(&buf, Header{PID: pid, ByteOrder: order})
	if err == nil {
		err = w.Write(recs...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

// encode returns the bytes of recs alone.
func encode(t testing.TB, order binary.ByteOrder, recs ...Record) []byte {
	t.Helper()
	return file(t, order, recs...)[headerSize:]
}

func clone(rec Record) Record {
	switch r := rec.(type) {
	case *Load:
		return &Load{r.RecordHeader, r.PID, r.TID, r.Addr, r.Index, r.Name, bytes.Clone(r.Code)}
	case *Lines:
		return &Lines{r.RecordHeader, r.Addr, slices.Clone(r.Entries), r.Err}
	case *Unwind:
		return &Unwind{r.RecordHeader, bytes.Clone(r.EHFrame), bytes.Clone(r.EHFrameHdr), r.MappedSize}
	case *Unknown:
		return &Unknown{r.RecordHeader, bytes.Clone(r.Data)}
	case *Move:
		return new(*r)
	case *Close:
		return new(*r)
	}
	return new(*rec.(*Damage))
}

// drain returns copies of the remaining records, and any error but io.EOF.
func drain(r *Reader) (recs []Record, err error) {
	for rec, err := range r.All() {
		if err != nil {
			return recs, err
		}
		recs = append(recs, clone(rec))
	}
	return recs, nil
}

func open(t testing.TB, r io.Reader) *Reader {
	t.Helper()
	rd, err := NewReader(r)
	if err != nil {
		t.Fatal(err)
	}
	return rd
}

// read returns the records of the file made of parts, which must end cleanly.
func read(t testing.TB, parts ...[]byte) []Record {
	t.Helper()
	recs, err := drain(open(t, bytes.NewReader(slices.Concat(parts...))))
	if err != nil {
		t.Fatal(err)
	}
	return recs
}

// Call frame information from CPython.
const (
	frames = "\x14\x00\x00\x00\x00\x00\x00\x00\x01zR\x00\x01x\x10\x01\x1b\x0c\x07\x08\x90\x01\x00\x00" +
		"\x1c\x00\x00\x00\x1c\x00\x00\x00\xd8\xff\xff\xff\x08\x00\x00\x00\x00A\x0e\x10\x86\x02C\r\x06C\x0c\x07\x08\x00\x00\x00"
	framesHdr = "\x01\x1b\x03;\xc4\xff\xff\xff\x01\x00\x00\x00\xc0\xff\xff\xff\xe0\xff\xff\xff"
)

// A generator makes records such as runtimes write.
type generator struct {
	*rand.Rand
	time, index uint64
}

func newGenerator(seed uint64) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, 1)), time: 923_171_466_695}
}

func (g *generator) bytes(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(g.Uint32()) * byte(g.IntN(2)) // code holds many zeros
	}
	return b
}

func (g *generator) record(typ Type) Record {
	g.time += g.Uint64N(1e8)
	g.index++
	h, addr := RecordHeader{Type: typ, Time: g.time}, 0x7f00_0000_0000+g.Uint64N(1<<20)*16
	switch typ {
	case TypeLoad:
		return &Load{h, pid, pid + g.IntN(3), addr, g.index, fmt.Sprintf("JS:*fn%d a.js", g.index), g.bytes(g.IntN(150))}
	case TypeMove:
		return &Move{h, pid, pid, addr, addr + 4096, g.Uint64N(500), g.index}
	case TypeLines:
		l := &Lines{RecordHeader: h, Addr: addr}
		for i := range 1 + g.Uint64N(5) {
			l.Entries = append(l.Entries, Line{addr + 8*i, []string{"test.js", "é.js", ""}[g.IntN(3)], g.IntN(5), 16 * g.IntN(5)})
		}
		return l
	case TypeUnwind:
		return &Unwind{h, []byte(frames), []byte(framesHdr), 80}
	case TypeClose:
		return &Close{h}
	}
	return &Unknown{h, g.bytes(g.IntN(40))}
}

// records returns n records of the given types.
func (g *generator) records(n int, types ...Type) []Record {
	recs := make([]Record, n)
	for i := range recs {
		recs[i] = g.record(types[g.IntN(len(types))])
	}
	return recs
}

var (
	usualTypes = []Type{TypeLoad, TypeMove, TypeLines, TypeUnwind}
	allTypes   = append(usualTypes, TypeClose, 5, 1<<31)
)

// equal is a quick cmp.Equal for records from a Reader.
func equal(a, b []Record) bool {
	return slices.EqualFunc(a, b, func(x, y Record) bool {
		lx, okx := x.(*Lines)
		ly, oky := y.(*Lines)
		if okx && oky && len(lx.Entries)+len(ly.Entries) == 0 {
			return lx.RecordHeader == ly.RecordHeader && (lx.Err == nil) == (ly.Err == nil)
		}
		return reflect.DeepEqual(x, y)
	})
}
