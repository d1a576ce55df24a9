package miss

import "sync"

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
	seen := make(map[cause]bool)
	return func(kind Kind, path string, err error) {
		mu.Lock()
		defer mu.Unlock()
		c := cause{path, err.Error()}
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
