package symbolize_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/batch"
	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

// twinScene returns a recording in which process n has a library at n*libBase. The
// first two map the same part of it, the third a later part, and the last another
// build. Each has a sample in its first function, one in its second with a caller
// that lies in no map, and one in no map.
func twinScene(t *testing.T) (data []byte, o *symbolize.Options, text uint64) {
	lib, other := makeELF(t, idOf("l"), "f", "g", "h"), makeELF(t, idOf("o"), "x", "y")
	maps := []*perfdata.Mmap{lib.mapped(0, "/lib.so", ""), lib.mapped(0, "/lib.so", ""), lib.mapped(0, "/lib.so", ""), other.mapped(0, "/other.so", "")}
	maps[2].PgOff += funcSize
	var records []perfdata.Record
	for i, m := range maps {
		pid, time := i+1, uint64(10*i+1)
		m.PID, m.TID, m.Time, m.Addr = pid, pid, time, uint64(pid)*libBase
		records = append(records, m, fx.Sample(time+1, pid, m.Addr+1), fx.Sample(time+2, pid, m.Addr+funcSize+2, uint64(pid)), fx.Sample(time+3, pid, uint64(pid)))
	}
	root := fstest.MapFS{"lib.so": {Data: lib.data}, "other.so": {Data: other.data}}
	return fx.Recording(t, fx.Info(false), records...), &symbolize.Options{Root: root}, lib.text
}

func TestProcessesKeepTheirAddresses(t *testing.T) {
	data, o, _ := twinScene(t)
	var got []string
	for s := range samples.All(t, samples.NewReader(t, data, o)) {
		if f := s.Leaf; f.Map != nil {
			got = append(got, fmt.Sprintf("%d %d+%#x %s+%d:%d", f.Map.Start/libBase, f.Addr/libBase, f.Addr%libBase/funcSize, f.Name(), f.Offset, f.Lines[0].Line))
		}
	}
	want := []string{"1 1+0x0 f+1:1", "1 1+0x1 g+2:2", "2 2+0x0 f+1:1", "2 2+0x1 g+2:2", "3 3+0x0 g+1:2", "3 3+0x1 h+2:3", "4 4+0x0 x+1:1", "4 4+0x1 y+2:2"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("map, address and name (-want +got):\n%s", diff)
	}
}

func TestProcessesShareFrames(t *testing.T) {
	data, o, _ := twinScene(t)
	// A number is the process whose address the sampled frame has.
	for want, whose := range map[batch.Details][]uint64{
		0:                 {1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4},
		batch.MovedChains: {1, 1, 1, 2, 1, 2, 3, 3, 3, 4, 4, 4},
		batch.Moved:       {1, 1, 1, 1, 1, 2, 3, 3, 3, 4, 4, 4},
		batch.NoAddresses: {1, 1, 0, 1, 1, 0, 3, 3, 0, 4, 4, 0},
	} {
		b := batch.New(want)
		if err := relay.Batches(samples.NewReader(t, data, o)).Read(b, batch.Len); err != io.EOF {
			t.Fatal(err)
		}
		var got []uint64
		for i := range b.Rows {
			f := b.Frame(b.Stack(&b.Rows[i])[0])
			if f.Map != nil {
				f.Addr /= libBase
			}
			got = append(got, f.Addr)
		}
		if !slices.Equal(got, whose) {
			t.Errorf("with the details %#x: got %v, want %v", want, got, whose)
		}
	}
}

func TestScriptOfSharedFrames(t *testing.T) {
	data, o, text := twinScene(t)
	for noStacks, want := range map[bool]string{false: fmt.Sprintf(" %x g+0x2 ", text+funcSize+2), true: fmt.Sprintf(" %x g+0x2 ", uint64(2*libBase+funcSize+2))} {
		var out strings.Builder
		testenv.Check(t, export.Script(&out, samples.NewReader(t, data, o), &export.ScriptOptions{NoStacks: noStacks}))
		if n := strings.Count(out.String(), want); noStacks && n != 1 || !noStacks && n != 2 {
			t.Errorf("%q stands %d times in:\n%s", want, n, &out)
		}
	}
}

func TestWindowHasTheAddressesOfItsOwnProcesses(t *testing.T) {
	data, o, _ := twinScene(t)
	var got []uint64
	for w, err := range samples.NewReader(t, data, o).Windows(10) { // one for each process
		testenv.Check(t, err)
		p, err := export.Pprof(w, nil)
		testenv.Check(t, err)
		got = append(got, p.Mapping[0].Start/libBase)
	}
	if want := []uint64{1, 2, 3, 4}; !slices.Equal(got, want) {
		t.Errorf("the mappings are those of the processes %v, want %v", got, want)
	}
}

func TestLaterProcessGetsALateDebugFile(t *testing.T) {
	dir := t.TempDir()
	prog := compileC(t, dir, "static int hidden(void) { return 0; } int main(void) { return hidden(); }", "-g", "-fPIE", "-pie", "-Wl,--build-id")
	testenv.Run(t, dir, testenv.Tool(t, "objcopy"), "--strip-all", prog, "stripped")
	_, off := symbolIn(t, prog, "hidden")
	var records []perfdata.Record
	for pid := 1; pid <= 2; pid++ {
		m := fx.Mmap(uint64(10*pid), pid, uint64(pid)*libBase, 1<<20, "/stripped")
		m.BuildID = idIn(t, prog)
		records = append(records, m, fx.Sample(m.Time+1, pid, m.Addr+off))
	}
	synctest.Test(t, func(t *testing.T) {
		srv := &server{kind: buildid.Debug, data: testenv.ReadFile(t, prog)}
		srv.down.Store(true)
		var got []string
		for s := range samples.All(t, samples.NewReader(t, fx.Recording(t, fx.Info(false), records...), &symbolize.Options{Root: symbolize.Dir(dir), Finder: srv})) {
			got = append(got, s.Leaf.Name())
			srv.down.Store(false)
			time.Sleep(time.Second)
		}
		if want := []string{"[unknown]", "hidden"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

// Only its address relates a rewritten program to its debug file, as long as that is
// where it was linked. An emulator maps it elsewhere.
func TestProgramAtItsLinkedAddressIsNoTwin(t *testing.T) {
	p := assemble(t, "x86_64-linux-gnu", "func first\n.skip 4096, 0x90", "-no-pie")
	testenv.Run(t, p.dir, testenv.Tool(t, "objcopy"), "--only-keep-debug", "prog")
	p.text.PgOff += 0x10000
	sc := p.scene(t, "x86_64", nil)
	away := *p.text
	away.Addr += libBase
	sc.records = append(sc.records, &away, fx.Sample(2, 1, p.labels["first"]+libBase), fx.Sample(3, 1, p.labels["first"]))
	sc.want = []string{"?changed-file", "first"}
	sc.check(t)
}
