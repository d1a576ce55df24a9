package dwarf

import "cmp"

// A function is what an entry and those it refers to say about a function.
type function struct {
	name      *name
	file      uint32 // of the declaration, in the line table of the entry's unit
	line      uint32
	isLinkage bool // name is a DW_AT_linkage_name
	err       error
}

// A name is interned, as many units inline the same functions.
type name struct{ linkage, shown string }

var noName = new(name)

func (d *Data) intern(b []byte) *name {
	n := d.names[string(b)]
	if n == nil {
		n = &name{linkage: string(b)}
		n.shown = d.display(n.linkage)
		d.names[n.linkage] = n
		d.held.Add(int64(80 + len(n.linkage) + len(n.shown)))
	}
	return n
}

// maxHops bounds a chain of references. Real ones have up to three: from an
// instance to the abstract function, to its early debug information under LTO,
// to its declaration.
const maxHops = 8

// readFunction reads the entry at pos in u, reached through hops references.
func (u *unit) readFunction(pos uint64, hops int) *function {
	var e entry
	c := u.at(pos)
	if a := u.abbrevs.next(&c); a != nil {
		u.readEntry(&c, a, &e)
	}
	if c.Err != nil {
		return &function{name: noName, err: c.Err}
	}

	linkage, plain, line := e.get(attrLinkageName), e.get(attrName), e.get(attrDeclLine)
	fn := function{name: noName}
	if ref := cmp.Or(e.get(attrOrigin), e.get(attrSpecification)); ref.present() && (!linkage.present() || !line.present()) {
		origin := u.origin(ref, hops+1)
		if !linkage.present() && !plain.present() && !line.present() {
			return origin // as for every inlined call
		}
		fn = *origin
	}
	if file := e.get(attrDeclFile); file.present() {
		fn.file = clamp32(file.n)
	}
	if line.present() {
		fn.line = clamp32(line.n)
	}
	if linkage.present() || plain.present() && !fn.isLinkage {
		b, err := u.string(cmp.Or(linkage, plain), c.Data)
		fn.name, fn.isLinkage, fn.err = u.file.d.intern(b), linkage.present(), cmp.Or(err, fn.err)
	}
	u.file.d.held.Add(32)
	return new(fn)
}

// origin returns the function that a reference in u leads to.
func (u *unit) origin(ref value, hops int) *function {
	f, off, err := u.reference(ref)
	if hops > maxHops {
		err = u.errorf("a chain of references is longer than the limit of %d", maxHops)
	}
	if f == nil || err != nil {
		return &function{name: noName, err: err}
	}
	if fn := f.origins[off]; fn != nil {
		return fn
	}
	target, err := f.unitAt(off)
	if err == nil {
		err = target.prepare()
	}
	if err != nil {
		return &function{name: noName, err: err}
	}
	fn := target.readFunction(off-target.off, hops)
	if f.origins == nil {
		f.origins = make(map[uint64]*function)
	}
	f.origins[off] = fn
	f.d.held.Add(32)
	return fn
}
