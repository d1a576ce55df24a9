package api

import (
	"slices"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

// A program that only reads recordings must not come to link more than it has.
func TestModulesOfTheCore(t *testing.T) {
	const compress, xz, demangle, sys = "github.com/klauspost/compress", "github.com/ulikunitz/xz", "github.com/ianlancetaylor/demangle", "golang.org/x/sys"
	for pkg, allowed := range map[string][]string{
		"jitdump":   {sys},
		"perfdata":  {compress, xz, sys},
		"symbolize": {compress, xz, demangle, sys},
	} {
		list := testenv.Run(t, "../..", testenv.Tool(t, "go"), "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", "./"+pkg)
		for _, linked := range slices.Compact(strings.Fields(list)) {
			if !slices.Contains(allowed, linked) {
				t.Errorf("%s links %s", pkg, linked)
			}
		}
	}
}
