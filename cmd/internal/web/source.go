package web

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

// hideSpecialFiles removes the names of source files that could lead pprof to
// a FIFO or a device, on which its source view would hang. pprof may try any
// tail of a name, in the source path's directories and in those above them.
func hideSpecialFiles(p *profile.Profile, sourcePath string) {
	var dirs []string
	for _, dir := range filepath.SplitList(cmp.Or(sourcePath, ".")) {
		dir, _ = filepath.Abs(dir) // fails only without a working directory
		for ; !slices.Contains(dirs, dir); dir = filepath.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	special := make(map[string]bool)
	for _, f := range p.Function {
		hide, ok := special[f.Filename]
		if !ok {
			hide = reachesSpecialFile(f.Filename, dirs)
			special[f.Filename] = hide
		}
		if hide {
			f.Filename = ""
		}
	}
}

func reachesSpecialFile(name string, dirs []string) bool {
	for ; name != ""; _, name, _ = strings.Cut(name, "/") {
		for _, dir := range dirs {
			if fi, err := os.Stat(filepath.Join(dir, name)); err == nil && !fi.Mode().IsRegular() && !fi.IsDir() {
				return true
			}
		}
	}
	return false
}
