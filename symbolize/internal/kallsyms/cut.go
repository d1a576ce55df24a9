package kallsyms

import (
	"errors"
	"slices"
)

// A list has no mark at its end, so this file tells a cut one by what it lacks.

// lastIsPartial reports whether the last line, which has no line break, shows signs
// of a cut. An editor may also have saved a whole list that way.
func (p *parser) lastIsPartial() bool {
	n := len(p.entries)
	if n == 0 || p.entries[n-1].module != 0 {
		return false // it has its closing bracket
	}
	return n > 1 && p.entries[n-2].module != 0 || p.opens("_text", "_etext") || p.opens("_stext", "_etext") || p.opens("_sinittext", "_einittext")
}

// opens reports whether t has the label that starts a section, and not its end.
func (t *Table) opens(start, end string) bool {
	_, started := t.Addr(start)
	_, ended := t.Addr(end)
	return started && !ended
}

// cutAt notes that the list stops after the entries so far. The last of them may
// have half a name. A module's symbols are in no order, so the last module's may
// each have lost the one that ends it.
func (p *parser) cutAt(why error) {
	p.Cut = why
	n := len(p.entries)
	if n == 0 {
		return
	}
	p.entries[n-1].kind = unknown
	module := max(p.entries[n-1].module, p.entries[max(n-2, 0)].module)
	for i := range p.entries {
		if module != 0 && p.entries[i].module == module {
			p.entries[i].kind = unknown
		}
	}
}

// Until returns t as it applies to a kernel whose code reaches up to end. If t stops
// before that, and without _etext, it was cut between two lines.
func (t *Table) Until(end uint64) *Table {
	if t.Cut != nil || len(t.modules) > 1 || !t.opens("_text", "_etext") && !t.opens("_stext", "_etext") {
		return t
	}
	if _, ok := t.Find(end - 1); ok || end <= t.entries[len(t.entries)-1].addr {
		return t
	}
	cut := *t
	cut.entries = slices.Clone(t.entries)
	cut.entries[len(cut.entries)-1].kind, cut.Cut = unknown, errors.New("it has the start of the kernel's code, but not its end, _etext")
	return &cut
}
