package jitdump_test

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	. "github.com/perfsym/perfsym/jitdump"
)

// skipping returns the records of before and after, with one Damage for junk.
func skipping(t *testing.T, before, junk, after []byte) []Record {
	t.Helper()
	want := read(t, before)
	want = append(want, &Damage{RecordHeader{TypeDamage, want[len(want)-1].Header().Time, int64(len(before)), int64(len(junk))}})
	for _, rec := range read(t, before[:headerSize], after) {
		rec.Header().Offset += int64(len(before) + len(junk) - headerSize)
		want = append(want, rec)
	}
	return want
}

// checkSkipped checks that junk between sound records costs nothing else.
func checkSkipped(t *testing.T, before, junk, after []byte) {
	t.Helper()
	if want, got := skipping(t, before, junk, after), read(t, before, junk, after); !equal(want, got) {
		t.Fatalf("junk %.200x (-want +got):\n%s", junk, cmp.Diff(want, got))
	}
}

// eachTear calls f for each place at which each of many records can be torn.
// Five records come after it.
func eachTear(t *testing.T, f func(before, head, tail, after []byte)) {
	for seed := range uint64(40) {
		g, order := newGenerator(seed), orders[seed%2]
		before := file(t, order, g.records(2, usualTypes...)...)
		victim := encode(t, order, g.record(usualTypes[seed/2%4]))
		after := encode(t, order, g.records(5, usualTypes...)...)
		for n := 1; n < len(victim); n++ {
			f(before, victim[:n], victim[n:], after)
		}
	}
}

func TestHeadOfRecordIsSkipped(t *testing.T) {
	eachTear(t, func(before, head, _, after []byte) { checkSkipped(t, before, head, after) })
}

// A tail can by chance spell a record, alone or with the bytes before it. That
// must be rare, and never cost a record after it.
func TestTailOfRecordIsSkipped(t *testing.T) {
	total, inexact := 0, 0
	eachTear(t, func(before, head, tail, after []byte) {
		want, got := skipping(t, before, tail, after), read(t, before, tail, after)
		if !equal(want[3:], got[max(0, len(got)-5):]) {
			t.Fatalf("tail %x (-want +got):\n%s", tail, cmp.Diff(want, got))
		}
		if total++; !equal(want, got) && !bytes.HasSuffix(before, head) {
			inexact++
		}
	})
	if inexact > total/500 {
		t.Errorf("%d of %d tails were not skipped exactly", inexact, total)
	}
}

func TestRepeatedHeader(t *testing.T) {
	for _, order := range orders {
		g := newGenerator(1)
		before, header := file(t, order, g.record(TypeLoad)), file(t, order)
		victim, after := encode(t, order, g.record(TypeLoad)), encode(t, order, g.record(TypeLoad))
		for n := range victim {
			checkSkipped(t, before, slices.Concat(victim[:n], header), after)
		}
	}
}

func TestResumeAtRecordOfChild(t *testing.T) {
	g := newGenerator(1)
	child := g.record(TypeLoad).(*Load)
	child.PID++
	checkSkipped(t, file(t, le, g.record(TypeLoad)), []byte("junk"), encode(t, le, child))
}

func TestLongDamage(t *testing.T) {
	g := newGenerator(1)
	for _, junk := range [][]byte{g.bytes(1 << 20), make([]byte, 1<<20)} {
		checkSkipped(t, file(t, le, g.record(TypeLoad)), junk, encode(t, le, g.record(TypeLoad)))
	}
}

func TestCloseAfterDamage(t *testing.T) {
	g := newGenerator(1)
	checkSkipped(t, file(t, le, g.record(TypeLoad)), make([]byte, 99), encode(t, le, g.record(TypeClose)))
}

func TestLineThatSpellsCloseIsNoDamage(t *testing.T) {
	want := []Record{
		&Lines{RecordHeader{Type: TypeLines}, 0x1000, []Line{{0x1000, "test.js", 3, 16}}, nil},
		newGenerator(1).record(TypeLoad),
	}
	if diff := cmp.Diff(want, read(t, file(t, le, want...)), content); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDamageInGrowingFile(t *testing.T) {
	g := newGenerator(1)
	before := file(t, le, g.record(TypeLoad))
	data := slices.Concat(before, bytes.Repeat([]byte{0xee}, 100), encode(t, le, g.records(3, usualTypes...)...))
	growing := bytes.NewBuffer(bytes.Clone(before))
	r := open(t, growing)
	var got []Record
	for i, c := range data[len(before):] {
		growing.WriteByte(c)
		r.Resume()
		recs, err := drain(r)
		got = append(got, recs...)
		if fe, ok := errors.AsType[*FormatError](err); i < 100 && (!ok || fe.Offset != int64(len(before)) || !errors.Is(err, io.ErrUnexpectedEOF)) {
			t.Fatalf("inside the damage, the error is %v", err)
		}
	}
	if diff := cmp.Diff(read(t, data), got); diff != "" || len(got) != 5 {
		t.Errorf("%d records, want 5 (-at once +byte by byte):\n%s", len(got), diff)
	}
}

func TestJunkSizeAllocatesLittle(t *testing.T) {
	before, after := functions(t, 1), functions(t, 40_000)[headerSize:]
	for _, size := range []int{200 << 20, 1<<31 - 1} {
		data := slices.Concat(before, pack(le, 0, size, uint64(0)), after)
		var start, end runtime.MemStats
		runtime.ReadMemStats(&start)
		n := 0
		for _, err := range open(t, bytes.NewReader(data)).All() {
			if n++; err != nil {
				t.Fatal(err)
			}
		}
		runtime.ReadMemStats(&end)
		if used := end.TotalAlloc - start.TotalAlloc; n != 80_003 || used > uint64(len(data)/3) {
			t.Errorf("size %d: %d records, want 80003; allocated %d bytes for a file of %d", size, n, used, len(data))
		}
	}
}
