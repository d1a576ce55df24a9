package addr2line

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A printer reads and writes the text of one file's queries.
type printer struct {
	Options
	digits int    // of an address
	mask   uint64 // of its bits
	names  map[string]string
}

func newPrinter(o Options, narrow bool) *printer {
	p := &printer{Options: o, digits: 16, mask: math.MaxUint64, names: make(map[string]string)}
	if narrow {
		p.digits, p.mask = 8, math.MaxUint32
	}
	return p
}

// parse returns the hexadecimal number at the start of a line. As for GNU
// addr2line, other text is address 0: every line must get an answer, and
// callers send such lines to find the end of the last one.
func (p *printer) parse(line []byte) uint64 {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if len(line) > 2 && line[0] == '0' && line[1]|0x20 == 'x' {
		line = line[2:]
	}
	n := len(line) - len(bytes.TrimLeft(line, "0123456789abcdefABCDEF"))
	addr, _ := strconv.ParseUint(string(line[:n]), 16, 64) // the largest, if it overflows
	return addr & p.mask
}

// append appends the answer to the query addr, which has led to f.
func (p *printer) append(b []byte, addr uint64, f *symbolize.Frame) []byte {
	separator := func(pretty string) string {
		if p.Pretty {
			return pretty
		}
		return "\n"
	}
	if p.Addresses {
		b = append(b, "0x"...)
		start := len(b)
		b = append(b, "0000000000000000"[:p.digits]...)
		for i := len(b) - 1; i >= start; i, addr = i-1, addr>>4 {
			b[i] = "0123456789abcdef"[addr&0xf]
		}
		b = append(b, separator(": ")...)
	}
	lines := f.Lines
	switch {
	case f.Symbol == nil:
		if p.Functions {
			b = append(append(b, "??"...), separator(" ")...)
		}
		return append(b, "??:0\n"...)
	case len(lines) == 0:
		lines = []objfile.Line{{Mangled: f.Symbol.Mangled}}
	case !p.Inlines:
		lines = lines[:1]
	}
	for i, line := range lines {
		if i > 0 && p.Pretty {
			b = append(b, " (inlined by) "...)
		}
		if p.Functions {
			b = append(escape.Append(b, p.function(line.Mangled)), separator(" at ")...)
		}
		file := line.File
		if p.Basenames {
			file = file[strings.LastIndexByte(file, '/')+1:]
		}
		b = append(escape.Append(b, cmp.Or(file, "??")), ':')
		if line.Line > 0 {
			b = append(strconv.AppendInt(b, int64(line.Line), 10), '\n')
		} else {
			b = append(b, "?\n"...)
		}
	}
	return b
}

// maxNames bounds printer.names.
const maxNames = 1 << 16

func (p *printer) function(mangled string) string {
	if p.Demangle == None || !strings.HasPrefix(mangled, "_Z") && !strings.HasPrefix(mangled, "_R") {
		return cmp.Or(mangled, "??")
	}
	name, ok := p.names[mangled]
	if !ok {
		if len(p.names) == maxNames {
			clear(p.names)
		}
		name = p.Demangle.demangle(mangled)
		p.names[mangled] = name
	}
	return name
}
