package symbolize_test

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// A linked is a program for any machine, linked from assembly code.
type linked struct {
	dir    string
	labels map[string]uint64
	text   *perfdata.Mmap // maps its code as /prog in process 1
}

// assemble links a program. A line "func NAME" starts a function, which ends at the
// next such line. The flags go to the linker.
func assemble(t *testing.T, target, source string, flags ...string) linked {
	t.Helper()
	p := linked{dir: t.TempDir(), labels: make(map[string]uint64)}
	var text, end string
	for line := range strings.Lines(source + "\nfunc _start\n") {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "func "); ok {
			line = fmt.Sprintf("%s.type %s,%%function\n%[2]s:\n", end, name)
			end = fmt.Sprintf(".size %s,.-%[1]s\n", name)
		}
		text += line
	}
	putFile(t, p.dir, "prog.s", []byte(text))
	testenv.Run(t, p.dir, testenv.Tool(t, "clang-19"), "--target="+target, "-c", "prog.s")
	flags = append(flags, "-e0", "-zseparate-code", "-zmax-page-size=4096", "--build-id", "prog.o", "-o", "prog")
	testenv.Run(t, p.dir, testenv.Tool(t, "ld.lld-19"), flags...)
	f, err := elf.Open(filepath.Join(p.dir, "prog"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	syms, _ := f.Symbols() // without them, the test fails on its names
	for _, s := range syms {
		p.labels[s.Name] = s.Value
	}
	for _, seg := range f.Progs {
		if seg.Type == elf.PT_LOAD && seg.Flags&elf.PF_X != 0 {
			p.text = fixture.Mmap(1, 1, seg.Vaddr, (seg.Memsz+0xfff)&^0xfff, "/prog")
			p.text.PgOff = seg.Off
		}
	}
	return p
}

// scene returns a scene with one sample for each stack of labels, leaf first.
func (p linked) scene(t *testing.T, arch string, stacks map[string]string) scene {
	sc := scene{info: fixture.Info(true), files: map[string][]byte{"/prog": testenv.ReadFile(t, p.dir+"/prog")}, records: []perfdata.Record{p.text}}
	sc.info.Arch = arch
	for labels, want := range stacks {
		var addrs []uint64
		for label := range strings.FieldsSeq(labels) {
			addrs = append(addrs, p.labels[label])
		}
		sc.records, sc.want = append(sc.records, fixture.Sample(uint64(2+len(sc.want)), 1, addrs[0], addrs[1:]...)), append(sc.want, want)
	}
	return sc
}

const x86Callers = `
	.skip 16, 0xcc
func leaf
	ret
func plain
	call leaf
returned:
	call *8(%rax)
returned2:
	add $1, %eax
middle:
	ret
func dies
	nop
	call leaf
func shifts
	shr $3, %eax
	pop %rbx
	pop %rbp
	ret
func callback
	ret
func restorer
	mov $15, %rax
	syscall
func fiber_end
	.cfi_startproc
	.cfi_undefined rip
	hlt
	.cfi_endproc
func runtime.goexit
	nop
goexit1:
	call leaf
func runtime.asyncPreempt
	ret
func __x86_indirect_thunk_rax
	ret
func abort
	hlt
func last
	ret
	.type table,%object
table:
	.quad 1
in_table:
	.quad 2
	.size table,16
`

func TestChainEntriesAreHeldAgainstTheCode(t *testing.T) {
	p := assemble(t, "x86_64-linux-gnu", x86Callers)
	p.scene(t, "x86_64", map[string]string{
		"leaf returned returned2":           "leaf plain plain",
		"leaf shifts":                       "leaf dies",
		"leaf middle returned":              "leaf ?not-a-caller plain",
		"leaf callback":                     "leaf ?not-a-caller",
		"leaf in_table":                     "leaf ?not-a-caller",
		"__x86_indirect_thunk_rax callback": "__x86_indirect_thunk_rax callback",
		"leaf restorer returned":            "leaf restorer plain",
		"leaf fiber_end":                    "leaf fiber_end",
		"leaf goexit1":                      "leaf runtime.goexit",
		"runtime.asyncPreempt middle":       "runtime.asyncPreempt plain",
	}).check(t)

	// A debug file has no code, so only the callee can show that a call ends a function.
	testenv.Run(t, p.dir, testenv.Tool(t, "objcopy"), "--only-keep-debug", "prog")
	p.scene(t, "x86_64", map[string]string{
		"leaf middle": "leaf plain", "leaf callback": "leaf ?not-a-caller", "abort shifts": "abort dies", "leaf in_table": "leaf ?not-a-caller",
	}).check(t)
}

func TestCallerInMemoryThatCannotRun(t *testing.T) {
	p := assemble(t, "x86_64-linux-gnu", x86Callers)
	heap, again := fixture.Mmap(1, 1, 0x10000000, 0x1000, "//anon"), *p.text
	again.Addr += 0x100000
	for _, m := range []*perfdata.Mmap{heap, &again} {
		m.Prot, m.Data = 3, true
	}
	p.labels["heap"], p.labels["copy"] = heap.Addr+8, p.labels["returned"]+0x100000
	sc := p.scene(t, "x86_64", map[string]string{"leaf heap copy returned": "leaf ?not-a-caller ?not-a-caller plain"})
	sc.records = append([]perfdata.Record{heap, &again}, sc.records...)
	sc.check(t)
}

func TestCallsOfOtherMachines(t *testing.T) {
	for target, code := range map[string][3]string{
		"aarch64-linux-gnu":     {"aarch64", "", "bl leaf"},
		"armv7-linux-gnueabihf": {"armv7l", ".arm", "bl leaf"},
		"thumbv7-linux-gnueabi": {"armv7l", ".thumb", "bl leaf"},
		"riscv64-linux-gnu":     {"riscv64", "", "jal leaf"},
		"s390x-linux-gnu":       {"s390x", "", "brasl %r14,leaf"},
		"i386-linux-gnu":        {"i686", "", "call leaf"},
	} {
		t.Run(target, func(t *testing.T) {
			// The symbol of a Thumb function has the bit that its return addresses have.
			p := assemble(t, target, code[1]+"\n.skip 16,1\nfunc leaf\nnop\nnop\nfunc dies\nnop\n"+code[2]+"\nfunc idle\nnop\nnop\nnop\nnop\nfunc callback\nnop\nnop")
			p.scene(t, code[0], map[string]string{"leaf idle": "leaf dies", "leaf callback": "leaf ?not-a-caller"}).check(t)
		})
	}
}

func TestLinkRegisterOfPowerPC(t *testing.T) {
	const source = `
	.abiversion 2
	.skip 16, 1
func leaf
	.cfi_startproc
	nop
	stdu 1,-48(1)
	.cfi_def_cfa_offset 48
framed:
	blr
	.cfi_endproc
func middle
	.cfi_startproc
	stdu 1,-48(1)
	.cfi_def_cfa_offset 48
	.cfi_offset lr,16
saved:
	bl leaf
in_middle:
	nop
later:
	blr
	.cfi_endproc
func bare
	bl leaf
in_bare:
	nop
bare_later:
	blr
func outer
	bl middle
in_outer:
	blr
`
	for _, arch := range []string{"powerpc64le", "powerpc64"} {
		assemble(t, arch+"-linux-gnu", source).scene(t, strings.Replace(arch, "powerpc", "ppc", 1), map[string]string{
			"leaf in_middle in_outer":           "leaf middle outer",
			"framed in_middle in_bare in_outer": "leaf middle outer",
			"saved in_outer in_outer":           "middle outer",
			"later in_middle in_outer":          "middle outer",
			"later in_middle in_middle":         "middle middle",
			"bare_later in_bare in_outer":       "bare outer",
		}).check(t)
	}
}

func TestSimpleperfStoresCalls(t *testing.T) {
	p := assemble(t, "aarch64-linux-gnu", ".skip 16,1\nfunc leaf\nbl leaf\nfunc main\nbl leaf\nret")
	sc := p.scene(t, "aarch64", map[string]string{"leaf main": "leaf leaf"})
	sc.check(t)
	sc.info.Features = map[perfdata.Feature][]byte{perfdata.FeatureSimpleperfMetaInfo: []byte("simpleperf_version\x001\x00")}
	sc.want = []string{"leaf main"}
	sc.check(t)
}

func TestCodeMovedInItsFile(t *testing.T) {
	const source = "func first\n.skip 4096, 0x90\nfunc second\n.skip 4096, 0x90"
	for _, kind := range []string{"-no-pie", "-pie"} {
		p := assemble(t, "x86_64-linux-gnu", source, kind)
		for _, file := range []string{"binary", "debug file"} {
			t.Run(kind+" "+file, func(t *testing.T) {
				for _, moved := range []uint64{0, 0x1000} {
					sc := p.scene(t, "x86_64", map[string]string{"first": "first", "second": "second"})
					m := *p.text
					m.PgOff += moved
					sc.records[0] = &m
					sc.check(t)
				}
			})
			testenv.Run(t, p.dir, testenv.Tool(t, "objcopy"), "--only-keep-debug", "prog")
		}
		if kind == "-pie" {
			p.text.PgOff, p.text.Len = p.text.PgOff+0x1000, p.text.Len+0x1000
			p.scene(t, "x86_64", map[string]string{"first": "?changed-file"}).check(t)
		}
	}
}

func TestFiberStackIsWhole(t *testing.T) {
	dir := t.TempDir()
	compileC(t, dir, `#include <ucontext.h>
		static ucontext_t home, away;
		static char stack[1 << 16];
		void fiber(void) { for (volatile long i = 0; i < 100000000; i++); }
		int main(void) {
			getcontext(&away);
			away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
			away.uc_link = &home;
			makecontext(&away, fiber, 0);
			swapcontext(&home, &away);
		}`)
	r, err := symbolize.Open(t.Context(), testenv.Record(t, dir, "--all-user", "-F", "500", "--call-graph", "dwarf,1024", "./prog"), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	seen := 0
	for s, err := range r.All() {
		if err != nil {
			t.Fatal(err)
		}
		if s.Stack.Frames[0].Name() != "fiber" {
			continue
		}
		seen++
		if s.Stack.Truncated || len(s.Stack.Frames) != 2 {
			t.Fatalf("got %q, truncated: %v; want fiber and its trampoline", stackText(s.Stack), s.Stack.Truncated)
		}
	}
	if seen == 0 {
		t.Error("no sample fell in the fiber")
	}
}
