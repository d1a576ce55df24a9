package export_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

func TestHostileNames(t *testing.T) {
	const (
		name    = "a;b\n\x1b[2J\xff\"\\\u009b\u202eé"
		escaped = `a;b\x0a\x1b[2J\xff"\\xc2\x9b\xe2\x80\xaeé`
	)
	src := func() symbolize.Source {
		e := &perfdata.Event{Name: name, Attr: clock.Attr}
		m := &maps.Map{Size: 16, DSO: &maps.DSO{Path: name}}
		l := objfile.Line{Func: name, Mangled: name, File: name, Line: 1}
		s := list([]*perfdata.Event{e}, sample(e, &maps.Thread{Comm: name}, 1, frame(m, 1, name, 1, l, l)))
		s.info.Cmdline = []string{name}
		return s
	}
	out := make(map[string]string)
	for _, f := range formats {
		out[f.name] = text(t, func(w io.Writer) error { return f.write(w, src()) })
	}
	out["WritePprof"] = mustPprof(t, src(), nil).String()
	for format, got := range out {
		unsafe := func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unsafe) || strings.Contains(got, "b\n") {
			t.Errorf("%s lets raw bytes through: %q", format, got)
		}
	}

	inFolded := strings.ReplaceAll(escaped, ";", ":")
	if got, want := out["Folded"], inFolded+";"+inFolded+";"+inFolded+" 1\n"; got != want {
		t.Errorf("Folded wrote %q, want %q", got, want)
	}
	if got := out["Script"]; strings.Count(got, escaped) != 5 || strings.Count(got, "\n") != 4 {
		t.Errorf("Script wrote %q, want the name five times in four lines", got)
	}
	if got := mustPprof(t, src(), nil).Function[0]; got.Name != escaped || got.Filename != escaped {
		t.Errorf("Pprof has function %+v, want the name %q", got, escaped)
	}
	var object struct{ Event, Comm, DSO, Symbol, File string }
	if err := json.Unmarshal([]byte(out["JSON"]), &object); err != nil {
		t.Fatal(err)
	}
	for _, got := range []string{object.Event, object.Comm, object.DSO, object.Symbol, object.File} {
		if want := strings.ToValidUTF8(name, "\ufffd"); got != want {
			t.Errorf("JSON gives %q, want %q", got, want)
		}
	}
}

// A fullDisk takes so many bytes, then fails.
type fullDisk struct{ room int }

func (d *fullDisk) Write(p []byte) (int, error) {
	n := min(len(p), d.room)
	if d.room -= n; n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

// In the tests below, synctest fails if a goroutine is left behind.

func TestWriteErrorIsReturned(t *testing.T) {
	samples := random(3000, 500)
	for _, f := range formats {
		size := len(text(t, func(w io.Writer) error { return f.write(w, list(onlyClock, samples...)) }))
		for _, room := range []int{0, size / 2, size - 1} {
			synctest.Test(t, func(t *testing.T) {
				if err := f.write(&fullDisk{room}, list(onlyClock, samples...)); !errors.Is(err, syscall.ENOSPC) {
					t.Errorf("%s with room for %d of %d bytes: got %v, want ENOSPC", f.name, room, size, err)
				}
			})
		}
	}
}

func TestWriteErrorAmongGzipBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if err := export.WritePprof(&fullDisk{100}, list(onlyClock, random(40000, 5000)...), nil); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("got %v, want ENOSPC", err)
		}
	})
}

func TestClosedPipeStopsAnEndlessSource(t *testing.T) {
	for _, f := range formats[:2] {
		synctest.Test(t, func(t *testing.T) {
			r, w := io.Pipe()
			r.Close()
			s := sample(clock, worker, 1, inHash)
			endless := &source{next: func() (*symbolize.Sample, error) { return &s, nil }}
			if err := f.write(w, endless); !errors.Is(err, io.ErrClosedPipe) {
				t.Errorf("%s: got %v, want ErrClosedPipe", f.name, err)
			}
		})
	}
}

func TestSourceErrorKeepsStreamedSamples(t *testing.T) {
	samples := random(1500, 50)
	for i, f := range formats {
		synctest.Test(t, func(t *testing.T) {
			whole := list(onlyClock, samples...)
			cancelled := &source{info: whole.info, next: func() (*symbolize.Sample, error) {
				if s, err := whole.Next(); err == nil {
					return s, nil
				}
				return nil, context.Canceled
			}}
			want := ""
			if streams := i < 2; streams {
				want = text(t, func(w io.Writer) error { return f.write(w, list(onlyClock, samples...)) })
			}
			var got bytes.Buffer
			if err := f.write(&got, cancelled); !errors.Is(err, context.Canceled) || got.String() != want {
				t.Errorf("%s: wrote %d bytes with error %v, want %d and Canceled", f.name, got.Len(), err, len(want))
			}
		})
	}
}

