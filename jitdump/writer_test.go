package jitdump_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	. "github.com/perfsym/perfsym/jitdump"
)

func TestRoundTrip(t *testing.T) {
	for seed := range uint64(10) {
		g := newGenerator(seed)
		want := g.records(200, allTypes...)
		big := g.record(TypeLoad).(*Load)
		big.Code = g.bytes(g.IntN(600_000)) // around the size of the buffer
		want[g.IntN(len(want))] = big
		got := read(t, file(t, orders[seed%2], want...))
		if diff := cmp.Diff(want, got, content, cmp.FilterValues(func(a, b []byte) bool { return len(a)+len(b) > 0 }, cmp.Comparer(bytes.Equal))); diff != "" {
			t.Fatalf("seed %d (-want +got):\n%.2000s", seed, diff)
		}
	}
}

func TestGroupsStayTogether(t *testing.T) {
	var buf bytes.Buffer
	w, err := NewWriter(&buf, Header{})
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	for g := range uint64(8) {
		wg.Go(func() {
			for i := range uint64(200) {
				addr := (g+1)<<32 + i
				if err := w.Write(&Lines{Addr: addr}, &Load{Addr: addr, Name: "f"}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	recs := read(t, buf.Bytes())
	if len(recs) != 2*8*200 {
		t.Fatalf("%d records, want %d", len(recs), 2*8*200)
	}
	for i := 0; i < len(recs); i += 2 {
		lines, load := recs[i].(*Lines), recs[i+1].(*Load)
		if lines.Addr != load.Addr || load.PID != os.Getpid() || load.TID != os.Getpid() {
			t.Fatalf("lines for %#x are followed by %+v", lines.Addr, load)
		}
	}
}

func TestRefusedRecordWritesNothing(t *testing.T) {
	var buf bytes.Buffer
	w, err := NewWriter(&buf, Header{})
	if err != nil {
		t.Fatal(err)
	}
	for _, bad := range []Record{&Load{Name: "a\x00b"}, &Lines{Entries: []Line{{File: "\x00"}}}, &Unknown{}, &Damage{}, nil} {
		if err := w.Write(&Close{}, bad); err == nil || buf.Len() != headerSize {
			t.Errorf("Write(%+v): %v, and the file has %d bytes", bad, err, buf.Len())
		}
	}
	if err := w.Write(&Close{}); err != nil || buf.Len() != headerSize+16 {
		t.Errorf("a good record afterwards: %v, and the file has %d bytes", err, buf.Len())
	}
}

// A hiccup fails its second write.
type hiccup struct{ writes int }

func (h *hiccup) Write(b []byte) (int, error) {
	if h.writes++; h.writes == 2 {
		return 0, io.ErrShortWrite
	}
	return len(b), nil
}

func TestWriteErrorSticks(t *testing.T) {
	w, err := NewWriter(new(hiccup), Header{})
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if err := w.Write(&Close{}); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("Write: %v, want %v", err, io.ErrShortWrite)
		}
	}
}

func TestMark(t *testing.T) {
	name := fmt.Sprintf("jit-%d.dump", os.Getpid())
	f, err := os.Create(filepath.Join(t.TempDir(), name))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	m, err := Mark(f)
	if runtime.GOOS != "linux" && errors.Is(err, errors.ErrUnsupported) {
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	mapped := func() bool {
		maps, err := os.ReadFile("/proc/self/maps")
		if err != nil {
			t.Fatal(err)
		}
		return regexp.MustCompile(` r-xp .*/` + name).Match(maps)
	}
	if !mapped() {
		t.Error("the file is not mapped")
	}
	if err := errors.Join(m.Close(), m.Close()); err != nil || mapped() {
		t.Errorf("after Close: error %v, mapped %v", err, mapped())
	}
}
