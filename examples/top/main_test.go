package main

import (
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
)

func TestTop(t *testing.T) {
	got := testenv.Run(t, ".", testenv.Tool(t, "go"), "run", ".", fixture.Program(t))
	if want := "       3 \"lex\"\n       1 \"emit\"\n       1 \"parse\"\n"; got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}