type channelWriter chan string

func (c channelWriter) Write(p []byte) (int, error) {
	c <- string(p)
	return len(p), nil
}

func TestLiveOutputIsNotHeldBack(t *testing.T) {
	for _, f := range formats[:2] {
		synctest.Test(t, func(t *testing.T) {
			s := sample(clock, worker, 1, inHash)
			want := text(t, func(w io.Writer) error { return f.write(w, list(onlyClock, s)) })
			written := make(channelWriter, 10)
			given := 0
			live := &source{info: perfdata.Info{Pipe: true}, next: func() (*symbolize.Sample, error) {
				if given > 0 {
					select {
					case got := <-written:
						if got != want {
							t.Errorf("%s wrote %q, want %q", f.name, got, want)
						}
					case <-time.After(200 * time.Millisecond): // on synctest's clock
						t.Errorf("%s holds sample %d back", f.name, given)
					}
				}
				if given++; given > 3 {
					return nil, io.EOF
				}
				return &s, nil
			}}
			if err := f.write(written, live); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestOutputIgnoresTheNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	all := random(40000, 5000)
	for _, f := range formats {
		samples := all
		if f.name != "WritePprof" { // which needs enough for several blocks
			samples = all[:4000]
		}
		var outputs []string
		for _, procs := range []int{1, 7} {
			runtime.GOMAXPROCS(procs)
			outputs = append(outputs, text(t, func(w io.Writer) error { return f.write(w, list(onlyClock, samples...)) }))
		}
		if outputs[0] != outputs[1] {
			t.Errorf("%s differs between 1 and 7 cores", f.name)
		}
	}
}

// A Reader's caches are bounded, so equal frames can come under new pointers
// without end. Keeping them all would take over 100 MiB here.
func TestMemoryIsFlat(t *testing.T) {
	const n, depth, limit = 80000, 12, 70 << 20
	for _, f := range []format{formats[0], formats[2], formats[3]} {
		before, given, grown := testenv.LiveHeap(), 0, int64(0)
		src := &source{next: func() (*symbolize.Sample, error) {
			if given++; given > n {
				grown = testenv.LiveHeap() - before
				return nil, io.EOF
			}
			frames := make([]*symbolize.Frame, depth)
			for i := range frames {
				frames[i] = new(*inKernel)
			}
			return new(sample(clock, new(*worker), 1, frames...)), nil
		}}
		w := io.Discard
		var out bytes.Buffer
		if f.name == "Folded" {
			w = &out
		}
		if err := f.write(w, src); err != nil {
			t.Fatal(err)
		}
		if grown > limit {
			t.Errorf("%s holds %d MiB", f.name, grown>>20)
		}
		if want := fmt.Sprintf("worker%s %d\n", strings.Repeat(";sys_read", depth), n); f.name == "Folded" && out.String() != want {
			t.Errorf("Folded wrote %q, want %q", &out, want)
		}
	}
}

func TestKnownStacksAllocateNothing(t *testing.T) {
	samples := random(200, 50)
	for _, f := range formats {
		allocs := func(n int) float64 {
			return testing.AllocsPerRun(1, func() {
				given := 0
				err := f.write(io.Discard, &source{next: func() (*symbolize.Sample, error) {
					if given++; given > n {
						return nil, io.EOF
					}
					return &samples[given%len(samples)], nil
				}})
				if err != nil {
					t.Fatal(err)
				}
			})
		}
		if few, many := allocs(1000), allocs(6000); many > few+100 {
			t.Errorf("%s allocates %v times for 1,000 samples and %v for 6,000", f.name, few, many)
		}
	}
}

func BenchmarkFormats(b *testing.B) {
	samples := random(200000, 100000)
	viaProfile := format{"Pprof+Write", func(w io.Writer, src symbolize.Source) error {
		p, err := export.Pprof(src, nil)
		if err != nil {
			return err
		}
		return p.Write(w)
	}}
	for _, f := range append(formats, viaProfile) {
		b.Run(f.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := f.write(io.Discard, list(onlyClock, samples...)); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(samples)), "ns/sample")
		})
	}
}
