package unwind

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"

	"github.com/perfsym/perfsym/internal/testenv"
)

// TestEveryInstruction unwinds real register and stack snapshots, taken at each
// instruction of a run that passes through PLT stubs, the dynamic linker, libc
// and a signal handler. The right answer comes from watching calls and returns.
func TestEveryInstruction(t *testing.T) {
	testenv.LinuxAMD64(t)
	const (
		noEHFrame = " -g -fno-asynchronous-unwind-tables -fno-unwind-tables"
		armGCC    = "aarch64-linux-gnu-gcc"
		armClang  = "clang-19 --target=aarch64-linux-gnu"
	)
	for _, tt := range []struct {
		name    string
		arch    *Arch
		command string
	}{
		{"amd64/gcc", AMD64, "gcc"},
		{"amd64/static", AMD64, "gcc -static"},
		{"amd64/debug_frame", AMD64, "gcc -Wl,-z,now" + noEHFrame},
		{"amd64/realigned", AMD64, "gcc -mstackrealign -mforce-drap -mincoming-stack-boundary=3"},
		{"amd64/mold", AMD64, "gcc -fuse-ld=mold"},
		{"amd64/clang-lld", AMD64, "clang-19 -fuse-ld=lld"},
		{"amd64/clang-lld-ibt", AMD64, "clang-19 -fuse-ld=lld -fcf-protection -Wl,-z,force-ibt"},
		{"arm64/gcc", ARM64, armGCC},
		{"arm64/static-pac", ARM64, armGCC + " -static -mbranch-protection=pac-ret+leaf"},
		{"arm64/debug_frame", ARM64, armGCC + " -Wl,-z,now" + noEHFrame},
		{"arm64/clang-lld-pac", ARM64, armClang + " -fuse-ld=lld -mbranch-protection=pac-ret+b-key"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			tr := startTrace(t, tt.arch, tt.command+" -fomit-frame-pointer")
			tr.checkAll()
			if tr.signals != 1 {
				t.Errorf("the trace met %d signals", tr.signals)
			}
		})
	}
}

func TestEveryInstructionOfStrippedGo(t *testing.T) {
	testenv.LinuxAMD64(t)
	for goarch, arch := range map[string]*Arch{"amd64": AMD64, "arm64": ARM64} {
		t.Run(goarch, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			prog, full := filepath.Join(dir, "prog"), filepath.Join(dir, "full")
			for out, flags := range map[string]string{prog: "-s -w", full: "-w"} {
				testenv.Run(t, "", "env", "GOARCH="+goarch, testenv.Tool(t, "go"), "build", "-ldflags", flags, "-o", out, "testdata/steps.go")
			}
			tr := &trace{guest: startGuest(t, arch, dir), symbols: symbols(t, full), outer: []string{"main.main", "runtime.main", "runtime.goexit.abi0"}}
			tr.space = regions{{end: tr.symbols["runtime.etext"].Value, table: loadTable(t, arch, prog)}, tr.trampolines(tr.symbols["runtime.etext"].Value, 1<<48)}
			tr.runTo(tr.symbols["main.run"].Value, "c")
			tr.checkAll()

			// A nil pointer leads to the signal stack, back by a faked call,
			// and then to the system stack.
			const sigsegv, callers = "0b", " =main.fault main.main runtime.main runtime.goexit"
			tr.ask("c")
			for _, stop := range []struct {
				at, resume, want string
				end              End
			}{
				{"runtime.sigtrampgo", "C" + sigsegv, "=runtime.sigtrampgo runtime.sigtramp =sigreturn =main.fault", OtherStack},
				{"runtime.sigpanic", "c", "=runtime.sigpanic" + callers, Complete},
				{"runtime.gopanic", "c", "=runtime.gopanic runtime.sigpanic" + callers, Complete},
				{"runtime.fatalpanic.func1", "c", "=runtime.fatalpanic.func1 runtime.systemstack", OtherStack},
			} {
				tr.runTo(tr.symbols[stop.at].Value, stop.resume)
				regs := tr.regs()
				frames, end := New(arch).Unwind(nil, tr.space, &regs, tr.memory(regs.val[arch.sp], 8192))
				// An arm64 leaf has its caller in a register.
				if got := tr.names(frames); got != stop.want && got != stop.want+" main.main" || end != stop.end {
					t.Errorf("got %s (%v), want %s (%v)", got, end, stop.want, stop.end)
				}
			}
		})
	}
}

