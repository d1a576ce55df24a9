package symbolize_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

func TestVmlinuxWithoutIDIsJudgedBySize(t *testing.T) {
	vmlinux := putFile(t, t.TempDir(), "vmlinux", makeELF(t, "", append(kernelFuncs[:3:3], "_etext")...).data)
	for name, test := range map[string]struct {
		size     uint64
		trust    bool
		want     string
		warnings []string
	}{
		"same":           {size: 3 * funcSize, want: "schedule@src:2"},
		"unknown":        {size: 1 << 29, want: "schedule@src:2"},
		"another":        {size: 3*funcSize + 0x123, want: "?no-kernel", warnings: []string{"another size"}},
		"overruled":      {size: 3*funcSize + 0x123, trust: true, want: "schedule@src:2", warnings: []string{"another size"}},
		"up to a module": {size: 9 * funcSize, want: "schedule@src:2", warnings: []string{"probably wrong"}},
	} {
		t.Run(name, func(t *testing.T) {
			scene{
				opts:    symbolize.Options{Vmlinux: vmlinux, TrustFiles: test.trust},
				records: []perfdata.Record{kernelMap(kernelText, test.size, kernelText, "[kernel.kallsyms]_text"), kernelHit(2, inSchedule)},
				want:    []string{test.want}, warnings: test.warnings,
			}.check(t)
		})
	}
}

// simpleperf and perf inject --mmap2-buildids give the kernel's map no offset.
func TestKernelMapWithoutOffset(t *testing.T) {
	list := fmt.Appendf(nil, "%x T _text\n%x T _stext\n%[2]x T first\n%x T second\n", uint64(otherText), uint64(otherText+0x10000), uint64(otherText+0x11000))
	for _, m := range []*perfdata.Mmap{
		kernelMap(kernelText, 0x12000, 0, "[kernel.kallsyms]"),
		kernelMap(kernelText+0x10000, 0x2000, 0, "[kernel.kallsyms]"),
		kernelMap(kernelText+0x10000, 0x2000, 0, "[kernel.kallsyms]_stext"),
	} {
		scene{
			opts:    symbolize.Options{Kallsyms: putFile(t, t.TempDir(), "list", list)},
			records: []perfdata.Record{m, kernelHit(2, kernelText+0x11008)}, want: []string{"second"},
		}.check(t)
	}
}

func TestKernelEntryAtFirstByte(t *testing.T) {
	var list []byte
	at := map[string]uint64{}
	for i, name := range []string{"_text", "before", "target", "__x86_indirect_thunk_r11", "do_exit", "__pfx_next", "ret_from_fork", "_etext"} {
		at[name] = kernelText + uint64(i)*0x100
		list = fmt.Appendf(list, "%x T %s\n", at[name], name)
	}
	scene{
		opts: symbolize.Options{Kallsyms: putFile(t, t.TempDir(), "list", list)},
		records: []perfdata.Record{
			kernelMap(kernelText, 0x700, kernelText, "[kernel.kallsyms]_text"),
			kernelHit(2, at["__x86_indirect_thunk_r11"], at["target"], at["before"]+8),
			kernelHit(3, at["do_exit"], at["target"]),
			kernelHit(4, at["before"], at["target"]),
			kernelHit(5, at["before"], at["__pfx_next"], at["ret_from_fork"]),
		},
		want: []string{"__x86_indirect_thunk_r11 target before", "do_exit before", "before ?not-a-caller", "before do_exit ret_from_fork"},
	}.check(t)
}

func TestModuleCodeBehindStubs(t *testing.T) {
	dir := t.TempDir()
	putFile(t, dir, "m.s", []byte(`.section .plt,"a"; .byte 0; .section .text.a,"ax"; .file 1 "/m.c"
		.type first,%function; first: .loc 1 1; nop; .skip 252; .size first,256
		.type second,%function; second: .loc 1 2; nop; .skip 252; .size second,256`))
	putFile(t, dir, "m.lds", []byte("SECTIONS { .plt 0 : { *(.plt) } .text 0 : { *(.text*) } }"))
	testenv.Run(t, dir, testenv.Tool(t, "clang-19"), "--target=aarch64-linux-gnu", "-c", "m.s")
	testenv.Run(t, dir, testenv.Tool(t, "ld.lld-19"), "-r", "-T", "m.lds", "m.o", "-o", "m.ko")
	file := map[string][]byte{"/m.ko": testenv.ReadFile(t, dir+"/m.ko")}
	for name, test := range map[string]struct {
		start, text uint64 // of the map and of the code, from moduleText
		files       map[string][]byte
		unlisted    bool
		want        []string
	}{
		"file and list":     {text: 0x190, files: file, want: []string{"first", "second"}},
		"pages of stubs":    {text: 0x2190, want: []string{"first", "second"}},
		"map inside a page": {start: 0x990, text: 0x990, want: []string{"first", "second"}},
		"file alone":        {text: 0x190, files: file, unlisted: true, want: []string{"?no-kernel", "?no-kernel"}},
	} {
		t.Run(name, func(t *testing.T) {
			text, list := moduleText+test.text, kallsymsAt(kernelText)
			if !test.unlisted {
				list = fmt.Appendf(list, "%x t first\t[m]\n%x t second\t[m]\n", text, text+256)
			}
			sc := scene{
				info: kernelInfo("6.1", 1), opts: symbolize.Options{Kallsyms: putFile(t, t.TempDir(), "list", list), NoLines: true}, files: test.files, want: test.want,
				records: []perfdata.Record{textMap(""), kernelMap(moduleText+test.start, 0x4000, 0, "/m.ko"), kernelHit(2, text+8), kernelHit(3, text+264)},
			}
			sc.info.Arch = "aarch64"
			sc.check(t)
		})
	}
}

