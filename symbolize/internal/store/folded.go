package store

import (
	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// WithLines returns a name that has a symbol of b, together with its lines. Where
// identical functions were folded into one, the symbol becomes that of the lines.
func (b *Binary) WithLines(name Name, lines []objfile.Line) Name {
	name.Lines = lines
	if len(lines) > 0 {
		name.Symbol = (*objfile.Symbol)(b.Described((*object.Symbol)(name.Symbol), lines[len(lines)-1].Mangled))
	}
	return name
}
