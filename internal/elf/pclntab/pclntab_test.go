package pclntab_test

import (
	"os"
	"reflect"
	"regexp"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/perfsym/perfsym/internal/elf/elffile"
	"github.com/perfsym/perfsym/internal/elf/pclntab"
	"github.com/perfsym/perfsym/internal/testenv"
)

func open(t *testing.T, path string) (*elffile.File, *pclntab.Table) {
	t.Helper()
	r, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	e, err := elffile.New(r)
	if err != nil {
		t.Fatal(err)
	}
	table, err := pclntab.New(e, new(atomic.Int64))
	if err != nil {
		t.Fatal(err)
	}
	return e, table
}

// The Go runtime is the judge, on the table of the test's own program.
func TestAgreesWithRuntime(t *testing.T) {
	testenv.LinuxAMD64(t)
	e, table := open(t, "/proc/self/exe")
	text := e.Section(".text")
	if !text.Contains(uint64(reflect.ValueOf(open).Pointer())) {
		testenv.Missing(t, "the test is a position-independent program")
	}
	var inlined, tops int
	for addr := text.Addr; text.Contains(addr); addr += 61 {
		want := runtime.FuncForPC(uintptr(addr))
		lines, err := table.AppendLines(nil, addr)
		if err != nil || table.HasLines(addr) != (len(lines) > 0) {
			t.Fatalf("%#x: got %v, %v, but HasLines = %t", addr, lines, err, table.HasLines(addr))
		}
		if want.Name() == "" || len(lines) == 0 {
			continue // C code, padding, or the first function, which the runtime leaves unnamed
		}
		file, line := want.FileLine(uintptr(addr))
		// The runtime shortens the type arguments in a name.
		name := typeArguments.ReplaceAllString(lines[0].Func, "[...]")
		if name != want.Name() || lines[0].File != file || lines[0].Line != line {
			t.Fatalf("%#x: got %+v, want %s %s:%d", addr, lines[0], want.Name(), file, line)
		}
		fn, ok := table.Func(addr)
		if !ok || fn.Addr != uint64(want.Entry()) || fn.Name != lines[len(lines)-1].Func {
			t.Fatalf("%#x: Func = %+v, %t; want the entry %#x", addr, fn, ok, want.Entry())
		}
		// No function has pushed anything at its entry.
		frame, ok := table.Frame(fn.Addr)
		if !ok || frame.Size != 0 || frame.Func != fn.Name {
			t.Fatalf("%#x: Frame = %+v, %t", fn.Addr, frame, ok)
		}
		inlined += min(len(lines)-1, 1)
		if frame.Top && fn.Name == "runtime.rt0_go" {
			tops++
		}
	}
	if inlined < 1000 || tops == 0 {
		t.Errorf("%d addresses in inlined calls, and %d in a top frame of runtime.rt0_go", inlined, tops)
	}
	for _, addr := range []uint64{0, text.Addr - 1, 1 << 40} {
		if fn, ok := table.Func(addr); ok {
			t.Errorf("Func(%#x) = %+v, outside the code", addr, fn)
		}
	}
}

var typeArguments = regexp.MustCompile(`\[.*\]`)

func TestProgramWithoutGo(t *testing.T) {
	if _, table := open(t, "../../../symbolize/objfile/testdata/sum.so"); table != nil {
		t.Error("a C library has a Go table")
	}
}
