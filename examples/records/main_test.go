package main

import (
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
)

func TestRecords(t *testing.T) {
	got := testenv.Run(t, ".", testenv.Tool(t, "go"), "run", ".", fixture.Program(t))
	for _, want := range []string{
		"thread 10 is named \"cc\"\nprocess 10 maps \"//anon\" at 0x1000\n",
		"thread 10 starts thread 20\nthread 20 is named \"ld\"\n",
		"       5 SAMPLE\n       2 MMAP2\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the output lacks %q:\n%s", want, got)
		}
	}
}
