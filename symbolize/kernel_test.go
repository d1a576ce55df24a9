package symbolize_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// The constructed kernel has one function in each page. KASLR put it at
// kernelText in the recorded boot, and at otherText in another.
const (
	kernelText = 0xffffffff95a00000
	otherText  = 0xffffffff81000000
	moduleText = 0xffffffffc0100000

	inSchedule   = kernelText + 1*funcSize + 8
	inTrampoline = kernelText + 2*funcSize
)

var kernelFuncs = []string{"_text", "schedule", "entry_SYSCALL_64_trampoline"}

// kallsymsAt lists the constructed kernel as loaded at text, then more lines.
func kallsymsAt(text uint64, more ...string) []byte {
	var b []byte
	for i, name := range append(kernelFuncs[:3:3], "_etext") {
		b = fmt.Appendf(b, "%016x T %s\n", text+uint64(i)*funcSize, name)
	}
	return append(b, strings.Join(more, "\n")...)
}

func kernelMap(addr, size, pgoff uint64, name string) *perfdata.Mmap {
	m := fixture.Mmap(1, -1, addr, size, name)
	m.Mode, m.PgOff, m.Prot = perfdata.ModeKernel, pgoff, 0
	return m
}

func textMap(id buildid.ID) *perfdata.Mmap {
	m := kernelMap(kernelText, 3*funcSize, kernelText, "[kernel.kallsyms]_text")
	m.BuildID = id
	return m
}

func kernelHit(time, ip uint64, callers ...uint64) *perfdata.Sample {
	s := fixture.Sample(time, 1, ip, callers...)
	s.Mode, s.Callchain[0] = perfdata.ModeKernel, perfdata.ContextKernel
	return s
}

func kernelInfo(release string, cpus int) *perfdata.Info {
	info := fixture.Info(true)
	info.Release, info.CPUs = release, cpus
	return info
}

func TestPTITrampolinesFromRecords(t *testing.T) {
	const cpu0, cpu1, cpu2 = 0xfffffe0000006000, 0xfffffe0000032000, 0xfffffe000005e000
	const name = "__entry_SYSCALL_64_trampoline"
	dir := t.TempDir()
	for want, opts := range map[string]symbolize.Options{
		"entry_SYSCALL_64_trampoline":       {Kallsyms: putFile(t, dir, "kallsyms", kallsymsAt(otherText, fmt.Sprintf("%x t %s", uint64(cpu0), name)))},
		"entry_SYSCALL_64_trampoline@src:3": {Vmlinux: putFile(t, dir, "vmlinux", makeELF(t, "", kernelFuncs...).data)},
	} {
		scene{
			info: kernelInfo("4.18.0", 3), opts: opts,
			records: []perfdata.Record{
				textMap(""), kernelMap(cpu0, 0x1000, inTrampoline, name), kernelMap(cpu1, 0x1000, inTrampoline, name),
				kernelHit(2, cpu0), kernelHit(3, cpu1+0xfff), kernelHit(4, cpu1+0x1000), kernelHit(5, cpu2),
			},
			want: []string{want, want, "?unmapped", "?unmapped"},
		}.checkOnDisk(t)
	}
}

func TestPTITrampolinesFromVmlinuxAndCPUCount(t *testing.T) {
	const cpu0, cpu7, cpu8 = 0xfffffe0000006000, 0xfffffe000013a000, 0xfffffe0000166000
	const name = "entry_SYSCALL_64_trampoline@src:3"
	sc := scene{
		info:    kernelInfo("4.18.0-80.el8.x86_64", 8),
		opts:    symbolize.Options{Vmlinux: putFile(t, t.TempDir(), "vmlinux", makeELF(t, "", kernelFuncs...).data)},
		records: []perfdata.Record{textMap(""), kernelHit(2, inSchedule, cpu0+0x20), kernelHit(3, cpu7+0xfff), kernelHit(4, cpu8)},
		want:    []string{"schedule@src:2 " + name, name, "?unmapped"},
	}
	sc.checkOnDisk(t)

	sc.info = kernelInfo("4.20.0", 8) // which has none
	sc.want = []string{"schedule@src:2 ?unmapped", "?unmapped", "?unmapped"}
	sc.checkOnDisk(t)
}