func TestDamagedKernelFilesCountAsDamage(t *testing.T) {
	dir, list, vmlinux := t.TempDir(), kallsymsAt(kernelText), makeELF(t, "", kernelFuncs...).data
	packed := gzipOf(list)
	for name, test := range map[string]struct {
		kallsyms, vmlinux []byte
		damaged           bool
	}{
		"whole list":         {kallsyms: packed},
		"cut list":           {kallsyms: list[:bytes.Index(list, []byte("ule"))], damaged: true},
		"cut packed list":    {kallsyms: packed[:len(packed)-20], damaged: true},
		"no list":            {kallsyms: []byte("BZh91AY&SY"), damaged: true},
		"whole vmlinux":      {vmlinux: gzipOf(vmlinux)},
		"cut vmlinux":        {vmlinux: vmlinux[:len(vmlinux)-100], damaged: true},
		"cut packed vmlinux": {vmlinux: gzipOf(vmlinux)[:100], damaged: true},
	} {
		var warnings []symbolize.Warning
		o := symbolize.Options{Root: symbolize.Dir(dir), Warn: func(w symbolize.Warning) { warnings = append(warnings, w) }}
		if test.kallsyms != nil {
			o.Kallsyms = putFile(t, dir, "list", test.kallsyms)
		} else {
			o.Vmlinux = putFile(t, dir, "image", test.vmlinux)
		}
		eachSample(t, fixture.Recording(t, fixture.Info(true), textMap(""), kernelHit(2, inSchedule)), &o, func(*symbolize.Sample) {})
		if got := slices.ContainsFunc(warnings, func(w symbolize.Warning) bool { return w.Kind == symbolize.WarnDamage }); got != test.damaged {
			t.Errorf("%s: warnings %v, want damage: %v", name, warnings, test.damaged)
		}
	}
}

func eachSample(t *testing.T, recording []byte, o *symbolize.Options, visit func(*symbolize.Sample)) {
	t.Helper()
	r := samples.NewReader(t, recording, o)
	for s := range samples.All(t, r) {
		visit(s)
	}
}

func TestKernelVariables(t *testing.T) {
	const jiffies = 0x200000 // from the start of the kernel
	p := assemble(t, "x86_64-linux-gnu", "func _text\nret\n.data\n.type jiffies,%object\njiffies: .quad 0\n.size jiffies,8\n.skip 0x2000\n.text",
		fmt.Sprintf("-Ttext=%#x", uint64(otherText)), fmt.Sprintf("-Tdata=%#x", uint64(otherText+jiffies)))
	list := kallsymsAt(otherText, fmt.Sprintf("%x D jiffies\n%x B far\n", uint64(otherText+jiffies), uint64(otherText+2*jiffies)))
	info, records := fixture.Info(true), []perfdata.Record{textMap("")}
	info.Events[0].Attr.SampleType |= perfdata.SampleAddr
	for i, off := range []uint64{4, 0x1000} {
		s := kernelHit(uint64(2+i), kernelText)
		s.Addr = kernelText + jiffies + off
		records = append(records, s)
	}
	for _, o := range []symbolize.Options{{Vmlinux: p.dir + "/prog"}, {Kallsyms: putFile(t, p.dir, "list", list)}} {
		var got []string
		o.Root = symbolize.Dir(t.TempDir())
		eachSample(t, fixture.Recording(t, info, records...), &o, func(s *symbolize.Sample) {
			if got = append(got, ""); s.Data.Symbol != nil {
				got[len(got)-1] = fmt.Sprintf("%s+%d in %s", s.Data.Symbol.Name, s.Data.Offset, s.Data.Map.DSO.Path)
			}
		})
		if diff := cmp.Diff([]string{"jiffies+4 in [kernel.kallsyms]_text", ""}, got); diff != "" {
			t.Errorf("with %s%s (-want +got):\n%s", o.Vmlinux, o.Kallsyms, diff)
		}
	}
}

func TestMapsOfPerfInjectAreTheHosts(t *testing.T) {
	lib := makeELF(t, "", "f")
	m, guest := lib.mapped(libBase, "/lib.so", ""), fixture.Exec(1, 7, "guest")
	m.Mode, guest.Mode = perfdata.ModeGuestUser, perfdata.ModeGuestKernel
	injected := kernelMap(kernelText, 3*funcSize, 0, "[kernel.kallsyms]")
	for name, sc := range map[string]scene{
		"injected":     {records: []perfdata.Record{injected, m}, want: []string{"f@src:1"}},
		"recorded":     {records: []perfdata.Record{textMap(""), m}, want: []string{"?unmapped"}},
		"with a guest": {records: []perfdata.Record{injected, guest, m}, want: []string{"?unmapped"}},
	} {
		t.Run(name, func(t *testing.T) {
			sc.files, sc.records = map[string][]byte{"/lib.so": lib.data}, append(sc.records, fixture.Sample(2, 1, libBase))
			sc.check(t)
		})
	}
}
