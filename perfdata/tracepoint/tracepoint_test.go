package tracepoint_test

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/tracepoint"
)

var le, be = binary.LittleEndian, binary.BigEndian

func TestValues(t *testing.T) {
	for _, order := range []interface {
		binary.ByteOrder
		binary.AppendByteOrder
	}{le, be} {
		for _, long := range []int{4, 8} {
			longs := any([]uint64{7, 9})
			if long == 4 {
				longs = []uint32{7, 9}
			}
			for _, tt := range []struct {
				field string
				data  []any // from offset 8
				kind  tracepoint.Kind
				want  string
			}{
				{"s8 x;8;1;1", []any{int8(-2)}, tracepoint.Int, "-2"},
				{"short x;8;2;1", []any{int16(-300)}, tracepoint.Int, "-300"},
				{"pid_t x;8;4;1", []any{int32(-1)}, tracepoint.Int, "-1"},
				{"u32 x;8;4;0", []any{int32(-1)}, tracepoint.Uint, "4294967295"},
				{"u64 x;8;8;0", []any{uint64(1<<63 + 1)}, tracepoint.Uint, "9223372036854775809"},
				{"char x;8;1;0", []any{uint8('A')}, tracepoint.Uint, "65"},
				{"const char * x;8;4;0", []any{uint32(0xc0de)}, tracepoint.Pointer, "0xc0de"},
				{"struct page *x;8;8;0", []any{uint64(0)}, tracepoint.Pointer, "0x0"},
				{"char x[4];8;4;1", []any{[]byte("ab\x00c")}, tracepoint.String, "ab"},
				{"char x[TASK_COMM_LEN];8;4;1", []any{[]byte("abcde")}, tracepoint.String, "abcd"},
				{"char x[];8;0;0", []any{[]byte("to the end\x00")}, tracepoint.String, "to the end"},
				{"__data_loc char[] x;8;4;0", []any{uint32(3<<16 | 13), []byte("-hi\x00")}, tracepoint.String, "hi"},
				{"__rel_loc char[] x;8;4;0", []any{uint32(3<<16 | 1), []byte("-hi\x00")}, tracepoint.String, "hi"},
				{"__data_loc char[] x;8;4;0", []any{uint32(0)}, tracepoint.String, ""},
				{"__data_loc unsigned long[] x;8;4;0", []any{uint32(2*long<<16 | 12), longs}, tracepoint.Array, "[7,9]"},
				{"__data_loc mine_t[] x;8;4;1", []any{uint32(2<<16 | 12), []byte{255, 1}}, tracepoint.Array, "[255,1]"},
				{"mine_t x[2];8;4;1", []any{[]int16{-1, 2}}, tracepoint.Array, "[-1,2]"},
				{"u16 x[1 + 1];8;4;0", []any{[]uint16{1, 2}}, tracepoint.Array, "[1,2]"},
				{"void * x[2];8;8;0", []any{[]uint32{16, 32}}, tracepoint.Array, "[0x10,0x20]"},
				{"unsigned char x[2];8;2;0", []any{[]byte("ab")}, tracepoint.Array, "[97,98]"},
				{"struct rgb x;8;3;0", []any{[]byte{1, 2, 3}}, tracepoint.Array, "[1,2,3]"},
				{"u64 x;8;8;0", []any{uint32(1)}, tracepoint.Invalid, ""},
				{"__data_loc char[] x;8;4;0", []any{uint32(9<<16 | 12), []byte("hi")}, tracepoint.Invalid, ""},
			} {
				formats, err := tracepoint.Parse(fixture.TracingData(order, long, "", fixture.TracepointFormat("e", 1, `""`, tt.field)))
				if err != nil {
					t.Fatal(err)
				}
				raw := make([]byte, 8)
				for _, d := range tt.data {
					raw, _ = binary.Append(raw, order, d)
				}
				f := formats[0].Field("x")
				if v := f.Value(raw); v.Kind() != tt.kind || v.String() != tt.want {
					t.Errorf("%v, long %d: %s is %q of kind %d, want %q of kind %d", order, long, tt.field, v, v.Kind(), tt.want, tt.kind)
				}
				buf := make([]byte, 0, 64)
				if n := testing.AllocsPerRun(10, func() { f.Value(raw).Append(buf) }); n != 0 {
					t.Errorf("%s: %v allocations", tt.field, n)
				}
			}
		}
	}
}