func (tr *trace) checkAll() {
	u := New(tr.arch)
	tr.run(func(regs *Regs, stack []byte, want []Frame) {
		got, end := u.Unwind(nil, tr.space, regs, stack)
		if end != Complete || !slices.Equal(got, want) {
			tr.t.Fatalf("got %v (%v)\nwant %v", got, end, want)
		}
		// Half of the stack gives a part of the truth, and says so.
		got, end = u.Unwind(nil, tr.space, regs, stack[:(tr.base-regs.val[tr.arch.sp])/2])
		if end != ShortDump || len(got) >= len(want) || !slices.Equal(got, want[:len(got)]) {
			tr.t.Fatalf("half a dump: got %v (%v)\nwant the start of %v", got, end, want)
		}
	})
}

// Without tables a frame pointer can skip the caller of a function that has no
// frame, but all that it gives must be true, up through libc's own tables.
func TestFramePointers(t *testing.T) {
	testenv.LinuxAMD64(t)
	for arch, cc := range map[*Arch]string{AMD64: "gcc", ARM64: "aarch64-linux-gnu-gcc -mbranch-protection=pac-ret"} {
		t.Run(strings.Fields(cc)[0], func(t *testing.T) {
			t.Parallel()
			tr := startTrace(t, arch, cc+" -Wl,-z,now -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables")
			u := New(arch)
			var exact, total int
			tr.run(func(regs *Regs, stack []byte, want []Frame) {
				got, end := u.Unwind(nil, tr.space, regs, stack)
				rest := want
				for _, f := range got {
					i := slices.Index(rest, f)
					if i < 0 {
						t.Fatalf("invented %v: got %v (%v)\nwant %v", f, got, end, want)
					}
					rest = rest[i+1:]
				}
				if end == Complete && len(rest) > 0 {
					t.Fatalf("got %v, called complete\nwant %v", got, want)
				}
				if total++; len(got) == len(want) {
					exact++
				}
			})
			if exact < total/2 {
				t.Errorf("%d of %d stacks are whole", exact, total)
			}
		})
	}
}

func TestLeafCaller(t *testing.T) {
	testenv.LinuxAMD64(t)
	tr := startTrace(t, ARM64, "aarch64-linux-gnu-gcc -Wl,-z,now -fno-omit-frame-pointer -mbranch-protection=pac-ret+leaf")
	leaf := tr.symbols["leaf"]
	u := New(ARM64)
	inLeaf := 0
	tr.run(func(regs *Regs, _ []byte, want []Frame) {
		pc := want[0].PC
		got, ok := u.LeafCaller(tr.space, pc, regs)
		if ok && got != want[1].PC {
			t.Errorf("caller of %#x is %#x, want %#x", pc, got, want[1].PC)
		}
		if pc-leaf.Value < leaf.Size {
			if inLeaf++; !ok {
				t.Errorf("no caller for %#x", pc)
			}
		}
	})
	if inLeaf == 0 {
		t.Error("leaf never ran")
	}
}

// A trace follows a guest through its function run.
type trace struct {
	*guest
	space   regions
	symbols map[string]elf.Symbol
	outer   []string // the callers of run; those in a library have no name
	base    uint64   // the stack pointer on entry to run
	signals int
}

func startTrace(t *testing.T, arch *Arch, command string) *trace {
	dir := t.TempDir()
	src, err := filepath.Abs("testdata/steps.c")
	if err != nil {
		t.Fatal(err)
	}
	args := append(strings.Fields(command), "-O2", "-no-pie", "-o", "prog", src)
	testenv.Run(t, dir, testenv.Tool(t, args[0]), args[1:]...)
	tr := &trace{guest: startGuest(t, arch, dir), symbols: symbols(t, filepath.Join(dir, "prog")), outer: []string{"main", "", "", "_start"}}
	tr.runTo(tr.symbols["run"].Value, "c")

	text, err := os.ReadFile(filepath.Join(dir, "maps"))
	if err != nil {
		t.Fatal(err)
	}
	bases := map[string]uint64{}
	for line := range strings.Lines(string(text)) {
		var r region
		fields := append(strings.Fields(line), "")
		if _, err := fmt.Sscanf(fields[0], "%x-%x", &r.start, &r.end); err != nil {
			t.Fatal(err)
		}
		path := fields[5]
		if _, ok := bases[path]; !ok {
			bases[path] = r.start
		}
		switch {
		case fields[1][2] != 'x' && !filepath.IsAbs(path): // qemu can leave out a file's x
			continue
		case !filepath.IsAbs(path):
			// qemu's signal trampoline starts its page, where the kernel's has code before it.
			r = tr.trampolines(r.start-4, r.end)
		case filepath.Base(path) == "prog":
			r.table = loadTable(t, arch, path)
		default:
			r.table, r.bias = loadTable(t, arch, path), bases[path]
		}
		tr.space = slices.Insert(tr.space, 0, r)
	}
	return tr
}

