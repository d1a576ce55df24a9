package api

import (
	"slices"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

const module = "github.com/perfsym/perfsym/"

var belowSymbolize = []string{"perfdata", "perfdata/armspe", "jitdump", "buildid", "maps", "symbolize/objfile"}

// allowed gives, for each public package, the public packages that it may
// depend on, even by way of an internal one.
var allowed = map[string][]string{
	"buildid":            nil,
	"buildid/debuginfod": {"buildid"},
	"perfdata":           {"buildid"},
	"perfdata/armspe":    nil,
	"perfdata/capture":   {"perfdata", "buildid"},
	"jitdump":            nil,
	"elfgen":             {"buildid"},
	"maps":               {"buildid"},
	"symbolize/objfile":  {"buildid"},
	"symbolize":          belowSymbolize,
	"symbolize/export":   append([]string{"symbolize"}, belowSymbolize...),
	"symbolize/annotate": append([]string{"symbolize"}, belowSymbolize...),
	"symbolize/inject":   append([]string{"symbolize", "elfgen"}, belowSymbolize...),
}

// owners gives, for heavy dependencies, the one public package that may link each.
var owners = map[string]string{
	"net/http":                "buildid/debuginfod",
	"os/exec":                 "perfdata/capture", // it starts the command that the caller gives it
	"github.com/google/pprof": "symbolize/export",
	"golang.org/x/arch":       "symbolize/annotate",
	"github.com/spf13":        "",
}

func isPublic(pkg string) bool {
	top, _, _ := strings.Cut(pkg, "/")
	return !slices.Contains([]string{"api", "cmd", "examples", "internal"}, top) && !strings.Contains(pkg, "/internal/")
}

func TestImportRules(t *testing.T) {
	t.Setenv("CGO_ENABLED", "0")
	seen := 0
	for line := range strings.Lines(testenv.Run(t, "..", testenv.Tool(t, "go"), "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")) {
		deps := strings.Fields(line)
		pkg := strings.TrimPrefix(deps[0], module)
		if !isPublic(pkg) {
			continue
		}
		if _, ok := allowed[pkg]; !ok {
			t.Errorf("the public package %s has no rule", pkg)
		}
		seen++
		for _, dep := range deps[1:] {
			if own, ok := strings.CutPrefix(dep, module); ok && isPublic(own) && !slices.Contains(allowed[pkg], own) {
				t.Errorf("%s depends on %s", pkg, own)
			}
			for prefix, owner := range owners {
				if strings.HasPrefix(dep, prefix) && pkg != owner {
					t.Errorf("%s links %s", pkg, dep)
				}
			}
		}
	}
	if seen != len(allowed) {
		t.Errorf("found %d public packages, want %d", seen, len(allowed))
	}
}
