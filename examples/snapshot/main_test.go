package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
)

func TestRun(t *testing.T) {
	file, offset := fixture.ELF(t, "\xab\xcd\xef\x01", "work")
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "app"), file, 0o666); err != nil {
		t.Fatal(err)
	}
	pc := 0x50004 + offset
	in := fmt.Sprintf(`{"Arch":"x86_64", "Maps":"50000-60000 r-xp 0 0:0 7 /app", "Regs":{"PC":%d}}`, pc)
	var out strings.Builder
	err := run(t.Context(), &out, strings.NewReader(in), root)
	if want := fmt.Sprintf("%#x \"work\"\nthe stack is cut: dump too small\n", pc); err != nil || out.String() != want {
		t.Errorf("got %q and error %v, want %q", &out, err, want)
	}
}
