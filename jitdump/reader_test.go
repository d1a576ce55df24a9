package jitdump_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	. "github.com/perfsym/perfsym/jitdump"

	"github.com/perfsym/perfsym/internal/testenv"
)

var le = binary.LittleEndian

// pack lays out fields without the help of the Writer.
func pack(order binary.ByteOrder, fields ...any) []byte {
	var b []byte
	for _, f := range fields {
		switch v := f.(type) {
		case int:
			f = uint32(v)
		case string:
			f = []byte(v)
		}
		var err error
		if b, err = binary.Append(b, order, f); err != nil {
			panic(err)
		}
	}
	return b
}

// packRecord returns a record of the given type, at time 7.
func packRecord(order binary.ByteOrder, typ int, fields ...any) []byte {
	body := pack(order, fields...)
	return append(pack(order, typ, 16+len(body), uint64(7)), body...)
}

func TestLayoutOfSpecification(t *testing.T) {
	type u = uint64
	for _, o := range orders {
		data := slices.Concat(
			pack(o, 0x4A695444, 1, 40, 183, 0, pid, u(6), u(1)),
			packRecord(o, 2, u(0x1000), u(2), u(0x1000), 3, 4, "a.c\x00", u(0x1002), 5, 0, "b.c\x00"),
			packRecord(o, 4, u(5), u(2), u(8), "fffhh"),
			packRecord(o, 0, 10, 11, u(0x1000), u(0x1000), u(4), u(9), "f\x00code"),
			packRecord(o, 1, 10, 11, u(0x2000), u(0x1000), u(0x2000), u(4), u(9)),
			packRecord(o, 3),
			packRecord(o, 99, "new"),
		)
		header := Header{PID: pid, Machine: elf.EM_AARCH64, ByteOrder: o, Time: 6, Ticks: true}
		want := []Record{
			&Lines{RecordHeader{TypeLines, 7, 40, 72}, 0x1000, []Line{{0x1000, "a.c", 3, 4}, {0x1002, "b.c", 5, 0}}, nil},
			&Unwind{RecordHeader{TypeUnwind, 7, 112, 45}, []byte("fff"), []byte("hh"), 8},
			&Load{RecordHeader{TypeLoad, 7, 157, 62}, 10, 11, 0x1000, 9, "f", []byte("code")},
			&Move{RecordHeader{TypeMove, 7, 219, 64}, 10, 11, 0x1000, 0x2000, 4, 9},
			&Close{RecordHeader{TypeClose, 7, 283, 16}},
			&Unknown{RecordHeader{99, 7, 299, 19}, []byte("new")},
		}
		if got := open(t, bytes.NewReader(data)).Header(); got != header {
			t.Errorf("%v: header is %+v, want %+v", o, got, header)
		}
		if diff := cmp.Diff(want, read(t, data)); diff != "" {
			t.Errorf("%v (-want +got):\n%s", o, diff)
		}
		for _, rec := range want {
			got, err := header.RecordAt(bytes.NewReader(data), rec.Header().Offset, rec.Header().Size)
			if diff := cmp.Diff(rec, got); diff != "" {
				t.Errorf("%v: RecordAt: %v (-want +got):\n%s", o, err, diff)
			}
		}

		var buf bytes.Buffer
		w, err := NewWriter(&buf, header)
		if err != nil {
			t.Fatal(err)
		}
		if err := w.Write(want...); err != nil || !bytes.Equal(buf.Bytes(), data) {
			t.Errorf("%v: Write: %v\n got %x\nwant %x", o, err, buf.Bytes(), data)
		}
	}
}

func TestOddHeaders(t *testing.T) {
	want := newGenerator(1).records(1, TypeLoad)
	for name, header := range map[string][]byte{
		"Mono":       pack(le, 0x4A695444, 2, 8, 62, 0, pid, uint64(0), uint64(0)),
		"junk flags": pack(le, 0x4A695444, 1, 40, 62, 0xdead, pid, uint64(0), uint64(0x7ffd12345671)),
		"longer":     pack(le, 0x4A695444, 1, 48, 62, 0, pid, uint64(0), uint64(0), "addition"),
	} {
		r := open(t, bytes.NewReader(append(header, encode(t, le, want...)...)))
		got, err := drain(r)
		if diff := cmp.Diff(want, got, content); diff != "" || err != nil || r.Header().Ticks {
			t.Errorf("%s: Ticks %v, error %v (-want +got):\n%s", name, r.Header().Ticks, err, diff)
		}
	}
}

