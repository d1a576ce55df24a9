package elfgen

import (
	"bytes"
	"cmp"
	"slices"
)

// Pointer encodings: DW_EH_PE_absptr and so on.
const (
	peAbsolute = 0x00
	peUData4   = 0x03
	peUData8   = 0x04
	peSData4   = 0x0b
	peSData8   = 0x0c
	peFormat   = 0x0f // mask
	pePCRel    = 0x10
	peDataRel  = 0x30
	peIndirect = 0x80
)

// A cie says how the FDEs that refer to it encode their addresses.
type cie struct {
	pos      int // in its function's EHFrame
	width    int
	relative bool // in the input
	settable bool // it states its encoding, so the output can be relative
}

// An fde is a row of the search table in .eh_frame_hdr. Both are file offsets.
type fde struct{ code, entry uint64 }

// buildFrames joins the functions' EHFrames and indexes them. For one function,
// the result takes no more room than runtimes reserve for it after the code.
func (b *builder) buildFrames() {
	base := alignUp(textOffset+b.Size, 8)
	frames := b.sections[secFrame].data
	b.fdes = b.fdes[:0]
	for _, fn := range b.funcs {
		start, count := len(frames), len(b.fdes)
		frames = append(frames, fn.EHFrame...)
		used, ok := b.relocate(fn, frames[start:], base+uint64(start))
		if !ok {
			b.BadEHFrames++
			b.fdes = b.fdes[:count]
		}
		if len(b.fdes) == count {
			used = 0
		}
		frames = frames[:start+used]
	}
	b.sections[secFrame].data = frames
	if len(frames) == 0 {
		return
	}
	frames = b.uint(frames, 4, 0) // the terminator
	at := alignUp(base+uint64(len(frames)), 4)
	hdr := append(b.sections[secFrameHdr].data, 1, pePCRel|peSData4, peUData4, peDataRel|peSData4)
	hdr = b.uint(hdr, 4, base-(at+4), uint64(len(b.fdes)))
	slices.SortStableFunc(b.fdes, func(x, y fde) int { return cmp.Compare(x.code, y.code) })
	for _, f := range b.fdes {
		hdr = b.uint(hdr, 4, f.code-at, f.entry-at)
	}
	b.sections[secFrame].data, b.sections[secFrameHdr].data = frames, hdr
	b.UnwindSize = at + uint64(len(hdr)) - (textOffset + b.Size)
}

// relocate rewrites data, a copy of fn.EHFrame, for the file offset at, and adds
// its FDEs to b.fdes. It returns the length of the entries before any terminator.
func (b *builder) relocate(fn *Func, data []byte, at uint64) (used int, ok bool) {
	size := uint64(len(fn.Code))
	b.cies = b.cies[:0]
	var shift uint64
	first := true
	pos := 0
	for len(data)-pos >= 4 {
		length := b.get(data[pos : pos+4])
		if length == 0 {
			break
		}
		if length < 4 || length > uint64(len(data)-pos-4) {
			return 0, false
		}
		start, body := pos, data[pos+8:pos+4+int(length)]
		pos += 4 + int(length)
		back := b.get(data[start+4 : start+8])
		if back == 0 {
			c, ok := b.rewriteCIE(body)
			if !ok {
				return 0, false
			}
			c.pos = start
			b.cies = append(b.cies, c)
			continue
		}
		i, found := slices.BinarySearchFunc(b.cies, int64(start)+4-int64(back), func(c cie, pos int64) int {
			return cmp.Compare(int64(c.pos), pos)
		})
		if !found || len(body) < 2*b.cies[i].width {
			return 0, false
		}
		c := b.cies[i]
		beginField, rangeField := body[:c.width], body[c.width:2*c.width]
		field := uint64(start + 8)

		// Find the entry's offset in the function, at the width of the field.
		off := b.get(beginField) - fn.Addr
		if c.relative {
			off = b.get(beginField) + alignUp(size, 8) + field
		}
		mask := ^uint64(0) >> (64 - 8*c.width)
		span := b.get(rangeField)
		if first && (off&mask >= size || span <= size && off&mask+span > size) {
			shift = -off
		}
		first, off = false, (off+shift)&mask
		if off >= size {
			return 0, false
		}

		code := b.Offset(fn.Addr) + off
		if c.settable {
			b.put(beginField, code-(at+field))
		} else {
			b.put(beginField, code)
		}
		b.put(rangeField, min(span, size-off))
		b.fdes = append(b.fdes, fde{code, at + uint64(start)})
	}
	return pos, true
}

// rewriteCIE reads the body of a CIE, and changes it to say that addresses are
// relative, which holds wherever the file is mapped.
func (b *builder) rewriteCIE(body []byte) (c cie, ok bool) {
	c.width = int(b.word)
	if len(body) == 0 || body[0] != 1 && body[0] != 3 {
		return c, false
	}
	aug, p, ok := bytes.Cut(body[1:], []byte{0})
	if !ok || len(aug) == 0 || aug[0] != 'z' {
		return c, ok && len(aug) == 0
	}
	p = skipLEB(skipLEB(p)) // the alignment factors
	if body[0] == 1 && len(p) > 0 {
		p = p[1:] // the return address column
	} else {
		p = skipLEB(p)
	}
	p = skipLEB(p) // the length of what follows
	for _, letter := range aug[1:] {
		if letter == 'S' || letter == 'B' || letter == 'G' { // these have no data
			continue
		}
		if len(p) == 0 {
			return c, false
		}
		width := b.pointerWidth(p[0])
		switch {
		case letter == 'L':
		case letter == 'P' && width != 0 && width < len(p):
			p[0] &^= peIndirect // an unwinder would fail to read through it
			p = p[width:]
		case letter == 'R' && width != 0 && p[0]&^peFormat <= pePCRel:
			c = cie{width: width, relative: p[0]&pePCRel != 0, settable: true}
			p[0] = pePCRel | peSData4
			if width == 8 {
				p[0] = pePCRel | peSData8
			}
		default:
			return c, false
		}
		p = p[1:]
	}
	return c, true
}

// pointerWidth returns the size of a pointer in the given encoding, or 0 if it
// is not one that can hold any file offset in place.
func (b *builder) pointerWidth(enc byte) int {
	switch enc & peFormat {
	case peAbsolute:
		return int(b.word)
	case peUData4, peSData4:
		return 4
	case peUData8, peSData8:
		return 8
	}
	return 0
}

func skipLEB(p []byte) []byte {
	for i, c := range p {
		if c < 0x80 {
			return p[i+1:]
		}
	}
	return nil
}