// trampolines returns a region of the guest's memory that no file describes.
func (tr *trace) trampolines(start, end uint64) region {
	return region{start: start, end: end, table: &Table{code: func(buf []byte, addr uint64) bool {
		return copy(buf, tr.memory(addr, len(buf))) == len(buf)
	}}}
}

// names gives the functions of a Go stack, with = before an exact address.
func (tr *trace) names(frames []Frame) string {
	var names []string
	for _, f := range frames {
		name, addr := "=", f.PC
		if f.Return {
			name, addr = "", addr-1
		}
		found := "sigreturn"
		for _, s := range tr.symbols {
			if addr-s.Value < s.Size && !strings.Contains(s.Name, "sigreturn") {
				found = strings.TrimSuffix(s.Name, ".abi0")
			}
		}
		names = append(names, name+found)
	}
	return strings.Join(names, " ")
}

// run calls check at each instruction with a snapshot and the true stack.
func (tr *trace) run(check func(regs *Regs, stack []byte, want []Frame)) {
	t, a := tr.t, tr.arch
	regs := tr.regs()
	tr.base = regs.val[a.sp]
	outer := tr.memory(tr.base, 4096)

	// What lies outside run is unwound once, and checked by name.
	callers, end := New(a).Unwind(nil, tr.space, &regs, outer)
	callers = slices.Replace(callers, 0, 1)
	if len(callers) > 0 && callers[0].PC != tr.returnAddress(&regs) {
		callers = slices.Insert(callers, 0, Frame{tr.returnAddress(&regs), true}) // skipped, for want of a table
	}
	if end != Complete || !slices.EqualFunc(callers, tr.outer, func(f Frame, name string) bool {
		return name == "" || f.PC-tr.symbols[name].Value <= tr.symbols[name].Size
	}) {
		t.Fatalf("the callers of run are %v (%v)", callers, end)
	}

	steps := 0
	for depth := len(callers); len(callers) >= depth; steps++ {
		pc, sp := regs.val[a.pc], regs.val[a.sp]
		stack := append(tr.memory(sp, int(tr.base-sp)), outer...)[max(int64(sp-tr.base), 0):]
		check(&regs, stack, append([]Frame{{PC: pc}}, callers...))

		next, op := tr.decode(pc)
		switch op {
		case "call":
			callers = slices.Insert(callers, 0, Frame{next, true})
		case "return":
			callers = callers[1:]
		}
		// qemu steps too far over a system call, so those take a breakpoint.
		const sigusr1 = "1e" // in GDB's numbering
		switch {
		case op != "syscall":
			tr.ask("s")
		case !callers[0].Return: // sigreturn
			tr.runTo(callers[0].PC, "c")
			callers = callers[1:]
		case tr.runTo(next, "c") == sigusr1:
			tr.runTo(tr.symbols["handler"].Value, "C"+sigusr1)
			regs = tr.regs()
			callers = slices.Insert(callers, 0, Frame{PC: tr.returnAddress(&regs)}, Frame{PC: next})
			tr.signals++
		}
		regs = tr.regs()
	}
	if steps < 500 {
		t.Fatalf("traced only %d instructions", steps)
	}
	t.Logf("%d snapshots", steps)
}

// returnAddress returns where a function will return, on entry to it.
func (tr *trace) returnAddress(regs *Regs) uint64 {
	if tr.arch == ARM64 {
		return regs.val[30]
	}
	return binary.LittleEndian.Uint64(tr.memory(regs.val[7], 8))
}

// decode returns the address after the instruction at pc, and what it does.
func (tr *trace) decode(pc uint64) (next uint64, op string) {
	code := tr.memory(pc, 15)
	if tr.arch == ARM64 {
		inst, _ := arm64asm.Decode(code) // what it does not know does not branch
		return pc + 4, map[arm64asm.Op]string{arm64asm.BL: "call", arm64asm.BLR: "call", arm64asm.RET: "return", arm64asm.SVC: "syscall"}[inst.Op]
	}
	inst, _ := x86asm.Decode(code, 64)
	return pc + uint64(inst.Len), map[x86asm.Op]string{x86asm.CALL: "call", x86asm.RET: "return", x86asm.SYSCALL: "syscall"}[inst.Op]
}

func symbols(t *testing.T, path string) map[string]elf.Symbol {
	f, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	syms, err := f.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]elf.Symbol{}
	for _, s := range syms {
		byName[s.Name] = s
	}
	return byName
}
