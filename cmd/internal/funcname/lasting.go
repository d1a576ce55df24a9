package funcname

import (
	"path"
	"regexp"
	"strings"
)

var (
	// clone matches the numbered suffixes of a compiler's copy of a function.
	clone = regexp.MustCompile(`(?:\.(?:isra|part|constprop|lto_priv|cold|llvm|__uniq)\.\d+)+(\.cold)?$`)
	// position matches the line and column after a file.
	position = regexp.MustCompile(`(?::\d+)+$`)
)

// Lasting returns a function's name without what changes from build to build: a
// suffix such as ".isra.0", and the directory and line in a name of V8 or CPython.
// An anonymous function keeps its place, which is all that it is known by.
func Lasting(name string) string {
	if !tier.MatchString(name) && !strings.HasPrefix(name, "py::") {
		return clone.ReplaceAllString(name, "$1")
	}
	m := placed.FindStringSubmatch(name)
	if m == nil || tier.ReplaceAllString(m[1]+m[3], "") == "" {
		return name
	}
	return m[1] + m[3] + " (" + position.ReplaceAllString(path.Base(m[2]+m[4]), "") + ")"
}
