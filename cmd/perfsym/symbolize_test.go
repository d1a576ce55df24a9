package main

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
)

func TestSymbolizeAProfileMadeWithoutTheBinary(t *testing.T) {
	file, offset := fixture.ELF(t, "\xab\xcd\xef\x01", "work")
	root := filepath.Dir(tempFile(t, "app", file))
	recording := tempFile(t, "perf.data", fixture.Recording(t, fixture.Info(false),
		fixture.Mmap(1, 10, 0x50000, 0x10000, "/app"), fixture.Sample(2, 10, 0x50004+offset)))
	raw, named := filepath.Join(root, "raw.pb.gz"), filepath.Join(root, "named.pb.gz")
	succeed(t, "pprof", recording, "--symfs", t.TempDir(), "-o", raw)
	before := testenv.ReadFile(t, raw)

	if o := succeed(t, "symbolize", raw, "--symfs", t.TempDir(), "-o", named); !strings.Contains(o.stderr, "named 0 of 1 location") {
		t.Errorf("without the binary:\n%s", o.stderr)
	}
	succeed(t, "symbolize", raw, "--symfs", root, "-o", named)
	p, err := profile.ParseData(testenv.ReadFile(t, named))
	if err != nil || len(p.Function) != 1 || p.Sample[0].Location[0].Line[0].Function.Name != "work" {
		t.Errorf("error %v, profile:\n%s", err, p)
	}

	for want, args := range map[string][]string{"is also an input": {raw, "-o", raw}, "use perfsym pprof": {recording, "-o", named}} {
		if o := execute(t.Context(), nil, append([]string{"symbolize"}, args...)...); o.status != 1 || !strings.Contains(o.stderr, want) {
			t.Errorf("status %d, and no %q in:\n%s", o.status, want, o.stderr)
		}
	}
	if !bytes.Equal(before, testenv.ReadFile(t, raw)) {
		t.Error("the input has changed")
	}
}

func TestSymbolizeExplainsALocationWithoutAFile(t *testing.T) {
	var raw bytes.Buffer
	testenv.Check(t, (&profile.Profile{Location: []*profile.Location{{ID: 1, Address: 0x1000}}}).Write(&raw))
	name := filepath.Join(t.TempDir(), "raw.pb.gz")
	testenv.WriteFile(t, name, raw.Bytes())
	if o := succeed(t, "symbolize", name); !strings.Contains(o.stderr, " 1  no recorded map holds the address") {
		t.Errorf("got:\n%s", o.stderr)
	}
}
