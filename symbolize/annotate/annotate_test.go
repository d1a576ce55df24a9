package annotate_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/annotate"
)

func funcs(t *testing.T, data []byte, so *symbolize.Options, o *annotate.Options) ([]*annotate.Func, error) {
	r, err := symbolize.NewReader(t.Context(), bytes.NewReader(data), so)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	return annotate.Funcs(r, o)
}

// listed gives a function's name, and then "samples address text target line" for each instruction.
func listed(f *annotate.Func) []string {
	rows := []string{f.Symbol.Name}
	for _, in := range f.Insts {
		row := fmt.Sprintf("%d %x %s %s", in.Samples, in.Addr, in.Text, in.Target)
		if in.Text == "" {
			row += fmt.Sprintf(" [%x]", in.Bytes)
		}
		for _, l := range in.Lines {
			row += fmt.Sprintf(" %s:%d", filepath.Base(l.File), l.Line)
		}
		rows = append(rows, strings.Join(strings.Fields(row), " "))
	}
	return rows
}

func checkListed(t *testing.T, got []*annotate.Func, err error, want ...[]string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	var rows [][]string
	for _, f := range got {
		rows = append(rows, listed(f))
	}
	if diff := cmp.Diff(want, rows); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAgreesWithPerfAndObjdump(t *testing.T) {
	testenv.LinuxAMD64(t)
	dir := t.TempDir()
	prog := filepath.Join(dir, "hot")
	testenv.Run(t, "", testenv.Tool(t, "gcc"), "-O2", "-g", "-fcf-protection", "-o", prog, "testdata/hot.c")
	name := testenv.Record(t, dir, "-F", "1999", prog)
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	got, err := funcs(t, data, nil, &annotate.Options{Top: 2})
	if err != nil || len(got) != 2 || got[0].Symbol.Name != "warmer" || got[1].Symbol.Name != "warm" {
		t.Fatalf("got %v, %v; want warmer and warm", got, err)
	}

	f := got[0]
	want, total := map[string]int64{}, 0
	for line := range strings.Lines(testenv.Run(t, "", "perf", "script", "-i", name, "-F", "ip,sym,symoff")) {
		if total++; strings.Contains(line, " warmer+") {
			want[strings.Fields(line)[1]]++
		}
	}
	counts := map[string]int64{}
	var addrs, targets []string
	var inlined int64
	for _, in := range f.Insts {
		if in.Samples > 0 {
			counts[fmt.Sprintf("warmer+%#x", in.Addr-f.Symbol.Addr)] = in.Samples
		}
		addrs = append(addrs, fmt.Sprintf("%x", in.Addr))
		if in.Target != "" {
			targets = append(targets, in.Target)
		}
		if l := in.Lines; len(l) == 2 && l[0].Func == "divide" && l[0].Line == 6 && l[1].Func == "warmer" && l[1].Line == 16 && strings.HasPrefix(in.Text, "divsd") {
			inlined++
		}
	}
	if diff := cmp.Diff(want, counts); diff != "" || f.Share != float64(f.Samples)/float64(total) {
		t.Errorf("share %v of %d samples; counts (-perf +ours):\n%s", f.Share, total, diff)
	}
	var wantAddrs, wantTargets []string
	for line := range strings.Lines(testenv.Run(t, "", testenv.Tool(t, "objdump"), "-w", "--disassemble=warmer", prog)) {
		if addr, text, ok := strings.Cut(strings.TrimSpace(line), ":\t"); ok {
			wantAddrs = append(wantAddrs, addr)
			if _, target, ok := strings.Cut(text, "<"); ok && !strings.Contains(text, "#") {
				wantTargets = append(wantTargets, strings.TrimSuffix(target, ">"))
			}
		}
	}
	if !slices.Equal(addrs, wantAddrs) || !slices.Equal(targets, wantTargets) || !slices.Contains(targets, "getpid@plt") || inlined != 2 {
		t.Errorf("got\n%s\nwant the addresses %s, the targets %s, and two inlined divisions", strings.Join(listed(f), "\n"), wantAddrs, wantTargets)
	}

	// "warm" is a name of its own, and "armer" only a part of one.
	for symbol, want := range map[string]string{"warm": "warm", "armer": "warmer"} {
		if got, err := funcs(t, data, nil, &annotate.Options{Symbol: symbol}); err != nil || len(got) != 1 || got[0].Symbol.Name != want {
			t.Errorf("%s: got %v, %v; want %s alone", symbol, got, err, want)
		}
	}
	if _, err := funcs(t, data, nil, &annotate.Options{Symbol: "divide"}); !errors.Is(err, annotate.ErrNoSamples) {
		t.Errorf("an inlined function gives %v", err)
	}
}

const (
	pid   = 7
	arena = 0x10000
	dump  = "/run/jit-7.dump"
)

func load(time, addr uint64, name, code string) *jitdump.Load {
	l := fx.Load(time, addr, 0, name)
	l.Code = []byte(code)
	return l
}

func jitRecording(t *testing.T, samples ...perfdata.Record) []byte {
	return fx.Recording(t, fx.Info(true), append([]perfdata.Record{
		fx.Exec(1, pid, "vm"), fx.Mmap(1, pid, arena, 0x10000, "//anon"), fx.Marker(1, pid, dump),
	}, samples...)...)
}

func TestJITCodeAtReusedAddresses(t *testing.T) {
	const caller = "\x0f\x01\xee" + "\xe8\xf8\x00\x00\x00" + "\xeb\xf9" // rdpkru; call +0x100; jmp back to it
	root := fstest.MapFS{dump[1:]: {Data: fx.Dump(t, jitdump.Header{PID: pid},
		load(2, arena+0x100, "first", "\xc3"),
		fx.Lines(arena, "a.js", 0, 3),
		load(2, arena, "old", caller),
		load(10, arena+0x100, "second", "\xc3"),
		load(10, arena, "new", caller))}}
	data := jitRecording(t, fx.Sample(3, pid, arena+3), fx.Sample(4, pid, arena+3), fx.Sample(5, pid, arena+8), fx.Sample(11, pid, arena), fx.Exit(12, pid))
	got, err := funcs(t, data, &symbolize.Options{Root: root}, nil)
	checkListed(t, got, err,
		[]string{"old", "0 10000 [0f01ee] a.js:1", "2 10003 callq 0x10100 first a.js:2", "1 10008 jmp 0x10003 old+0x3 a.js:2"},
		[]string{"new", "1 10000 [0f01ee]", "0 10003 callq 0x10100 second", "0 10008 jmp 0x10003 new+0x3"})
}

func TestSampleInsideInstruction(t *testing.T) {
	root := fstest.MapFS{dump[1:]: {Data: fx.Dump(t, jitdump.Header{PID: pid}, load(2, arena, "f", "\xb8\x00\x90\xc3\x00"))}}
	got, err := funcs(t, jitRecording(t, fx.Sample(3, pid, arena+2)), &symbolize.Options{Root: root}, nil)
	checkListed(t, got, err, []string{"f", "0 10000 [b800]", "1 10002 nop", "0 10003 retq", "0 10004 [00]"})
}

func TestPerfMapKeepsItsCounts(t *testing.T) {
	root := fstest.MapFS{"tmp/perf-7.map": {Data: []byte("10000 20 listed\n")}}
	data := jitRecording(t, fx.Sample(3, pid, arena+9), fx.Sample(4, pid, arena+2), fx.Sample(5, pid, arena+9))
	got, err := funcs(t, data, &symbolize.Options{Root: root}, nil)
	checkListed(t, got, err, []string{"listed", "1 10002 []", "2 10009 []"})
	if got[0].Err == nil || !strings.Contains(got[0].Err.Error(), "a perf map holds no code") {
		t.Errorf("the error is %v", got[0].Err)
	}
}

// Three samples of 1 ms each in spin, and one wait of 7 ms that has no stack.
func TestShareOfWallIsOfTime(t *testing.T) {
	const ms = 1_000_000
	info := fx.Info(true)
	info.Events[0].Attr.SampleType |= perfdata.SamplePeriod
	records := []perfdata.Record{fx.Mmap(1, pid, arena, 0x10000, "//anon")}
	for i := range uint64(3) {
		s := fx.Sample((i+1)*ms, pid, arena)
		s.Period = ms
		records = append(records, s)
	}
	records = append(records,
		&perfdata.Switch{RecordHeader: perfdata.RecordHeader{PID: pid, TID: pid, Time: 3 * ms}, Out: true},
		&perfdata.Switch{RecordHeader: perfdata.RecordHeader{PID: pid, TID: pid, Time: 10 * ms}})
	root := fstest.MapFS{"tmp/perf-7.map": {Data: []byte("10000 20 spin\n")}}
	got, err := funcs(t, fx.Recording(t, info, records...), &symbolize.Options{Root: root, Wall: true}, nil)
	if err != nil || len(got) != 1 {
		t.Fatalf("got %v, %v; want one function", got, err)
	}
	if f := got[0]; f.Samples != 3 || f.Share != 0.3 {
		t.Errorf("got %d samples and a share of %v, want 3 and 0.3", f.Samples, f.Share)
	}
}

// A kernel that KASLR has moved shows at its link-time addresses.
func TestVmlinux(t *testing.T) {
	testenv.LinuxAMD64(t)
	const linked, running = 0xffffffff81000000, 0xffffffff9a000000
	for _, tt := range []struct {
		arch, cc, body string
		want           []string
	}{
		{"x86_64", "gcc", "endbr64\ncall idle\nret", []string{
			"0 ffffffff81000010 endbr64 k.s:5", "1 ffffffff81000014 callq 0xffffffff81000000 idle k.s:6", "0 ffffffff81000019 retq k.s:7"}},
		{"aarch64", "aarch64-linux-gnu-gcc", "bti c\nbl idle\nret", []string{
			"0 ffffffff81000010 bti c k.s:5", "1 ffffffff81000014 bl 0xffffffff81000000 idle k.s:6", "0 ffffffff81000018 ret k.s:7"}},
	} {
		dir := t.TempDir()
		source := ".text; .globl _text, idle, work; .type idle, %function; .type work, %function\n_text: idle: ret\n.size idle, .-idle; .balign 16\nwork:\n" + tt.body + "\n.size work, .-work\n"
		kallsyms := fmt.Sprintf("%x T _text\n%x T work\n%x T _etext\n", uint64(running), uint64(running+0x10), uint64(running+0x20))
		for name, text := range map[string]string{"k.s": source, "kallsyms": kallsyms} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		testenv.Run(t, dir, testenv.Tool(t, tt.cc), "-g", "-nostdlib", "-static", fmt.Sprintf("-Wl,-Ttext=%#x,-e,_text,--build-id=none", uint64(linked)), "-o", "vmlinux", "k.s")

		info := fx.Info(true)
		info.Arch = tt.arch
		text := fx.Mmap(0, -1, running, 0x1000, "[kernel.kallsyms]_text")
		text.Mode, text.PgOff = perfdata.ModeKernel, running
		s := fx.Sample(1, pid, running+0x14)
		s.Mode, s.Callchain = perfdata.ModeKernel, nil
		data := fx.Recording(t, info, text, s)
		got, err := funcs(t, data, &symbolize.Options{Vmlinux: filepath.Join(dir, "vmlinux")}, nil)
		checkListed(t, got, err, append([]string{"work"}, tt.want...))

		got, err = funcs(t, data, &symbolize.Options{Kallsyms: filepath.Join(dir, "kallsyms")}, nil)
		if err != nil || len(got) != 1 || got[0].Err == nil || !strings.Contains(got[0].Err.Error(), "Options.Vmlinux") {
			t.Errorf("with only kallsyms: got %v, %v", got, err)
		}
	}
}

func TestCountsOneEvent(t *testing.T) {
	info := fx.Info(true)
	info.Events[0].Attr.SampleType |= perfdata.SampleIdentifier
	faults := &perfdata.Event{Name: "page-faults", Attr: info.Events[0].Attr, IDs: []uint64{2}}
	faults.Attr.Config = 2
	info.Events = append(info.Events, faults)
	fault, tick := fx.Sample(2, pid, arena), fx.Sample(3, pid, arena+1)
	fault.Event, tick.Event = faults, info.Events[0]
	mmap := fx.Mmap(1, pid, arena, 0x10000, "//anon")
	mmap.Event = info.Events[0]
	root := fstest.MapFS{"tmp/perf-7.map": {Data: []byte("10000 20 f\n")}}
	got, err := funcs(t, fx.Recording(t, info, mmap, fault, tick), &symbolize.Options{Root: root}, nil)
	checkListed(t, got, err, []string{"f", "1 10001 []"})
}

var update = flag.Bool("update", false, "write the example's recording again")

// The example reads a constructed recording of a loop in JIT code.
func TestExampleFiles(t *testing.T) {
	const loop = "\x31\xc0" + "\x48\x01\xf8" + "\x48\xff\xcf" + "\x75\xf8" + "\xc3"
	var samples []perfdata.Record
	for i, off := range []uint64{5, 2, 5, 5, 8, 5} {
		samples = append(samples, fx.Sample(3+uint64(i), pid, arena+off))
	}
	for name, want := range map[string][]byte{
		"testdata/perf.data": jitRecording(t, samples...),
		"testdata" + dump:    fx.Dump(t, jitdump.Header{PID: pid, Time: 1}, load(2, arena, "sum", loop)),
	} {
		if *update {
			if err := os.WriteFile(name, want, 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(name); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date (%v); run with -update", name, err)
		}
	}
}
