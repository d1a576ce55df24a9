package dwarf

import (
	"cmp"
	"slices"

	"github.com/perfsym/perfsym/internal/elf/srcline"
)

// A scope is a function with code, or a call inlined into one.
type scope struct {
	pos    uint32 // of its entry in the unit
	parent int32  // the scope that it was inlined into, or -1
	call   position
}

// A scopeTable finds the scopes of one unit by address.
type scopeTable struct {
	unit  *unit // for a skeleton, the split unit
	list  []scope
	funcs []*function // parallel to list; filled on demand
	index index       // the innermost scope
	outer index       // the scope that was not inlined
	err   error

	awaits *link // a file that may have the split unit, and was undecided
}

// scopeCost is what a scope is charged to the budget: its size in memory, with
// one range.
const scopeCost = 28 + rangeCost

// discarded stands for the scope of a function that the linker dropped. What
// was inlined into it may have addresses that look valid.
const discarded = -2

// maxNesting is the limit on the depth of entries, and so of inlined calls.
const maxNesting = srcline.MaxDepth

func (u *unit) scopeTable() *scopeTable {
	if t := u.scopes; t != nil && (t.awaits == nil || !t.awaits.settled) {
		return u.scopes
	}
	t := &scopeTable{unit: u}
	u.scopes = t
	r, err := u.readRoot()
	t.err = err
	if err != nil {
		return t
	}
	if r.get(attrDWOName).present() {
		// Without its split unit, a skeleton may still describe inlined calls.
		split, err := u.splitUnit(&r)
		t.unit, t.err = cmp.Or(split, u), err
	}
	t.err = cmp.Or(t.read(isC(r.get(attrLanguage).n)), t.err)
	return t
}

// holdsNoCode reports whether no function can be among the descendants of an
// entry. In C++, gcc defines lambdas and local methods inside their class.
func holdsNoCode(tag uint16, inC bool) bool {
	switch tag {
	case tagArrayType, tagEnumerationType, tagSubroutineType, tagCallSite, tagGNUCallSite:
		return true
	case tagStructureType, tagUnionType:
		return inC
	}
	return false
}

// read fills t in one pass over the entries of its unit.
func (t *scopeTable) read(inC bool) error {
	u, d := t.unit, t.unit.file.d
	list, ranges := d.scopes[:0], d.ranges[:0]
	var e entry
	stack := make([]int32, 0, 64) // the value of current at each enclosing entry
	current := int32(-1)
	c := u.at(uint64(u.headerSize))
	for c.More() {
		pos := c.Pos
		a := u.abbrevs.next(&c)
		if a == nil {
			if n := len(stack); n > 0 {
				current, stack = stack[n-1], stack[:n-1]
			}
			continue
		}
		inner := current
		switch {
		case a.has&(1<<attrLowPC|1<<attrRanges) != 0 &&
			(a.tag == tagSubprogram || a.tag == tagInlinedSubroutine && current != discarded):
			u.readEntry(&c, a, &e)
			d.spend(&c, scopeCost)
			s := scope{pos: uint32(pos), parent: -1}
			before := len(ranges)
			ranges = u.appendRanges(ranges, &c, &e, int32(len(list)))
			if a.tag == tagInlinedSubroutine {
				s.parent = current
				s.call = position{noFile, clamp32(e.get(attrCallLine).n), clamp32(e.get(attrCallColumn).n)}
				if file := e.get(attrCallFile); file.present() {
					s.call.file = clamp32(file.n)
				}
			} else if ranges = d.dropStrays(ranges, before); len(ranges) == before {
				inner = discarded
				break
			}
			inner, list = int32(len(list)), append(list, s)
		case a.children && a.has&(1<<attrSibling) != 0 && holdsNoCode(a.tag, inC):
			u.readEntry(&c, a, &e)
			if next := e.get(attrSibling); next.form != formRefAddr && next.n > uint64(c.Pos) {
				c.MoveTo(next.n)
				continue
			}
		default:
			u.skipEntry(&c, a)
		}
		if a.children {
			stack, current = append(stack, current), inner
			if len(stack) > maxNesting {
				c.Fail("entries nest deeper than the limit of %d", maxNesting)
			}
		}
	}
	d.scopes, d.ranges = list, ranges

	t.list, t.funcs = slices.Clone(list), make([]*function, len(list))
	t.index = d.newIndex(ranges, highestWins) // a child follows its parent
	t.outer = d.newIndex(slices.DeleteFunc(ranges, func(r interval) bool { return list[r.value].parent >= 0 }), highestWins)
	d.held.Add(int64(192 + 28*len(list)))
	return c.Err
}

// function returns what scope i is an instance of.
func (t *scopeTable) function(i int32) *function {
	if t.funcs[i] == nil {
		t.funcs[i] = t.unit.readFunction(uint64(t.list[i].pos), 0)
	}
	return t.funcs[i]
}
