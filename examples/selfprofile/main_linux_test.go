package main

import (
	"regexp"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

func TestWorkIsTheHottestFunction(t *testing.T) {
	testenv.PerfEvents(t)
	got := testenv.Run(t, ".", testenv.Tool(t, "go"), "run", ".")
	if want := `^longest Collatz sequence: 524\n +\d+ main\.longestCollatz\n`; !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("got:\n%swant a match for %s", got, want)
	}
}
