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

	// AtExit says that Recipe gives a file only as the process ends.
	AtExit bool

	files []string // its program or library, up to any version or extension
	asks  []string // parts of the arguments that make it describe its code
}

// Node is Node.js.
var Node = &Runtime{Recipe: "node --perf-prof --interpreted-frames-native-stack", files: []string{"node", "nodejs", "libnode"}, asks: []string{"--perf-prof", "--perf-basic-prof"}}

var runtimes = [...]*Runtime{
	Node,
	{Recipe: "python -X perf_jit", KeepsCode: true, files: []string{"python", "libpython"}, asks: []string{"perf_jit"}},
	{Recipe: "DOTNET_PerfMapEnabled=1", files: []string{"dotnet", "libcoreclr"}, asks: []string{"PerfMapEnabled=1"}},
	{Recipe: "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit", AtExit: true, files: []string{"java", "libjvm"}, asks: []string{"+DumpPerfMapAtExit", "libperf-jvmti"}},
	{Recipe: "ENABLE_JITPROFILING=1", files: []string{"julia", "libjulia"}, asks: []string{"JITPROFILING=1"}},
	{Recipe: "erl +JPperf true", files: []string{"beam"}, asks: []string{"+JPperf"}},
	{Recipe: "php -d opcache.jit_debug=32", files: []string{"php", "php-fpm", "php-cgi", "libphp", "opcache"}, asks: []string{"jit_debug=32"}},
}

// WasAsked reports whether a recorder's command line has r describe its code.
func (r *Runtime) WasAsked(cmdline []string) bool {
	line := strings.Join(cmdline, " ")
	return slices.ContainsFunc(r.asks, func(part string) bool { return strings.Contains(line, part) })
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
