// Package causes decides which warnings to show when there are very many.
package causes

import (
	"fmt"
	"hash/maphash"
	"strings"
)

// Listed is how many warnings of one cause are shown. The others are counted.
const Listed = 20

const (
	// maxCauses bounds the causes that are told apart. Further ones count as one.
	maxCauses = 256
	// maxSeen bounds the warnings that are remembered. Past it, one that is
	// repeated may count twice.
	maxSeen = 1 << 16
)

// A Counter counts warnings, of type W, by cause and in bounded memory. The zero
// Counter is ready. It serves one goroutine.
type Counter[W any] struct {
	seen   map[uint64]bool
	causes map[uint64]*tally[W]
	over   []*tally[W] // those with warnings that were not shown, in order
}

type tally[W any] struct {
	shown, hidden int
	example       W // the first hidden one
}

var seed = maphash.MakeSeed()

// Add counts the warning w, which has the given text, and reports whether to
// show it. It is not to be shown if it is a repeat, or if its cause has had its share.
func (c *Counter[W]) Add(w W, text string) bool {
	if c.seen == nil {
		c.seen, c.causes = make(map[uint64]bool), make(map[uint64]*tally[W])
	}
	sum := maphash.String(seed, text)
	if c.seen[sum] {
		return false
	}
	if len(c.seen) == maxSeen {
		clear(c.seen)
	}
	c.seen[sum] = true

	key := cause(text)
	if c.causes[key] == nil && len(c.causes) >= maxCauses {
		key = 0
	}
	t := c.causes[key]
	if t == nil {
		t = new(tally[W])
		c.causes[key] = t
	}
	if t.shown < Listed {
		t.shown++
		return true
	}
	t.hidden++
	if t.hidden == 1 {
		t.example, c.over = w, append(c.over, t)
	}
	return false
}

// Flush calls f for each cause with how many of its warnings were not shown
// since the last Flush, and with the first of those.
func (c *Counter[W]) Flush(f func(example W, n int)) {
	for _, t := range c.over {
		f(t.example, t.hidden)
		t.hidden = 0
	}
	c.over = nil
}

// More returns what to add to an example that stands for n warnings.
func More(n int) string {
	if n == 1 {
		return ""
	}
	return fmt.Sprintf(" (and %d more like this)", n-1)
}

// cause sums up the words of a warning, less its names, paths and numbers. What
// stands before the first colon is taken for the name of a file.
func cause(text string) uint64 {
	if _, rest, ok := strings.Cut(text, ": "); ok {
		text = rest
	}
	var h maphash.Hash
	h.SetSeed(seed)
	for word := range strings.FieldsSeq(text) {
		if !strings.ContainsAny(strings.TrimRight(word, "."), `0123456789/\."[`) {
			h.WriteString(word)
		}
	}
	return h.Sum64()
}
