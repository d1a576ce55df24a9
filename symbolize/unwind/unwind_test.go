package unwind_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/unwind"
)

func addresses(s unwind.Stack) (list []uint64) {
	for _, f := range s.Frames {
		list = append(list, f.Addr)
	}
	return list
}

// A snapshot is what a program wrote down of itself.
type snapshot struct {
	program     string
	regs        unwind.Regs
	stack, maps []byte
	want        []uint64 // from its backtrace
}

func takeSnapshot(t *testing.T) snapshot {
	t.Helper()
	testenv.LinuxAMD64(t)
	dir := t.TempDir()
	program := filepath.Join(dir, "snapshot")
	testenv.Run(t, ".", testenv.Tool(t, "gcc"), "-O2", "-fomit-frame-pointer", "-o", program, "testdata/snapshot.c")
	var printed []uint64
	for word := range strings.FieldsSeq(testenv.Run(t, dir, program)) {
		printed = append(printed, testenv.Must(strconv.ParseUint(word, 10, 64)))
	}
	return snapshot{
		program: program, regs: unwind.Regs{PC: printed[0], SP: printed[1], FP: printed[2]}, want: append(printed[:1:1], printed[3:]...),
		stack: testenv.ReadFile(t, filepath.Join(dir, "stack")), maps: testenv.ReadFile(t, filepath.Join(dir, "maps")),
	}
}

// space returns a new copy of the address space of s.
func (s snapshot) space() *maps.Space {
	space := new(maps.Space)
	for _, m := range testenv.Must(maps.Parse(bytes.NewReader(s.maps))) {
		space.Mmap(m)
	}
	return space
}

func TestAgreesWithBacktrace(t *testing.T) {
	snap := takeSnapshot(t)
	space, regs, stack, want := snap.space(), snap.regs, snap.stack, snap.want
	sym := symbolize.NewSymbolizer(nil)
	defer sym.Close()
	u := testenv.Must(unwind.New(sym, ""))

	// A call that is cancelled must leave no trace in the next.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := u.Unwind(ended, space, regs, stack); !errors.Is(err, context.Canceled) {
		t.Errorf("with an ended context: %v", err)
	}
	s := testenv.Must(u.Unwind(t.Context(), space, regs, stack))
	if got := addresses(s); !slices.Equal(got, want) || s.Cut != "" {
		t.Fatalf("got %x, cut by %q; want %x", got, s.Cut, want)
	}
	if err := sym.Mapped(t.Context(), s.Frames); err != nil {
		t.Fatal(err)
	}
	if got := s.Frames[0].Name() + " " + s.Frames[1].Name() + " " + s.Frames[2].Name(); got != "inner middle main" {
		t.Errorf("the stack starts with %s", got)
	}
	if s = testenv.Must(u.Unwind(t.Context(), space, regs, stack[:64])); len(s.Frames) != 1 || s.Cut != "dump too small" {
		t.Errorf("a short copy gives %x, cut by %q", addresses(s), s.Cut)
	}
}

func TestFileIsNotAsFirstSeen(t *testing.T) {
	snap := takeSnapshot(t)
	sym := symbolize.NewSymbolizer(&symbolize.Options{Finder: buildid.Chain()})
	defer sym.Close()
	check := func(t *testing.T, u *unwind.Unwinder, space *maps.Space) {
		if s := testenv.Must(u.Unwind(t.Context(), space, snap.regs, snap.stack)); !slices.Equal(addresses(s), snap.want) {
			t.Errorf("got %x, cut by %q; want %x", addresses(s), s.Cut, snap.want)
		}
	}
	t.Run("its code was moved", func(t *testing.T) {
		space := snap.space()
		text := *space.Find(snap.regs.PC).Map
		text.Offset += 0x1000
		space.Mmap(&text)
		check(t, testenv.Must(unwind.New(sym, "")), space)
	})
	t.Run("it was rebuilt in place", func(t *testing.T) {
		u, built := testenv.Must(unwind.New(sym, "")), testenv.ReadFile(t, snap.program)
		earlier, _ := fixture.ELF(t, "", "earlier")
		testenv.Check(t, os.WriteFile(snap.program, earlier, 0o777))
		testenv.Must(u.Unwind(t.Context(), snap.space(), snap.regs, snap.stack))
		testenv.Check(t, os.WriteFile(snap.program, built, 0o777))
		check(t, u, snap.space())
	})
}

func TestFramePointersInJITCode(t *testing.T) {
	space := new(maps.Space)
	space.Mmap(&maps.Map{Start: 0x1000, Size: 0x1000, DSO: &maps.DSO{Path: "//anon", Kind: maps.Anon}})
	// Two frame records, the second of which returns to no code.
	stack := testenv.Must(binary.Append(nil, binary.LittleEndian, []uint64{0, 0, 0x8020, 0x1200, 0x8030, 0x5000}))
	sym := symbolize.NewSymbolizer(nil)
	defer sym.Close()
	for _, arch := range []string{"x86_64", "arm64"} {
		s := testenv.Must(testenv.Must(unwind.New(sym, arch)).Unwind(t.Context(), space, unwind.Regs{PC: 0x1100, SP: 0x8000, FP: 0x8010}, stack))
		if got := addresses(s); !slices.Equal(got, []uint64{0x1100, 0x1200}) || s.Frames[0].Caller || !s.Frames[1].Caller || s.Cut == "" {
			t.Errorf("%s: got %+v", arch, s)
		}
	}
	if _, err := unwind.New(sym, "mips"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("mips: %v", err)
	}
}
