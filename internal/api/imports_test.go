package api

import (
	"slices"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

const module = "github.com/perfsym/perfsym/"

var belowSymbolize = []string{"perfdata", "perfdata/armspe", "perfdata/tracepoint", "jitdump", "buildid", "maps", "symbolize/objfile"}

// allowed gives, for each public package, the public packages that it may
// depend on, even by way of an internal one.
var allowed = map[string][]string{
	"buildid":             nil,
	"buildid/debuginfod":  {"buildid"},
	"perfdata":            {"buildid", "perfdata/tracepoint"},
	"perfdata/tracepoint": nil,
	"perfdata/armspe":     nil,
	"perfdata/capture":    {"perfdata", "perfdata/tracepoint", "buildid"},
	"jitdump":             nil,
	"elfgen":              {"buildid"},
	"maps":                {"buildid"},
	"symbolize/objfile":   {"buildid"},
	"symbolize":           belowSymbolize,
	"symbolize/export":    append([]string{"symbolize"}, belowSymbolize...),
	"symbolize/annotate":  append([]string{"symbolize"}, belowSymbolize...),
	"symbolize/otlp":      append([]string{"symbolize"}, belowSymbolize...),
	"symbolize/unwind":    append([]string{"symbolize"}, belowSymbolize...),
	"symbolize/inject":    append([]string{"symbolize", "elfgen"}, belowSymbolize...),
}

// owners gives, for heavy dependencies, the public packages that may link each.
var owners = map[string][]string{
	"net/http":                   {"buildid/debuginfod", "symbolize/otlp"},
	"os/exec":                    {"perfdata/capture"}, // it starts the command that the caller gives it
	"github.com/google/pprof":    {"symbolize/export"},
	"golang.org/x/arch":          {"symbolize/annotate"},
	"github.com/spf13":           nil,
	"go.opentelemetry.io":        {"symbolize/otlp"},
	"google.golang.org/protobuf": {"symbolize/otlp"},
}

// below gives, for each part of package symbolize, the parts that it may import
// itself. What those may import, it may too.
var below = map[string][]string{
	"live":     {"kernel", "replay"},
	"kernel":   {"locate"},
	"locate":   {"store", "evidence", "embedded"},
	"evidence": {"running", "miss"},
	"running":  {"kallsyms"},
	"store":    {"filepool", "miss", "unwind"},
	"waits":    {"callers"},
	"callers":  {"replay", "stream", "unwind"},
	"replay":   {"jit", "stream"},
	"jit":      {"perfmap", "evidence"},
	"stream":   {"miss"},
	"bridge":   nil,
	"miss":     nil,
	"embedded": nil,
	"filepool": nil,
	"kallsyms": nil,
	"perfmap":  nil,
	"unwind":   nil,
}

// aboveSymbolize lists the shared internal packages that may depend on package
// symbolize. All others lie below it.
var aboveSymbolize = []string{"internal/relay", "internal/fixture/samples", "internal/bench"}

// formats lists the packages of export that each write one format. No other
// package below export may depend on one.
var formats = []string{"script", "json", "folded", "pprof", "timeline"}

func isPublic(pkg string) bool {
	top, _, _ := strings.Cut(pkg, "/")
	return top != "cmd" && top != "examples" && !slices.Contains(strings.Split(pkg, "/"), "internal")
}

func isBelow(part, other string) bool {
	return slices.ContainsFunc(below[part], func(next string) bool { return next == other || isBelow(next, other) })
}

// dependencies returns all that each package of the module links, directly or
// not. The module's own packages are named without its path.
func dependencies(t *testing.T) map[string][]string {
	t.Setenv("CGO_ENABLED", "0")
	list := testenv.Run(t, "../..", testenv.Tool(t, "go"), "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	all := make(map[string][]string)
	for line := range strings.Lines(list) {
		names := strings.Fields(line)
		all[strings.TrimPrefix(names[0], module)] = names[1:]
	}
	return all
}

func TestPublicImports(t *testing.T) {
	all := dependencies(t)
	for pkg := range allowed {
		if all[pkg] == nil {
			t.Errorf("there is a rule for %s, but no such package", pkg)
		}
	}
	for pkg, deps := range all {
		if !isPublic(pkg) {
			continue
		}
		if _, ok := allowed[pkg]; !ok {
			t.Errorf("the public package %s has no rule", pkg)
		}
		for _, dep := range deps {
			if own, ok := strings.CutPrefix(dep, module); ok && isPublic(own) && !slices.Contains(allowed[pkg], own) {
				t.Errorf("%s depends on %s", pkg, own)
			}
			for prefix, owners := range owners {
				if strings.HasPrefix(dep, prefix) && !slices.Contains(owners, pkg) {
					t.Errorf("%s links %s", pkg, dep)
				}
			}
		}
	}
}

func TestInternalImports(t *testing.T) {
	const parts = "symbolize/internal/"
	for pkg, deps := range dependencies(t) {
		part, isPart := strings.CutPrefix(pkg, parts)
		if _, ok := below[part]; isPart && !ok {
			t.Errorf("%s has no rule", pkg)
		}
		isLow := isPart || strings.HasPrefix(pkg, "internal/") && !slices.Contains(aboveSymbolize, pkg)
		for _, dep := range deps {
			own, ok := strings.CutPrefix(dep, module)
			other, onPart := strings.CutPrefix(own, parts)
			switch {
			case !ok:
			case isLow && own == "symbolize",
				isPart && onPart && !isBelow(part, other),
				strings.HasPrefix(pkg, "internal/elf/") && isPublic(own) && own != "buildid":
				t.Errorf("%s depends on %s", pkg, own)
			}
		}
	}
}

func TestFormatsStandApart(t *testing.T) {
	const parts = "symbolize/export/internal/"
	all := dependencies(t)
	for _, format := range formats {
		if all[parts+format] == nil {
			t.Errorf("there is a rule for the format %s, but no such package", format)
		}
		for pkg, deps := range all {
			if strings.HasPrefix(pkg, parts) && slices.Contains(deps, module+parts+format) {
				t.Errorf("%s depends on the format %s", pkg, format)
			}
		}
	}
}