func TestKernelSymbols(t *testing.T) {
	dir, id := t.TempDir(), idOf("k")
	vmlinux, other := makeELF(t, id, kernelFuncs...), makeELF(t, idOf("o"), "_text", "wrong")
	named := func(name string, data []byte) string { return putFile(t, dir, name, data) }
	hidden := kernelMap(0, 0, 0, "[kernel.kallsyms]_text")
	hidden.BuildID = id
	old := kernelMap(0, 0xffffffffbfffffff, kernelText+funcSize, "[kernel.kallsyms]schedule")
	odd := kernelMap(kernelText, 3*funcSize-0x123, kernelText, "[kernel.kallsyms]_text")
	sameBoot, otherBoot := named("same", kallsymsAt(kernelText)), named("other", kallsymsAt(otherText))

	for name, test := range map[string]struct {
		text          *perfdata.Mmap
		opts          symbolize.Options
		files         map[string][]byte
		want, warning string
	}{
		"kallsyms":                 {opts: symbolize.Options{Kallsyms: sameBoot}, want: "schedule"},
		"kallsyms of another boot": {opts: symbolize.Options{Kallsyms: otherBoot}, want: "schedule"},
		"compressed kallsyms":      {opts: symbolize.Options{Kallsyms: named("k.gz", gzipOf(kallsymsAt(otherText)))}, want: "schedule"},
		"cached kallsyms":          {opts: symbolize.Options{Finder: cacheOf(t, id, buildid.Kallsyms, kallsymsAt(otherText))}, want: "schedule"},
		"cut kallsyms":             {opts: symbolize.Options{Kallsyms: named("cut", kallsymsAt(kernelText, "ffffff"))}, want: "schedule", warning: "the first being line 5"},
		"zeroed kallsyms":          {opts: symbolize.Options{Kallsyms: named("zero", []byte("0 T _text\n0 T schedule\n"))}, want: "?hidden-kernel", warning: "hides the kernel's addresses"},
		"not kallsyms":             {opts: symbolize.Options{Kallsyms: named("text", []byte("hello\n"))}, want: "?no-kernel", warning: "line 1 is not ADDRESS TYPE NAME"},
		"kallsyms of another size": {text: odd, opts: symbolize.Options{Kallsyms: sameBoot}, want: "?no-kernel", warning: "has another size"},
		"map from address 0":       {text: old, opts: symbolize.Options{Kallsyms: otherBoot}, want: "schedule"},
		"nothing":                  {want: "?no-kernel", warning: "install linux-image-6.1.0-9-dbg"},

		"vmlinux":                 {opts: symbolize.Options{Vmlinux: named("vmlinux", vmlinux.data)}, want: "schedule@src:2"},
		"debug package":           {files: map[string][]byte{"/usr/lib/debug/boot/vmlinux-6.1.0-9": vmlinux.data}, want: "schedule@src:2"},
		"vmlinux by ID":           {opts: symbolize.Options{Finder: cacheOf(t, id, buildid.Debug, vmlinux.data)}, want: "schedule@src:2"},
		"installed another build": {files: map[string][]byte{"/boot/vmlinux-6.1.0-9": other.data}, want: "?no-kernel", warning: "not found"},
		"given another build":     {opts: symbolize.Options{Vmlinux: named("wrong", other.data), Kallsyms: sameBoot}, want: "schedule", warning: "has build ID 6f6f"},
		"vmlinuz":                 {opts: symbolize.Options{Vmlinux: named("vmlinuz", []byte("MZ")), Kallsyms: sameBoot}, want: "schedule", warning: "not the vmlinuz"},

		"hidden, vmlinux":  {text: hidden, opts: symbolize.Options{Vmlinux: named("vmlinux", vmlinux.data)}, want: "?hidden-kernel", warning: "where the kernel was loaded"},
		"hidden, cache":    {text: hidden, opts: symbolize.Options{Finder: cacheOf(t, id, buildid.Kallsyms, kallsymsAt(kernelText-funcSize))}, want: "?hidden-kernel", warning: "where the kernel was loaded"},
		"hidden, kallsyms": {text: hidden, opts: symbolize.Options{Kallsyms: sameBoot}, want: "schedule"},
		"hidden, both":     {text: hidden, opts: symbolize.Options{Kallsyms: sameBoot, Vmlinux: named("vmlinux", vmlinux.data)}, want: "schedule@src:2"},
	} {
		t.Run(name, func(t *testing.T) {
			if test.text == nil {
				test.text = textMap(id)
			}
			sc := scene{info: kernelInfo("6.1.0-9", 1), opts: test.opts, files: test.files, want: []string{test.want}}
			sc.records = []perfdata.Record{test.text, kernelHit(2, inSchedule)}
			if test.warning != "" {
				sc.warnings = []string{test.warning}
			}
			sc.checkOnDisk(t)
		})
	}
}