func TestBadHeaders(t *testing.T) {
	rest := make([]byte, 28)
	for want, data := range map[string][]byte{
		"offset 0x0: file ends 0 bytes into its header":    nil,
		"offset 0x0: file ends 12 bytes into its header":   pack(le, 0x4A695444, 1, 40),
		"offset 0x0: file ends 40 bytes into its header":   pack(le, 0x4A695444, 1, 48, rest),
		`offset 0x0: not a jitdump: it starts with "PERF"`: []byte("PERFILE2"),
		"offset 0x4: version 3":                            pack(le, 0x4A695444, 3, 40, rest),
		"offset 0x8: header size 1073741824 is above":      pack(le, 0x4A695444, 1, 1<<30, rest),
	} {
		_, err := NewReader(bytes.NewReader(data))
		if _, ok := errors.AsType[*FormatError](err); !ok || !strings.Contains(err.Error(), want) ||
			errors.Is(err, io.ErrUnexpectedEOF) != strings.Contains(want, "ends") {
			t.Errorf("error is %v, want a FormatError with %q", err, want)
		}
	}
}

func TestCodeFollowsPadding(t *testing.T) {
	for _, name := range []string{"f\x00\x00\x00", "f\x00junk", "f" + string(make([]byte, 100))} {
		recs := read(t, file(t, le), packRecord(le, 0, pid, pid, uint64(0), uint64(0x1000), uint64(4), uint64(1), name, "code"))
		if l, ok := recs[0].(*Load); !ok || l.Name != "f" || string(l.Code) != "code" || l.Addr != 0x1000 {
			t.Errorf("name field %q gave %+v", name, recs[0])
		}
	}
}

func TestUnwindInEitherOrder(t *testing.T) {
	for _, data := range []string{frames + framesHdr, framesHdr + frames} {
		recs := read(t, file(t, le), packRecord(le, 4, uint64(len(data)), uint64(len(framesHdr)), uint64(0), data, 0))
		if u := recs[0].(*Unwind); string(u.EHFrame) != frames || string(u.EHFrameHdr) != framesHdr {
			t.Errorf("%x was split into %x and %x", data, u.EHFrame, u.EHFrameHdr)
		}
	}
}

func TestFileNames(t *testing.T) {
	const addr = uint64(0x7f0000001000)
	for _, tt := range []struct {
		name  string
		files []string // as written
		extra uint64   // entries announced but not written
		want  []string // nil if the table is broken
	}{
		{"same as before", []string{"a.c", "\xff", "b.c", "\xff"}, 0, []string{"a.c", "a.c", "b.c", "b.c"}},
		{"prefix of the one before", []string{"a.cc", "a.c", "a.cc", ""}, 0, []string{"a.cc", "a.c", "a.cc", ""}},
		{"Latin-1", []string{"caf\xe9.js"}, 0, []string{"caf\xe9.js"}},
		{"same as nothing", []string{"\xff"}, 0, nil},
		{"pointer", []string{"N\xeeZX\x02\x7f"}, 0, nil},
		{"part of a pointer", []string{"N\xeeZX"}, 0, nil},
		{"NUL inside the only name", []string{"AB\x00more than eight"}, 0, nil},
		{"NUL inside the first name", []string{"AB\x00CDEFGHIJKLMNOPQRSTUVW", "x"}, 0, nil},
		{"count too high", []string{strings.Repeat("a", 17)}, 1, nil},
		{"count absurd", []string{"a.c"}, 1 << 60, nil},
	} {
		fields := []any{addr, uint64(len(tt.files)) + tt.extra}
		for _, name := range tt.files {
			fields = append(fields, addr, 1, 0, name+"\x00")
		}
		load := newGenerator(1).record(TypeLoad)
		recs := read(t, file(t, le), packRecord(le, 2, fields...), encode(t, le, load))
		lines := recs[0].(*Lines)
		var got []string
		for _, e := range lines.Entries {
			got = append(got, e.File)
		}
		if !slices.Equal(got, tt.want) || (lines.Err != nil) != (tt.want == nil) || !cmp.Equal(recs[1], load, content) {
			t.Errorf("%s: files %q, Err %v, then %+v; want %q, then the Load", tt.name, got, lines.Err, recs[1], tt.want)
		}
	}
}

