package miss

import (
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/perfsym/perfsym/internal/causes"
)

// A Kind is a symbolize.WarningKind, whose constants say what each means.
type Kind int

// The kinds of warning. Their numbers are part of the API.
const (
	WarnDamage Kind = iota + 1
	WarnLost
	WarnOrder
	WarnFile
	WarnJIT
	WarnStack
	WarnTrace
	WarnWait
)

// A Warn function is told of trouble that costs part of the result. The path is
// that of the file concerned, if there is one.
type Warn func(kind Kind, path string, err error)

// Ignore is the Warn that does nothing.
func Ignore(Kind, string, error) {}

// maxRemembered bounds the warnings that [Once] tells apart. Past it, a warning
// may be repeated.
const maxRemembered = 1 << 12

// Once returns a Warn that passes on each distinct warning once. Many goroutines
// may call it; it calls warn for one of them at a time.
func Once(warn Warn) Warn {
	type cause struct{ path, text string }
	var mu sync.Mutex
	seed, seen := maphash.MakeSeed(), make(map[uint64]bool)
	return func(kind Kind, path string, err error) {
		mu.Lock()
		defer mu.Unlock()
		c := maphash.Comparable(seed, cause{path, err.Error()})
		if seen[c] {
			return
		}
		if len(seen) == maxRemembered {
			clear(seen)
		}
		seen[c] = true
		warn(kind, path, err)
	}
}

// Counted is like [Once], but passes on only the first few warnings of a cause.
// The function count passes on one more for each cause that had others, with
// their number.
func Counted(warn Warn) (_ Warn, count func()) {
	type warning struct {
		kind Kind
		path string
		err  error
	}
	var mu sync.Mutex
	var counter causes.Counter[warning]
	count = func() {
		mu.Lock()
		defer mu.Unlock()
		counter.Flush(func(w warning, n int) { warn(w.kind, w.path, fmt.Errorf("%w%s", w.err, causes.More(n))) })
	}
	return func(kind Kind, path string, err error) {
		mu.Lock()
		defer mu.Unlock()
		if counter.Add(warning{kind, path, err}, path+": "+err.Error()) {
			warn(kind, path, err)
		}
	}, count
}
