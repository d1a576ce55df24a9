package annotate

import (
	"bytes"
	"io/fs"

	"github.com/perfsym/perfsym/symbolize"
)

// sources reads source files, and keeps one copy of each.
type sources struct {
	root  fs.FS
	texts map[string][]byte
}

// of returns the files that the instructions of code name. Each function judges
// them for itself, since two programs may have been built from different texts.
func (s sources) of(code *symbolize.Code, insts []Inst) map[string][]byte {
	files, tried := make(map[string][]byte), make(map[string]bool)
	for _, in := range insts {
		for _, l := range in.Lines {
			if tried[l.File] {
				continue
			}
			tried[l.File] = true
			if text := code.Source(s.root, l.File); text != nil {
				if !bytes.Equal(text, s.texts[l.File]) {
					s.texts[l.File] = text
				}
				files[l.File] = s.texts[l.File]
			}
		}
	}
	return files
}