func TestRealDumps(t *testing.T) {
	for name, want := range map[string][]string{
		"node20.dump": {
			"broken lines",
			"unwind 0+20, 0 mapped",
			"JS:^hashOrder /tmp/demo/orders.js:1:19",
			"23 lines from +0x40 /tmp/demo/orders.js:37:17",
			"unwind 68+20, 88 mapped",
			"JS:*runShop /tmp/demo/orders.js:37:17",
		},
		"python-fork.dump": {
			"unwind 56+20, 80 mapped",
			"py::ResourceTracker.__init__:/tmp/demo/rt/py/lib/python3.15/multiprocessing/resource_tracker.py",
			"damage 320+53",
			"unwind 56+20, 80 mapped",
			"py::_Error:<frozen runpy>",
		},
	} {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, rec := range read(t, data) {
			switch r := rec.(type) {
			case *Load:
				got = append(got, r.Name)
			case *Unwind:
				got = append(got, fmt.Sprintf("unwind %d+%d, %d mapped", len(r.EHFrame), len(r.EHFrameHdr), r.MappedSize))
			case *Damage:
				got = append(got, fmt.Sprintf("damage %d+%d", r.Offset, r.Size))
			case *Lines:
				if r.Err != nil {
					got = append(got, "broken lines")
					break
				}
				e := r.Entries[0]
				got = append(got, fmt.Sprintf("%d lines from +%#x %s:%d:%d", len(r.Entries), e.Addr-r.Addr, e.File, e.Line, e.Column))
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestCutAnywhereThenResume(t *testing.T) {
	data := file(t, le, newGenerator(2).records(20, allTypes...)...)
	want := read(t, data)
	for cut := headerSize; cut <= len(data); cut++ {
		growing := bytes.NewBuffer(bytes.Clone(data[:cut]))
		r := open(t, growing)
		got, err := drain(r)
		end := int64(headerSize)
		whole := 0
		for ; whole < len(want) && end+want[whole].Header().Size <= int64(cut); whole++ {
			end += want[whole].Header().Size
		}
		fe, _ := errors.AsType[*FormatError](err)
		if len(got) != whole || (err == nil) != (end == int64(cut)) ||
			err != nil && (fe.Offset != end || !errors.Is(err, io.ErrUnexpectedEOF)) {
			t.Fatalf("cut at %d: %d records, then %v; want %d, ending at %#x", cut, len(got), err, whole, end)
		}

		r.Resume()
		if recs, again := drain(r); recs != nil || !errors.Is(again, err) {
			t.Fatalf("cut at %d: Resume without new bytes gave %v, %v", cut, recs, again)
		}
		growing.Write(data[cut:])
		if recs, again := drain(r); recs != nil || !errors.Is(again, err) {
			t.Fatalf("cut at %d: the error did not stick: %v, %v", cut, recs, again)
		}
		r.Resume()
		rest, err := drain(r)
		if got = append(got, rest...); err != nil || !equal(want, got) {
			t.Fatalf("cut at %d: after Resume: %v (-want +got):\n%s", cut, err, cmp.Diff(want, got))
		}
	}
}

func TestReadErrorIsFinal(t *testing.T) {
	cause := errors.New("disk failed")
	r := open(t, io.MultiReader(bytes.NewReader(file(t, le, &Close{})), iotest.ErrReader(cause)))
	recs, err := drain(r)
	if len(recs) != 1 || !errors.Is(err, cause) || !strings.Contains(err.Error(), "offset 0x38") {
		t.Errorf("got %d records, then %v; want 1, then the cause at 0x38", len(recs), err)
	}
	r.Resume()
	if _, again := r.Next(); !errors.Is(again, err) {
		t.Errorf("after Resume: %v, want %v", again, err)
	}
}

func TestRecordAtRefusesWrongPlace(t *testing.T) {
	data := file(t, le, newGenerator(1).record(TypeLoad))
	size := int64(len(data) - headerSize)
	for _, at := range [][2]int64{{40, size - 1}, {40, size + 1}, {41, size - 1}, {40, 0}, {40, 1 << 40}, {-1, size}} {
		if rec, err := (Header{ByteOrder: le}).RecordAt(bytes.NewReader(data), at[0], at[1]); err == nil {
			t.Errorf("RecordAt(%d, %d) = %+v", at[0], at[1], rec)
		}
	}
}

func functions(t testing.TB, n int) []byte {
	g := newGenerator(1)
	var recs []Record
	for range n {
		g.time -= 9e7 // keep most within one turn of the low half of the clock
		recs = append(recs, g.record(TypeLines), g.record(TypeLoad))
	}
	return file(t, le, recs...)
}

func TestOneAllocationPerLoad(t *testing.T) {
	r := open(t, bytes.NewReader(functions(t, 5000)))
	allocs := testing.AllocsPerRun(4000, func() {
		for range 2 {
			if _, err := r.Next(); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocs > 1 {
		t.Errorf("%v allocations for a function with lines, want 1", allocs)
	}
}

func BenchmarkReader(b *testing.B) {
	data := functions(b, 50_000)
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		for _, err := range open(b, bytes.NewReader(data)).All() {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
}

func FuzzReader(f *testing.F) {
	var seeds [][][]byte
	add := func(b []byte) { seeds = append(seeds, [][]byte{b}) }
	for _, o := range orders {
		add(file(f, o, newGenerator(3).records(8, allTypes...)...))
	}
	torn, err := os.ReadFile("testdata/python-fork.dump")
	if err != nil {
		f.Fatal(err)
	}
	add(torn)
	testenv.FuzzEdits(f, seeds, func(t *testing.T, files [][]byte) {
		data := files[0]
		r, err := NewReader(bytes.NewReader(data))
		if err != nil {
			return
		}
		recs, err := drain(r)
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("bad bytes stopped the reader: %v", err)
		}
		end := int64(len(data))
		if fe, ok := errors.AsType[*FormatError](err); ok {
			end = fe.Offset
		}
		// Every byte belongs to one record, and RecordAt agrees about it.
		for _, rec := range slices.Backward(recs) {
			h := rec.Header()
			if h.Size <= 0 || h.Offset+h.Size != end {
				t.Fatalf("record %+v does not end at %d", h, end)
			}
			if end = h.Offset; h.Type == TypeDamage {
				continue
			}
			again, err := r.Header().RecordAt(bytes.NewReader(data), h.Offset, h.Size)
			if err != nil || !equal([]Record{rec}, []Record{again}) {
				t.Fatalf("RecordAt = %+v, %v; Next gave %+v", again, err, rec)
			}
		}
		if slow, _ := drain(open(t, iotest.OneByteReader(bytes.NewReader(data)))); !equal(recs, slow) {
			t.Fatal("the records depend on the sizes of reads")
		}
	})
}

func TestWrappedEOFIsAFailure(t *testing.T) {
	broken := fmt.Errorf("fetching: %w", io.EOF)
	header := pack(le, 0x4a695444, 1, 40, int(elf.EM_X86_64), 0, 9, [2]uint64{})
	data := append(header, packRecord(le, 3)...) // JIT_CODE_CLOSE
	for n := range len(data) + 1 {
		r, err := NewReader(io.MultiReader(bytes.NewReader(data[:n]), iotest.ErrReader(broken)))
		if err == nil {
			for _, err = range r.All() {
			}
		}
		if !errors.Is(err, broken) {
			t.Errorf("failing after %d bytes: %v", n, err)
		}
	}
}
