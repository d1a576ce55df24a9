package web

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/pprof/profile"
)

func TestSourceViewIsKeptFromFIFOs(t *testing.T) {
	dir := t.TempDir()
	fifo, plain := filepath.Join(dir, "fifo.c"), filepath.Join(dir, "plain.c")
	if err := syscall.Mkfifo(fifo, 0o666); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(plain, nil, 0o666); err != nil {
		t.Fatal(err)
	}
	for name, kept := range map[string]bool{
		fifo: false, "fifo.c": false, "/proc/self/cwd/fifo.c": false, plain: true, "plain.c": true, "missing.c": true,
	} {
		f := &profile.Function{Filename: name}
		hideSpecialFiles(&profile.Profile{Function: []*profile.Function{f}}, filepath.Join(dir, "below"))
		if (f.Filename == name) != kept {
			t.Errorf("%s became %q", name, f.Filename)
		}
	}
}
