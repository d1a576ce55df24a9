package demo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/symbolize"
)

func TestAgreesWithPerf(t *testing.T) {
	text, err := os.ReadFile("testdata/perf-counts.txt")
	if err != nil {
		t.Fatal(err)
	}
	want, got := make(map[string]int), make(map[string]int)
	for line := range strings.Lines(string(text)) {
		var name string
		var n int
		if _, err := fmt.Sscan(line, &name, &n); err != nil {
			t.Fatal(err)
		}
		want[name] = n
	}
	kinds := make(map[string]bool)
	err = Read(t.Context(), func(src symbolize.Source) error {
		for {
			s, err := src.Next()
			if err != nil {
				return err
			}
			got[s.Leaf.Name()]++
			kinds[s.Leaf.Map.DSO.Kind.String()] = true
		}
	})
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("samples by symbol (-perf +ours):\n%s", diff)
	}
	if diff := cmp.Diff(map[string]bool{"file": true, "kernel": true, "jit": true}, kinds); diff != "" {
		t.Errorf("kinds of code (-want +got):\n%s", diff)
	}
}
