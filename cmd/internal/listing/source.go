package listing

import (
	"strings"

	"github.com/perfsym/perfsym/cmd/internal/console"
)

// sources gives the lines of a function's source files, and splits each once.
type sources struct {
	texts map[string][]byte
	files map[string][]string
}

const maxSourceLine = 120

// line returns a line of a file without its indentation, or "" if it cannot.
// Lines count from 1.
func (s *sources) line(file string, n int) string {
	lines, ok := s.files[file]
	if !ok {
		lines = strings.Split(strings.TrimPrefix(string(s.texts[file]), "\ufeff"), "\n")
		s.files[file] = lines
	}
	if n < 1 || n > len(lines) {
		return ""
	}
	return console.Shorten(strings.ReplaceAll(strings.TrimSpace(lines[n-1]), "\t", " "), maxSourceLine)
}
