package dwarf

import (
	"cmp"
	"math"
	"slices"
)

// A format is what the sizes of forms depend on.
type format struct {
	version              uint16
	addrSize, offsetSize uint8
}

// An abbrev is the layout of an entry.
type abbrev struct {
	code         uint64
	first, count uint32 // in abbrevTable.fields
	has          uint32 // bit set of attrs
	size         int16  // of all fields together, or variable
	tag          uint16
	children     bool
}

// A field is the layout of an attribute.
type field struct {
	implicit uint32 // for DW_FORM_implicit_const; we use only file and line numbers
	form     uint16
	attr     attr
	size     int8 // or variable
}

const (
	variable  = -1
	maxFields = 255 // of one entry; compilers write fewer than 30
)

type abbrevTable struct {
	list   []abbrev // by code
	fields []field
	err    error
}

type abbrevKey struct {
	off uint64
	format
}

// size returns the number of bytes in a form, or variable.
func (f format) size(form uint16) int8 {
	switch form {
	case formFlagPresent, formImplicitConst:
		return 0
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		return 1
	case formData2, formRef2, formStrx2, formAddrx2:
		return 2
	case formStrx3, formAddrx3:
		return 3
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		return 4
	case formData8, formRef8, formRefSig8, formRefSup8:
		return 8
	case formAddr:
		return int8(f.addrSize)
	case formRefAddr:
		if f.version == 2 {
			return int8(f.addrSize)
		}
		return int8(f.offsetSize)
	case formStrp, formSecOffset, formStrpSup, formLineStrp, formGNURefAlt, formGNUStrpAlt:
		return int8(f.offsetSize)
	}
	return variable
}

func clamp16(v uint64) uint16 { return uint16(min(v, math.MaxUint16)) }
func clamp32(v uint64) uint32 { return uint32(min(v, math.MaxInt32)) }

// abbrevTable returns the table at off. Units often share one.
func (f *file) abbrevTable(off uint64, form format) *abbrevTable {
	key := abbrevKey{off, form}
	if t := f.abbrevs[key]; t != nil {
		return t
	}
	list, fields := f.d.abbrevs[:0], f.d.fields[:0]
	c := f.abbrev.from(off)
	f.d.spend(&c, 0)
	for c.More() {
		a := abbrev{code: c.ULEB(), first: uint32(len(fields))}
		if a.code == 0 {
			break
		}
		a.tag, a.children = clamp16(c.ULEB()), c.Byte() != 0
		for {
			name, fl := c.ULEB(), field{form: clamp16(c.ULEB())}
			if name == 0 && fl.form == 0 {
				break
			}
			if fl.form == formImplicitConst {
				fl.implicit = clamp32(uint64(c.SLEB()))
			}
			if name < uint64(len(attrs)) {
				fl.attr = attrs[name]
			}
			fl.size = form.size(fl.form)
			if fl.size == variable || a.size == variable {
				a.size = variable
			} else {
				a.size += int16(fl.size)
			}
			a.has |= 1 << fl.attr
			fields, a.count = append(fields, fl), a.count+1
			if a.count > maxFields {
				c.Fail("an abbreviation is above the limit of %d attributes", maxFields)
			}
		}
		list = append(list, a)
	}
	f.d.spend(&c, c.Pos)
	f.d.abbrevs, f.d.fields = list, fields

	t := &abbrevTable{err: c.Err}
	if c.Err == nil {
		t.list, t.fields = slices.Clone(list), slices.Clone(fields)
		slices.SortFunc(t.list, func(a, b abbrev) int { return compareCode(a, b.code) })
	}
	if f.abbrevs == nil {
		f.abbrevs = make(map[abbrevKey]*abbrevTable)
	}
	f.abbrevs[key] = t
	f.d.held.Add(int64(128 + 32*len(t.list) + 8*len(t.fields)))
	return t
}

func compareCode(a abbrev, code uint64) int { return cmp.Compare(a.code, code) }

// next reads the code that starts an entry and returns its layout. It returns
// nil for the entry that ends a list of children, and with an error.
func (t *abbrevTable) next(c *cursor) *abbrev {
	code := c.ULEB()
	if i := code - 1; i < uint64(len(t.list)) && t.list[i].code == code {
		return &t.list[i]
	}
	if code == 0 {
		return nil
	}
	if i, ok := slices.BinarySearchFunc(t.list, code, compareCode); ok {
		return &t.list[i]
	}
	c.Fail("unknown abbreviation code %d", code)
	return nil
}
