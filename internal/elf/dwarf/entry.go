package dwarf

import (
	"fmt"

	"github.com/perfsym/perfsym/internal/elf/elffile"
)

// An entry holds the undecoded attributes of a debugging information entry.
// It is reused, so only those in has are valid.
type entry struct {
	has    uint32
	values [numAttrs]value
}

// A value is a number whose meaning depends on its form. For DW_FORM_string it
// is the position in the cursor's bytes. The zero value stands for "absent".
type value struct {
	n    uint64
	form uint16
}

func (e *entry) get(a attr) value {
	if e.has&(1<<a) == 0 {
		return value{}
	}
	return e.values[a]
}

func (v value) present() bool { return v.form != 0 }

// readEntry reads the fields of an entry of u whose layout is a.
func (u *unit) readEntry(c *cursor, a *abbrev, e *entry) {
	e.has = a.has
	for _, f := range u.abbrevs.fields[a.first:][:a.count] {
		switch {
		case f.size > 0:
			e.values[f.attr] = value{c.Uint(uint8(f.size)), f.form}
		case f.size == 0:
			e.values[f.attr] = value{uint64(f.implicit), f.form}
		default:
			e.values[f.attr] = u.readValue(c, f.form)
		}
	}
}

// skipEntry is a fast form of readEntry for entries of no interest, which are
// nearly all.
func (u *unit) skipEntry(c *cursor, a *abbrev) {
	if a.size != variable {
		c.Skip(uint64(a.size))
		return
	}
	var n uint64
	for _, f := range u.abbrevs.fields[a.first:][:a.count] {
		if f.size != variable {
			n += uint64(f.size)
			continue
		}
		c.Skip(n)
		n = 0
		u.readValue(c, f.form)
	}
	c.Skip(n)
}

func (f format) readValue(c *cursor, form uint16) value {
	if form == formIndirect {
		form = clamp16(c.ULEB())
	}
	v := value{form: form}
	switch form {
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		v.n = c.ULEB()
	case formSdata:
		v.n = uint64(c.SLEB())
	case formString:
		v.n = uint64(c.Pos)
		c.CString()
	case formExprloc, formBlock:
		c.Skip(c.ULEB())
	case formBlock1:
		c.Skip(c.Uint(1))
	case formBlock2:
		c.Skip(c.Uint(2))
	case formBlock4:
		c.Skip(c.Uint(4))
	case formData16:
		c.Skip(16)
	default:
		if size := f.size(form); size != variable {
			v.n = c.Uint(uint8(size))
		} else {
			c.Fail("unknown form %#x", form)
		}
	}
	return v
}

// string decodes a string attribute that was read from the bytes in.
func (u *unit) string(v value, in []byte) ([]byte, error) {
	f := u.file
	switch v.form {
	case 0:
		return nil, nil
	case formString:
		return elffile.CString(in, v.n), nil
	case formStrp:
		return f.str.cstring(v.n)
	case formLineStrp:
		return f.lineStr.cstring(v.n)
	case formGNUStrpAlt, formStrpSup:
		alt, err := f.d.altFile()
		if err != nil {
			return nil, err
		}
		return alt.str.cstring(v.n)
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4, formGNUStrIndex:
		c := f.strOffsets.piece(u.strOffsetsBase+v.n*uint64(u.offsetSize), 8)
		off := c.Uint(u.offsetSize)
		if c.Err != nil {
			return nil, c.Err
		}
		return f.str.cstring(off)
	}
	return nil, u.errorf("form %#x is no string", v.form)
}

// address decodes an address attribute. It reports false for other forms.
func (u *unit) address(c *cursor, v value) (uint64, bool) {
	switch v.form {
	case formAddr:
		return v.n, true
	case formAddrx, formAddrx1, formAddrx2, formAddrx3, formAddrx4, formGNUAddrIndex:
		return u.indexedAddress(c, v.n), true
	}
	return 0, false
}

// indexedAddress reads .debug_addr on behalf of c, which gets any error.
func (u *unit) indexedAddress(c *cursor, i uint64) uint64 {
	table := u.file.d.main.addr.from(u.addrBase + i*uint64(u.addrSize))
	addr := table.Uint(u.addrSize)
	c.Adopt(table.Err)
	return addr
}

// reference decodes a reference into a file and an offset in its .debug_info.
// The file is nil for a reference to a type unit, which is not followed.
func (u *unit) reference(v value) (*file, uint64, error) {
	switch v.form {
	case formRef1, formRef2, formRef4, formRef8, formRefUdata:
		return u.file, u.off + v.n, nil
	case formRefAddr:
		return u.file, v.n, nil
	case formGNURefAlt, formRefSup4, formRefSup8:
		alt, err := u.file.d.altFile()
		return alt, v.n, err
	case formRefSig8:
		return nil, 0, nil
	}
	return nil, 0, u.errorf("form %#x is no reference", v.form)
}

func (u *unit) errorf(format string, args ...any) error {
	return elffile.Errorf(u.file.info.name, u.file.info.base+u.off, "unit: %w", fmt.Errorf(format, args...))
}