var good = fixture.TracepointFormat("good", 7, `"n=%d", REC->n`, "int n;8;4;1", "__data_loc char[] s;12;4;0")

func TestDamageKeepsTheOtherFormats(t *testing.T) {
	whole := fixture.TracingData(le, 8, "", good, good)
	for want, data := range map[string][]byte{
		"ends within a format":        whole[:len(whole)-30],
		"offset or size is missing":   fixture.TracingData(le, 8, "", fixture.TracepointFormat("bad", 1, "", "int n;-8;4;1"), good),
		"lacks its name or its ID":    fixture.TracingData(le, 8, "", "name: x\n", good),
		"has more than 1024 fields":   fixture.TracingData(le, 8, "", strings.Repeat("field:int n; offset:0; size:4;\n", 2000), good),
		"bytes; the limit is 1048576": fixture.TracingData(le, 8, "", strings.Repeat(" ", 2<<20), good),
	} {
		formats, err := tracepoint.Parse(data)
		if len(formats) != 1 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %d formats and %v, want 1 and %q", len(formats), err, want)
		}
	}
}

func TestReaderSetsFormats(t *testing.T) {
	for _, pipe := range []bool{false, true} {
		info := &perfdata.Info{
			Events: []*perfdata.Event{
				{Attr: perfdata.Attr{Type: perfdata.EventTracepoint, Config: 7, SampleType: perfdata.SampleIdentifier}, IDs: []uint64{1}},
				{Attr: perfdata.Attr{Type: perfdata.EventSoftware, Config: 7, SampleType: perfdata.SampleIdentifier}, IDs: []uint64{2}},
			},
			Features: map[perfdata.Feature][]byte{perfdata.FeatureTracingData: fixture.TracingData(le, 8, "0x10 : \"a \\\"b\\\"\"\n", good)},
		}
		file, err := os.Create(filepath.Join(t.TempDir(), "perf.data"))
		if err != nil {
			t.Fatal(err)
		}
		w, err := perfdata.NewWriter(file, info, &perfdata.WriterOptions{Pipe: pipe})
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(w.Write(&perfdata.FinishedRound{}), w.Close(), file.Close()); err != nil {
			t.Fatal(err)
		}
		r, err := perfdata.Open(file.Name(), nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, err := range r.All() {
			if err != nil {
				t.Fatal(err)
			}
		}
		events := r.Info().Events
		r.Close()
		f := events[0].Format
		if f == nil || events[0].Name != "test:good" || len(f.Fields) != 2 || f.Print != `"n=%d", REC->n` || events[1].Format != nil {
			t.Fatalf("pipe %v: got the events %+v and %+v", pipe, events[0], events[1])
		}
		if s, _ := f.StringAt(16); s != `a "b"` {
			t.Errorf("the string at 16 is %q", s)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(fixture.TracingData(le, 8, "0x10 : \"a\"\n", good), []byte("0123456789ab\x10\x00\x02\x00hi"))
	f.Add(fixture.TracingData(be, 4, "", fixture.TracepointFormat("e", 1, "", "__rel_loc u16[] a;8;4;0", "long b[];8;0;1")), make([]byte, 20))
	f.Fuzz(func(t *testing.T, data, raw []byte) {
		formats, _ := tracepoint.Parse(data)
		for _, format := range formats {
			for _, field := range format.Fields {
				if v := field.Value(raw); len(v.String()) > 8*len(raw)+2 {
					t.Errorf("%d bytes gave the value %s", len(raw), v)
				}
			}
		}
	})
}
