package dwarf

import (
	"cmp"
	"slices"
)

// A linker that folds identical functions into one leaves the descriptions of all
// of them at the same addresses. This file tells them apart.

// linkTwins chains the sequences that cover the same code, from the one that the
// index holds. The ranges are those of all sequences, sorted by their starts.
func (t *lineTable) linkTwins(ranges []interval) {
	for len(ranges) > 1 {
		n := 1
		for n < len(ranges) && ranges[n].lo == ranges[0].lo && ranges[n].hi == ranges[0].hi {
			n++
		}
		twins := ranges[:n]
		slices.SortFunc(twins, func(a, b interval) int { return int(a.value - b.value) })
		for i, next := range twins[1:] {
			t.sequences[twins[i].value].twin = next.value
		}
		ranges = ranges[n:]
	}
}

// maxTwins bounds the sequences that are compared for one address.
const maxTwins = 1 << 10

// sequenceOf returns that of s and its twins which belongs to the function that
// the unit's entries give for addr: the one that opens next after its declaration
// or, if that is not stated, last before its first inlined call.
func (t *lineTable) sequenceOf(s *sequence, addr uint64) *sequence {
	scopes := t.unit.scopeTable()
	i, _, _ := scopes.outer.find(addr)
	if i < 0 {
		return s
	}
	fn := scopes.function(i)
	distance := func(s *sequence) uint64 {
		from, to := position{file: fn.file, line: fn.line}, s.opening
		if rest := scopes.list[i+1:]; fn.line == 0 && len(rest) > 0 && rest[0].parent == i {
			from, to = s.opening, rest[0].call
		}
		d := uint64(to.line - from.line) // an earlier line is far away
		if to.file != from.file {
			d += 1 << 31
		}
		return d
	}
	best := s
	for n := 0; s.twin != 0 && n < maxTwins; n++ {
		s = &t.sequences[s.twin]
		if distance(s) < distance(best) {
			best = s
		}
	}
	return best
}

// Defines reports whether the unit at addr has a function of its own with the given
// name, which is then no mere alias of another.
func (d *Data) Defines(addr uint64, name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	u := d.startAt(addr)
	return u != nil && u.scopeTable().unit.defines(name)
}

// maxSearched is the size of .debug_info up to which MayDefine reads all of it.
const maxSearched = 16 << 20

// MayDefine is like Defines for all units. It reports true if they are too many
// to search, or in other files.
func (d *Data) MayDefine(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.main == nil {
		d.start().Wait()
	}
	if size, _ := d.main.info.size(); size > maxSearched {
		return true
	}
	for d.main.walk() {
	}
	return slices.ContainsFunc(d.main.units, func(u *unit) bool { return u.defines(name) || u.id != 0 })
}

func (u *unit) defines(name string) bool {
	if u.defined == nil {
		u.defined = make(map[string]bool)
		u.readDefined()
	}
	return u.defined[name]
}

// readDefined fills u.defined. An assembler describes each alias as a function, so
// its units say nothing.
func (u *unit) readDefined() {
	const langAssembler = 0x8001
	r, err := u.readRoot()
	if err != nil || r.get(attrLanguage).n == langAssembler {
		return
	}
	var e entry
	for c := u.at(uint64(u.headerSize)); c.More(); {
		switch a := u.abbrevs.next(&c); {
		case a == nil:
		case a.tag != tagSubprogram || a.has&(1<<attrDeclaration) != 0:
			u.skipEntry(&c, a)
		default:
			u.readEntry(&c, a, &e)
			name, _ := u.string(cmp.Or(e.get(attrLinkageName), e.get(attrName)), c.Data)
			if origin := e.get(attrOrigin); name == nil && origin.present() {
				name = []byte(u.origin(origin, 1).name.linkage) // under LTO it is in another unit
			}
			u.file.d.spend(&c, len(name))
			u.file.d.held.Add(int64(32 + len(name)))
			u.defined[string(name)] = true
		}
	}
}