func gzipOf(data []byte) []byte {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, _ = w.Write(data) // a Buffer does not fail
	w.Close()
	return buf.Bytes()
}

func TestNamedKernelFileMustOpen(t *testing.T) {
	dir := t.TempDir()
	name, missing := putFile(t, dir, "perf.data", fixture.Recording(t, fixture.Info(true))), filepath.Join(dir, "missing")
	for _, o := range []symbolize.Options{{Vmlinux: missing}, {Kallsyms: missing}, {DebugDirs: []string{missing}}} {
		if _, err := symbolize.Open(t.Context(), name, &o); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), missing) {
			t.Errorf("with %+v: %v", o, err)
		}
	}
}

func TestKallsymsFromKcoreDir(t *testing.T) {
	dir := t.TempDir()
	putFile(t, dir, "data", fixture.Recording(t, fixture.Info(true), textMap(""), kernelHit(2, inSchedule)))
	putFile(t, dir, "kcore_dir/kallsyms", kallsymsAt(kernelText))
	for _, name := range []string{dir, filepath.Join(dir, "data"), archiveOf(t, dir, symbolize.Options{})} {
		if diff := cmp.Diff(reading{Stacks: []string{"schedule"}}, readFile(t, name, symbolize.Options{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestBPFProgramsByTime(t *testing.T) {
	const addr = 0xffffffffc0200000
	ksymbol := func(time uint64, name string, gone bool) *perfdata.Ksymbol {
		k := &perfdata.Ksymbol{Addr: addr, Len: 0x80, Kind: perfdata.KsymbolBPF, Name: name, Unregister: gone}
		k.Time = time
		return k
	}
	// The list shows whatever had the address when it was copied.
	list := kallsymsAt(kernelText, "ffffffffc0200000 t bpf_prog_later\t[bpf]\n")
	sc := scene{
		opts: symbolize.Options{Finder: cacheOf(t, idOf("k"), buildid.Kallsyms, list)},
		records: []perfdata.Record{
			textMap(idOf("k")), kernelHit(2, addr),
			ksymbol(3, "bpf_prog_a", false), kernelHit(4, addr+0x7f, inSchedule), kernelHit(5, addr+0x80),
			ksymbol(6, "bpf_prog_a", true), kernelHit(7, addr+0x7f),
			ksymbol(8, "bpf_prog_b", false), kernelHit(9, addr+0x7f),
		},
		want: []string{"?unmapped", "bpf_prog_a schedule", "?unmapped", "?unmapped", "bpf_prog_b"},
	}
	sc.checkOnDisk(t)

	// With no record of the kernel, its map is added later, below the program.
	scene{records: []perfdata.Record{ksymbol(3, "bpf_prog_a", false), kernelHit(4, addr)}, want: []string{"bpf_prog_a"}}.checkOnDisk(t)
}

func TestModulesFromKallsyms(t *testing.T) {
	listAt := func(kernel, module uint64) []byte {
		return kallsymsAt(kernel, fmt.Sprintf("%x t snd_open\t[snd_pcm]\n%x t snd_read\t[snd_pcm]\n%x t xfs_iget\t[xfs]\n", module, module+0x100, module+0x2000))
	}
	given := func(list []byte) symbolize.Options {
		return symbolize.Options{Kallsyms: putFile(t, t.TempDir(), "kallsyms", list)}
	}
	cached := func(list []byte) symbolize.Options {
		return symbolize.Options{Finder: cacheOf(t, idOf("k"), buildid.Kallsyms, list)}
	}
	whole := kernelMap(0, 0, kernelText, "[kernel.kallsyms]_text")
	whole.BuildID = idOf("k")
	named := []string{"snd_read schedule", "?no-symbol"}
	for name, sc := range map[string]scene{
		"same boot":            {opts: given(listAt(kernelText, moduleText)), want: named},
		"given, moved":         {opts: given(listAt(otherText, moduleText-0x2000)), want: named},
		"cached, same boot":    {opts: cached(listAt(kernelText, moduleText)), want: named},
		"cached, another boot": {opts: cached(listAt(otherText, moduleText-0x2000)), want: []string{"?no-file schedule", "?no-file"}, warnings: []string{"snd-pcm.ko.xz: the module's file was not found"}},
		"nothing":              {want: []string{"?no-file ?no-kernel", "?no-file"}, warnings: []string{"its symbols were not found"}},
	} {
		t.Run(name, func(t *testing.T) {
			// A module's recorded size includes data, where others' code may lie.
			sc.records = []perfdata.Record{
				kernelMap(moduleText, 0x4000, 0, "/lib/modules/6.1/kernel/snd-pcm.ko.xz"), whole,
				kernelHit(2, moduleText+0x108, inSchedule), kernelHit(3, moduleText+0x2008),
			}
			sc.checkOnDisk(t)
		})
	}
}

func TestModuleFiles(t *testing.T) {
	dir := t.TempDir()
	compileC(t, dir, "int first(int x) { return x + 1; }\nint second(int x) { return x * 3; }\n", "-c", "-g")
	testenv.Run(t, dir, testenv.Tool(t, "ld"), "-r", "--build-id", "-o", "full.ko", "prog")
	testenv.Run(t, dir, testenv.Tool(t, "objcopy"), "--strip-debug", "full.ko", "bare.ko")
	full, bare := testenv.ReadFile(t, dir+"/full.ko"), testenv.ReadFile(t, dir+"/bare.ko")
	id := idIn(t, dir+"/full.ko")
	second, _ := symbolIn(t, dir+"/full.ko", "second")

	const path = "/lib/modules/6.1/kernel/my-mod.ko"
	module := func(addr uint64, name string, id buildid.ID) *perfdata.Mmap {
		m := kernelMap(addr, 0x1000, 0, name)
		m.BuildID = id
		return m
	}
	for name, sc := range map[string]scene{
		"compressed": {
			files:   map[string][]byte{path + ".gz": gzipOf(bare)},
			records: []perfdata.Record{module(moduleText, path+".gz", id)}, want: []string{"second"},
		},
		"debug package": {
			files:   map[string][]byte{path + ".gz": gzipOf(bare), "/usr/lib/debug" + path: full},
			records: []perfdata.Record{module(moduleText, path+".gz", id)}, want: []string{"second@/src/prog.c:2"},
		},
		"by name": {
			files:   map[string][]byte{path: bare, "/lib/modules/6.1/modules.dep": []byte("kernel/other.ko: kernel/my-mod.ko\nkernel/my-mod.ko:\n")},
			records: []perfdata.Record{module(moduleText, "[my_mod]", id)}, want: []string{"second"},
		},
		"another build": {
			files:   map[string][]byte{path: full},
			records: []perfdata.Record{module(moduleText, path, idOf("o"))}, want: []string{"?wrong-build-id"}, warnings: []string{"the recording has 6f6f"},
		},
		"ID of the first module": {
			files:   map[string][]byte{"/usr/lib/debug/.build-id/" + id.String()[:2] + "/" + id.String()[2:] + ".debug": full},
			records: []perfdata.Record{module(moduleText-0x1000, path, id), module(moduleText, "/lib/modules/6.1/other.ko", id)},
			want:    []string{"?no-file"}, warnings: []string{"not found"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			sc.info = kernelInfo("6.1", 1)
			sc.records = append(sc.records, kernelHit(2, moduleText+second))
			sc.checkOnDisk(t)
		})
	}
}

// runningSymbols returns the addresses that /proc/kallsyms gives for names.
func runningSymbols(t *testing.T, names ...string) []uint64 {
	t.Helper()
	text, _ := os.ReadFile("/proc/kallsyms")
	var addrs []uint64
	for _, name := range names {
		before, _, ok := bytes.Cut(text, []byte(" T "+name+"\n"))
		addr, _ := strconv.ParseUint(string(before[bytes.LastIndexByte(before, '\n')+1:]), 16, 64)
		if !ok || addr == 0 {
			testenv.Missing(t, "/proc/kallsyms does not show %s", name)
		}
		addrs = append(addrs, addr)
	}
	return addrs
}

func TestRunningKernelOnlyForItsOwnRecording(t *testing.T) {
	addrs := runningSymbols(t, "_text", "_etext", "vfs_read")
	text, size, read := addrs[0], addrs[1]-addrs[0], addrs[2]-addrs[0]
	id := buildid.FromNotes(testenv.ReadFile(t, "/sys/kernel/notes"), binary.NativeEndian)
	release := strings.TrimSpace(string(testenv.ReadFile(t, "/proc/sys/kernel/osrelease")))
	host, _ := os.Hostname()
	for name, test := range map[string]struct {
		id            buildid.ID
		host, release string
		kallsyms      string
		slide, extra  uint64
		symfs, named  bool
	}{
		"another ID, asked for":  {id: idOf("o"), kallsyms: "/proc/kallsyms"},
		"same ID":                {id: id, named: true},
		"same ID, another boot":  {id: id, slide: 0x400000, named: true},
		"same ID, symfs":         {id: id, symfs: true, named: true},
		"another ID":             {id: idOf("o"), host: host, release: release},
		"no ID, this boot":       {host: host, release: release, named: true},
		"no ID, symfs":           {host: host, release: release, symfs: true},
		"no ID, another host":    {host: "not-" + host, release: release},
		"no ID, another release": {host: host, release: "2.6.32"},
		"no ID, another boot":    {host: host, release: release, slide: 0x400000},
		"no ID, another size":    {host: host, release: release, extra: 0x123},
	} {
		t.Run(name, func(t *testing.T) {
			m := kernelMap(text+test.slide, size+test.extra, text+test.slide, "[kernel.kallsyms]_text")
			m.BuildID = test.id
			sc := scene{info: kernelInfo(test.release, 1), records: []perfdata.Record{m, kernelHit(2, text+test.slide+read)}, want: []string{"vfs_read"}}
			sc.info.Hostname, sc.opts.NoLines, sc.opts.Kallsyms = test.host, true, test.kallsyms
			if test.symfs {
				sc.files = map[string][]byte{"/empty": nil}
			}
			if !test.named {
				sc.want, sc.warnings = []string{"?no-kernel"}, []string{" the running "}
			}
			sc.checkOnDisk(t)
		})
	}
}

// A killed recorder leaves no host name, release, architecture or build IDs.
func TestRecordingWithoutFeaturesIsKnownByItsKernelMap(t *testing.T) {
	testenv.LinuxAMD64(t)
	addrs := runningSymbols(t, "_text", "_etext", "vfs_read")
	text, size, read := addrs[0], addrs[1]-addrs[0], addrs[2]-addrs[0]
	lib := makeELF(t, "", "f")
	replaced := lib.mapped(libBase, putFile(t, t.TempDir(), "libx.so", lib.data), "")
	replaced.Inode = inodeOf(t, replaced.Path) + 1
	for name, test := range map[string]struct {
		slide, size uint64
		here        bool
	}{
		"this boot":    {0, size, true},
		"another boot": {0x400000, size, false},
		"another size": {0, size + 0x123, false},
		"whole pages":  {0, size&^0xfff + 0x1000, false},
	} {
		t.Run(name, func(t *testing.T) {
			start := text + test.slide
			sc := scene{
				info: &perfdata.Info{Events: fixture.Info(true).Events},
				records: []perfdata.Record{
					kernelMap(start, test.size, start, "[kernel.kallsyms]_text"), replaced,
					kernelHit(2, start+read), fixture.Sample(3, 1, libBase),
				},
				want:     []string{"?no-kernel", "f@src:1"},
				warnings: []string{"does not say which kernel ran", "their names may be wrong"},
			}
			if test.here {
				sc.want, sc.warnings = []string{"vfs_read", "?changed-file"}, []string{"not the one that was mapped"}
			}
			sc.checkOnDisk(t)
		})
	}
}

func TestKallsymsFromAPipeServesEveryRecording(t *testing.T) {
	testenv.LinuxAMD64(t)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if _, err := w.Write(kallsymsAt(kernelText)); errors.Join(err, w.Close()) != nil {
		t.Fatal("filling the pipe:", err)
	}
	shared := symbolize.NewSymbolizer(&symbolize.Options{Kallsyms: fmt.Sprint("/dev/fd/", r.Fd()), Root: symbolize.Dir(t.TempDir())})
	defer shared.Close()
	for range 2 {
		scene{
			opts:    symbolize.Options{Symbolizer: shared},
			records: []perfdata.Record{kernelMap(kernelText, 1<<29, kernelText, "[kernel.kallsyms]_text"), kernelHit(2, kernelText+funcSize)},
			want:    []string{"schedule"},
		}.check(t)
	}
}
