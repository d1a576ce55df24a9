package running_test

import (
	"bytes"
	"debug/elf"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/symbolize/internal/running"
)

func TestAgreesWithUname(t *testing.T) {
	var u unix.Utsname
	if err := unix.Uname(&u); err != nil {
		t.Fatal(err)
	}
	got, want := [2]string{running.Hostname(), running.Release()}, [2]string{unix.ByteSliceToString(u.Nodename[:]), unix.ByteSliceToString(u.Release[:])}
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestVDSOIsWhole(t *testing.T) {
	if running.VDSO() == nil {
		t.Skip("this process has no vDSO that it may read")
	}
	f, err := elf.NewFile(bytes.NewReader(running.VDSO()))
	if err != nil {
		t.Fatal(err)
	}
	syms, err := f.DynamicSymbols()
	if !slices.ContainsFunc(syms, func(s elf.Symbol) bool { return bytes.HasSuffix([]byte(s.Name), []byte("clock_gettime")) }) {
		t.Errorf("no clock_gettime among %d symbols (%v)", len(syms), err)
	}
}
