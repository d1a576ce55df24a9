package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

func TestNodeDump(t *testing.T) {
	addr2line, readelf := testenv.Tool(t, "addr2line"), testenv.Tool(t, "readelf")
	dump := filepath.Join("..", "..", "jitdump", "testdata", "node20.dump")
	out := testenv.Run(t, ".", testenv.Tool(t, "go"), "run", ".", dump, t.TempDir())
	lines := strings.Split(strings.TrimSpace(out), "\n")
	if len(lines) != 2 {
		t.Fatalf("want two files, got:\n%s", out)
	}
	// The first function's line table is broken, and it has no call frames.
	for i, want := range []struct {
		name, position string
		frames         bool
	}{
		{"JS:^hashOrder /tmp/demo/orders.js:1:19", "??:?", false},
		{"JS:*runShop /tmp/demo/orders.js:37:17", "/tmp/demo/orders.js:37", true},
	} {
		file, _, _ := strings.Cut(lines[i], "\t")
		if got := testenv.Run(t, "", addr2line, "-f", "-j", ".text", "-e", file, "0x40"); got != fmt.Sprintf("%s\n%s\n", want.name, want.position) {
			t.Errorf("addr2line gives %q, want %s at %s", got, want.name, want.position)
		}
		if got := strings.Contains(testenv.Run(t, "", readelf, "--debug-dump=frames", file), " FDE "); got != want.frames {
			t.Errorf("%s: has call frames: %v", want.name, got)
		}
	}
}
