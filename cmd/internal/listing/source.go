package listing

import (
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/rootfs"
)

// sources reads the text of source files, each once.
type sources struct {
	root  fs.FS
	files map[string][]string
}

const (
	maxSourceSize = 16 << 20
	maxSourceLine = 120
)

// line returns a line of a file without its indentation, or "" if it cannot.
// Lines count from 1.
func (s *sources) line(file string, n int) string {
	if s.root == nil || !path.IsAbs(file) {
		return ""
	}
	lines, ok := s.files[file]
	if !ok {
		if s.files == nil {
			s.files = make(map[string][]string)
		}
		if f, err := rootfs.Open(s.root, file); err == nil {
			text, _ := io.ReadAll(io.NewSectionReader(f, 0, maxSourceSize)) // a part will do
			f.Close()
			lines = strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n")
		}
		s.files[file] = lines
	}
	if n < 1 || n > len(lines) {
		return ""
	}
	return console.Shorten(strings.ReplaceAll(strings.TrimSpace(lines[n-1]), "\t", " "), maxSourceLine)
}
