package kallsyms

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/perfsym/perfsym/internal/grow"
)

// ErrHidden is the error for a list in which no function has an address, which
// is what the kernel shows to those who may not know its layout.
var ErrHidden = errors.New("all addresses are hidden")

// Limits, each far above what a kernel has.
const (
	maxLine    = math.MaxUint16 // the kernel's names have at most 512 bytes
	maxText    = 256 << 20
	maxModules = math.MaxUint16
	// A file that starts with this many lines of something else is not read on.
	maxPreamble = 1000
)

// A list that is not small gets room for a usual one at once, which spares copying.
const smallList, usualList, usualName = 1 << 10, 120_000, 24

// trampoline is listed once per CPU, at addresses that are only views of
// another symbol's code.
const trampoline = "__entry_SYSCALL_64_trampoline"

// Parse reads lines of the form "ADDRESS TYPE NAME [MODULE]". It counts other
// lines in [Table.Skipped], and fails if there are only such lines.
func Parse(r io.Reader) (*Table, error) {
	p := parser{Table: &Table{modules: []module{{}}}, index: map[string]uint16{}}
	limited := &io.LimitedReader{R: r, N: maxText + 1}
	lines := bufio.NewScanner(limited)
	lines.Buffer(make([]byte, maxLine), maxLine)
	var unended bool // the latest line has no line break
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := scanLines(data, atEOF)
		if advance > 0 {
			unended = advance == len(line)
		}
		return advance, line, err
	})
	n := 1
	for ; lines.Scan(); n++ {
		line := lines.Bytes()
		if n == 1 {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
			if bytes.HasPrefix(line, []byte("\xff\xfe")) || bytes.HasPrefix(line, []byte("\xfe\xff")) {
				return nil, errors.New("the text is UTF-16; save it as UTF-8")
			}
		}
		line = bytes.TrimSpace(line)
		if len(line) == 0 {
			unended = false
			continue
		}
		if p.add(line) {
			continue
		}
		p.afterGap, unended = true, false
		p.Skipped++
		if p.Skipped == 1 {
			p.FirstSkipped = n
		}
		if p.Skipped > maxPreamble && p.symbols == 0 {
			break
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		p.Skipped++
		if p.Skipped == 1 {
			p.FirstSkipped = n
		}
	case errors.Is(err, io.ErrUnexpectedEOF) && p.visible:
		p.cutAt(fmt.Errorf("its compressed data end at line %d", n))
	case err != nil:
		return nil, fmt.Errorf("line %d: %w", n, err)
	}
	if unended && p.Cut == nil && p.lastIsPartial() {
		p.cutAt(fmt.Errorf("it ends in the middle of line %d", n-1))
	}
	switch {
	case limited.N == 0:
		return nil, fmt.Errorf("line %d: the list is longer than %d MiB", n, maxText>>20)
	case p.symbols == 0 && p.Skipped == 0:
		return nil, errors.New("the file is empty")
	case p.symbols == 0:
		return nil, fmt.Errorf("not a list of kernel symbols: line %d is not ADDRESS TYPE NAME", p.FirstSkipped)
	case !p.visible:
		return nil, ErrHidden
	}
	p.sort()
	return p.Table, nil
}

// scanLines is like [bufio.ScanLines], but a lone CR ends a line too.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	if advance == 0 && len(data) > 0 {
		line = data[:len(data)-1] // an LF may yet follow the last byte
	}
	if cr := bytes.IndexByte(line, '\r'); cr >= 0 {
		return cr + 1, data[:cr], nil
	}
	if advance == 0 {
		return 0, nil, err
	}
	return advance, line, err
}

type parser struct {
	*Table
	index    map[string]uint16 // of Table.modules
	symbols  int               // well-formed lines, kept or not
	visible  bool              // some function has an address
	afterGap bool              // a line was skipped since the last entry
}

// add takes one line, and reports whether it is a symbol.
func (p *parser) add(line []byte) bool {
	number, line := field(line)
	typ, line := field(line)
	name, line := field(line)
	addr, ok := parseAddr(number)
	if !ok || len(typ) != 1 || len(name) == 0 {
		return false
	}
	var mod uint16
	if len(line) > 0 {
		if mod, ok = p.module(line); !ok {
			return false
		}
	}
	p.symbols++
	letter := typ[0] | 0x20
	// Absolute symbols are not places, and Arm's $x and $d mark the kind of
	// bytes inside a function.
	if addr == 0 || letter == 'a' || letter == 'u' || name[0] == '$' || string(name) == trampoline {
		return true
	}
	if n := len(p.entries); p.afterGap && n > 0 {
		p.entries[n-1].kind = unknown // the line may have been the symbol that ends it
	}
	p.afterGap = false
	kind := unknown
	switch letter {
	case 'b', 'd', 'g', 'r', 's', 'v':
		kind = data
	case 't', 'w':
		kind, p.visible = code, true
		if m := &p.modules[mod]; m.text == 0 || addr < m.text {
			m.text = addr
		}
	}
	if len(p.entries) == smallList {
		p.entries, p.names = slices.Grow(p.entries, usualList), slices.Grow(p.names, usualList*usualName)
	}
	p.entries = append(grow.Double(p.entries, 1), entry{addr, uint32(len(p.names)), uint16(len(name)), mod, kind})
	p.names = append(grow.Double(p.names, len(name)), name...)
	return true
}

// module returns the index of the module that "[NAME]" names.
func (p *parser) module(text []byte) (uint16, bool) {
	// Some kernels add a build ID inside the brackets.
	end := bytes.IndexAny(text, "] ")
	if text[0] != '[' || end < 2 {
		return 0, false
	}
	name := text[1:end]
	i, ok := p.index[string(name)]
	if !ok {
		if len(p.modules) > maxModules {
			return 0, false
		}
		i = uint16(len(p.modules))
		p.modules = append(p.modules, module{name: string(name)})
		p.index[p.modules[i].name] = i
	}
	return i, true
}

// field cuts the first word off line, which must not start with a space.
func field(line []byte) (word, rest []byte) {
	end := 0
	for end < len(line) && line[end] > ' ' {
		end++
	}
	next := end
	for next < len(line) && (line[next] == ' ' || line[next] == '\t') {
		next++
	}
	return line[:end], line[next:]
}

func parseAddr(s []byte) (addr uint64, ok bool) {
	if string(s) == "(null)" { // how some kernels print a hidden address
		return 0, true
	}
	if len(s) > 2 && s[0] == '0' && s[1]|0x20 == 'x' {
		s = s[2:]
	}
	for _, c := range s {
		switch {
		case c-'0' < 10:
			addr = addr<<4 | uint64(c-'0')
		case c|0x20-'a' < 6:
			addr = addr<<4 | uint64(c|0x20-'a'+10)
		default:
			return 0, false
		}
	}
	return addr, 0 < len(s) && len(s) <= 16
}
