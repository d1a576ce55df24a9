package jit

import (
	"regexp"
	"sync"
)

// tierMarks matches the ways in which a name tells its compilation tier. The
// parts of a match that are in groups stay.
var tierMarks = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(
		// A mark after the tag, as in V8's "JS:~f", "JS:*'f" and "JS:o+f".
		`^((?:JS|LazyCompile|Function|Script|Eval):)o?[~^+*]'?` +
			// The compiler after the function's index, as in V8's "f-3-liftoff".
			`|(-[0-9]+)-(?:liftoff|turbofan)$` +
			// The tier in brackets at the end, as in .NET's "F()[OptimizedTier1]".
			`|(\))\[(?:PreJIT|QuickJitted|MinOptJitted|Optimized|Instrumented|Tier)[A-Za-z0-9-]*\]$`)
})

// mergeTiers returns the name that all compilation tiers of a function share.
func mergeTiers(name string) string { return tierMarks().ReplaceAllString(name, "$1$2$3") }
