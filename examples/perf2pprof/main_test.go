package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
)

func TestPerf2pprof(t *testing.T) {
	out := filepath.Join(t.TempDir(), "cpu.pb.gz")
	testenv.Run(t, ".", testenv.Tool(t, "go"), "run", ".", fixture.Program(t), out)
	data, err := os.ReadFile(out)
	if err != nil {
		t.Fatal(err)
	}
	p, err := profile.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	got := make(map[string]int64)
	for _, s := range p.Sample {
		got[s.Location[0].Line[0].Function.Name] += s.Value[0]
	}
	if diff := cmp.Diff(map[string]int64{"lex": 3, "parse": 1, "emit": 1}, got); diff != "" {
		t.Errorf("samples by function (-want +got):\n%s", diff)
	}
}

func TestInputIsNotReplaced(t *testing.T) {
	in := fixture.Program(t)
	if err := convert(in, in); err == nil || !strings.Contains(err.Error(), "is the input") {
		t.Errorf("got %v, want a refusal", err)
	}
}
