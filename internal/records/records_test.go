package records_test

import (
	"reflect"
	"testing"

	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/perfdata"
)

// fill sets each slice in the struct v to n zeros, and returns those slices.
// It finds any that a Sample gains later.
func fill(v reflect.Value, n int) (all []reflect.Value) {
	for i := range v.NumField() {
		switch f := v.Field(i); f.Kind() {
		case reflect.Struct:
			all = append(all, fill(f, n)...)
		case reflect.Slice:
			f.Set(reflect.MakeSlice(f.Type(), n, n))
			all = append(all, f)
		}
	}
	return all
}

func TestCopySampleReusesEverySlice(t *testing.T) {
	dst, src := new(perfdata.Sample), &perfdata.Sample{IP: 7}
	fields := fill(reflect.ValueOf(dst).Elem(), 3)
	fill(reflect.ValueOf(src).Elem(), 2)
	src.Callchain[1], src.UserStack[0] = 5, 6
	var before []uintptr
	for _, f := range fields {
		before = append(before, f.Pointer())
	}
	if n := testing.AllocsPerRun(10, func() { records.CopySample(dst, src) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
	if !reflect.DeepEqual(dst, src) {
		t.Errorf("got %+v, want %+v", dst, src)
	}
	for i, f := range fields {
		if f.Pointer() != before[i] {
			t.Errorf("slice %d, a %v, left its memory", i, f.Type())
		}
	}
}

func TestSizeCoversPayloads(t *testing.T) {
	const n = 1 << 16
	for _, rec := range []perfdata.Record{
		&perfdata.Sample{UserStack: make([]byte, n)},
		&perfdata.Sample{Callchain: make([]uint64, n/8)},
		&perfdata.Auxtrace{Data: make([]byte, n)},
		&perfdata.Unknown{Data: make([]byte, n)},
		&perfdata.Mmap{Path: string(make([]byte, n))},
	} {
		if got := records.Size(rec); got <= n || got > n+1024 {
			t.Errorf("a %T with %d bytes has size %d", rec, n, got)
		}
	}
}
