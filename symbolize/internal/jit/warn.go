package jit

import (
	"fmt"

	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// A cause is a kind of trouble that any number of files can have. It completes
// the words "JIT files".
type cause string

const (
	notFound  cause = "were not found"
	damaged   cause = "are damaged"
	irregular cause = "have an odd header, clock or line table"
	disputed  cause = "list several functions at a sampled address"
	doubted   cause = "may not describe their process"
	refuted   cause = "are not their process's"
	rewritten cause = "were rewritten while they were read"
	lagging   cause = "lagged behind their runtime"
)

// maxListed is how many files get a warning of their own for one cause.
const maxListed = 10

type repeats struct {
	kind miss.Kind
	n    int
}

// warn gives a warning about a file, or only counts it.
func (t *Tracker) warn(c cause, path string, err error) {
	r := t.warnings[c]
	if r == nil {
		r = &repeats{kind: miss.WarnJIT}
		if c == damaged {
			r.kind = miss.WarnDamage
		}
		t.warnings[c] = r
	}
	r.n++
	if r.n <= maxListed {
		t.Warn(r.kind, path, err)
	}
}

// countWarnings tells how many warnings were only counted.
func (t *Tracker) countWarnings() {
	for _, c := range sortedKeys(t.warnings) {
		if r := t.warnings[c]; r.n > maxListed {
			t.Warn(r.kind, "", fmt.Errorf("%d more JIT files %s", r.n-maxListed, c))
		}
	}
}
