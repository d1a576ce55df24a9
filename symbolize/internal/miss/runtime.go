package miss

import (
	"path"
	"slices"
	"strings"
)

// A Runtime is a kind of program that generates code.
type Runtime struct {
	// Recipe says how to make it describe that code.
	Recipe string
	// KeepsCode says that it never puts one function in the place of another.
	KeepsCode bool

	files []string // its program or library, up to any version or extension
}

// Node is Node.js.
var Node = &Runtime{Recipe: "node --perf-prof --interpreted-frames-native-stack", files: []string{"node", "nodejs", "libnode"}}

var runtimes = [...]*Runtime{
	Node,
	{Recipe: "python -X perf_jit", KeepsCode: true, files: []string{"python", "libpython"}},
	{Recipe: "DOTNET_PerfMapEnabled=1", files: []string{"dotnet", "libcoreclr"}},
	{Recipe: "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit", files: []string{"java", "libjvm"}},
	{Recipe: "ENABLE_JITPROFILING=1", files: []string{"julia", "libjulia"}},
	{Recipe: "erl +JPperf true", files: []string{"beam"}},
	{Recipe: "php -d opcache.jit_debug=32", files: []string{"php", "php-fpm", "php-cgi", "libphp", "opcache"}},
}

// RuntimeOf returns the runtime that a program or library belongs to, or nil.
func RuntimeOf(file string) *Runtime {
	name := path.Base(file)
	if i := strings.IndexAny(name, ". 0123456789"); i >= 0 {
		name = name[:i]
	}
	for _, r := range runtimes {
		if slices.Contains(r.files, name) {
			return r
		}
	}
	return nil
}
