package symbolize_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

// wrapped hides the type of a Reader, as a caller's filter does.
type wrapped struct{ symbolize.Source }

func TestDetailsReachGoAndJSON(t *testing.T) {
	info := fx.Info(true)
	info.Events[0].Attr.SampleType |= perfdata.SampleBranchStack | perfdata.SampleAddr | perfdata.SampleWeight | perfdata.SampleDataSrc | perfdata.SampleCgroup
	s := hit(3*ms, arena)
	s.Branches = []perfdata.Branch{{From: arena + 0x104, To: arena, Mispredicted: true, Cycles: 9}, {From: 8, To: arena + 0x100}}
	// A load that hit in L2 by the level's number, with a hit in the TLB's first level.
	s.Addr, s.Weight, s.DataSrc, s.Cgroup = arena+0x900, 14, 2|2<<5|2<<33|(2|8)<<26, 42
	data := fx.Recording(t, info, mapRun(&perfdata.Cgroup{RecordHeader: perfdata.RecordHeader{Time: 2 * ms}, ID: 42, Path: "/web"}, s)...)
	var seen []string
	open := func() *symbolize.Reader {
		r, err := symbolize.NewReader(t.Context(), bytes.NewReader(data), &symbolize.Options{
			Root:   fstest.MapFS{mapPath[1:]: {Data: []byte("10000 100 f\n10100 100 g\n")}},
			Record: func(rec perfdata.Record) { seen = append(seen, fmt.Sprintf("%T", rec)) },
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { r.Close() })
		return r
	}
	r := open()
	got, err := r.Next()
	if err != nil {
		t.Fatal(err)
	}
	if last := seen[len(seen)-1]; last != "*perfdata.Cgroup" {
		t.Errorf("the last record before the sample is a %s", last)
	}
	text := fmt.Sprintln(got.Branches[0].From.Name(), got.Branches[0].To.Name(), got.Branches[1].From.Reason, got.Data.Map.DSO.Path, got.Cgroup, r.Frame(arena+0x180).Name())
	if want := "g f unmapped //anon /web g\n"; text != want || r.Summary().Frames != 1 {
		t.Errorf("got %q and %d frames, want %q and 1", text, r.Summary().Frames, want)
	}
	const want = `"branches":[{"from":{"ip":"0x10104","dso":"/tmp/perf-7.map","symbol":"g"},"to":{"ip":"0x10000","dso":"/tmp/perf-7.map","symbol":"f"},"mispredicted":true,"cycles":9},` +
		`{"from":{"ip":"0x8","dso":"[unknown]","reason":"unmapped"},"to":{"ip":"0x10100","dso":"/tmp/perf-7.map","symbol":"g"},"mispredicted":false,"cycles":0}],` +
		`"data":{"addr":"0x10900","dso":"//anon","reason":"no-symbol"},"weight":14,"data_source":{"op":"load","level":"L2 hit","tlb":"L1 hit"},"cgroup":"/web",`
	for _, src := range []symbolize.Source{open(), wrapped{open()}} {
		var out strings.Builder
		if err := export.JSON(&out, src, nil); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("from a %T: %v\n%s", src, err, &out)
		}
	}
}

// TestVariablesAndStrippedFunctions maps a program as the kernel does, and takes
// the truth from its symbol table.
func TestVariablesAndStrippedFunctions(t *testing.T) {
	dir := t.TempDir()
	const source = `const char table[5000] = {1}; long counter = 1; char zeros[20000];
		__attribute__((noinline)) static long hidden(int i) { return table[i] + counter + zeros[i]; }
		int main(int n, char **v) { return hidden(n) + 1; }`
	if err := os.WriteFile(filepath.Join(dir, "a.c"), []byte(source), 0o666); err != nil {
		t.Fatal(err)
	}
	testenv.Run(t, dir, testenv.Tool(t, "gcc"), "-O1", "-fPIE", "-pie", "-Wl,--build-id=none", "a.c", "-o", "app")
	testenv.Run(t, dir, testenv.Tool(t, "strip"), "app", "-o", "stripped")
	f, err := elf.Open(filepath.Join(dir, "app"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	syms, _ := f.Symbols()
	addr := make(map[string]uint64)
	for _, s := range syms {
		addr[s.Name] = s.Value
	}
	const base, page = 0x5500000000, 0xfff
	info := fx.Info(true)
	info.Events[0].Attr.SampleType |= perfdata.SampleAddr
	var records []perfdata.Record
	for pid, path := range []string{"/app", "/stripped", "/gone"} {
		for _, p := range f.Progs {
			if p.Type != elf.PT_LOAD {
				continue
			}
			start, end := p.Vaddr&^page, (p.Vaddr+p.Filesz+page)&^page
			m := fx.Mmap(1, pid+1, base+start, end-start, path)
			m.PgOff = p.Off &^ page
			if p.Flags&elf.PF_X == 0 {
				m.Prot, m.Data = 1, true
			}
			bss := fx.Mmap(1, pid+1, base+end, max(p.Vaddr+p.Memsz, end)-end, "//anon")
			bss.Prot, bss.Data = 3, true
			records = append(records, m, bss)
		}
	}
	for pid := 1; pid <= 3; pid++ {
		for _, data := range []uint64{addr["table"] + 4999, addr["counter"], addr["zeros"] + 19000} {
			s := fx.Sample(2, pid, base+addr["hidden"]+2)
			s.Addr = base + data
			records = append(records, s)
		}
	}
	r := samples.NewReader(t, fx.Recording(t, info, records...), &symbolize.Options{Root: symbolize.Dir(dir)})
	var got []string
	for s := range samples.All(t, r) {
		if s.Data.Symbol == nil && s.Data.Reason != s.Leaf.Reason {
			t.Errorf("in one file, data is unnamed for %v and code for %v", s.Data.Reason, s.Leaf.Reason)
		}
		if s.Thread.PID == 3 {
			continue // its file is missing
		}
		if m := s.Data.Map; m.DSO.Path != s.Leaf.Map.DSO.Path || s.Data.Addr-m.Start >= m.Size {
			t.Errorf("the data at %#x is in %+v of %s, not in %s", s.Data.Addr, m, m.DSO.Path, s.Leaf.Map.DSO.Path)
		}
		code, err := r.Code(s.Leaf)
		if err != nil || len(code.Bytes) < 8 {
			t.Errorf("no code for %+v: %v", s.Leaf, err)
		}
		got = append(got, fmt.Sprintf("%s %#x+%d %s+%d", s.Leaf.Name(), s.Leaf.Start, s.Leaf.Offset, s.Data.Name(), s.Data.Offset))
	}
	unnamed := fmt.Sprintf("[unknown] %#x+2 [unknown]+0", addr["hidden"])
	want := []string{"hidden 0x0+2 table+4999", "hidden 0x0+2 counter+0", "hidden 0x0+2 zeros+19000", unnamed, unnamed, unnamed}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
