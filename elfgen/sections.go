package elfgen

import (
	"debug/elf"
	"fmt"
	"io"
)

// textOffset leaves room for the ELF header and three program headers.
const textOffset = 0x100

// The sections, in file order. Those up to secNote make the loadable segment.
const (
	secText = iota
	secFrame
	secFrameHdr
	secNote
	secAbbrev
	secInfo
	secAranges
	secLine
	secSymtab
	secStrtab
	secNames
	numSections
)

var sectionKinds = [numSections]struct {
	name  string
	typ   elf.SectionType
	flags elf.SectionFlag
	align uint64
}{
	secText:     {".text", elf.SHT_PROGBITS, elf.SHF_ALLOC | elf.SHF_EXECINSTR, 16},
	secFrame:    {".eh_frame", elf.SHT_PROGBITS, elf.SHF_ALLOC, 8},
	secFrameHdr: {".eh_frame_hdr", elf.SHT_PROGBITS, elf.SHF_ALLOC, 4},
	secNote:     {".note.gnu.build-id", elf.SHT_NOTE, elf.SHF_ALLOC, 4},
	secAbbrev:   {".debug_abbrev", elf.SHT_PROGBITS, 0, 1},
	secInfo:     {".debug_info", elf.SHT_PROGBITS, 0, 1},
	secAranges:  {".debug_aranges", elf.SHT_PROGBITS, 0, 1},
	secLine:     {".debug_line", elf.SHT_PROGBITS, 0, 1},
	secSymtab:   {".symtab", elf.SHT_SYMTAB, 0, 8},
	secStrtab:   {".strtab", elf.SHT_STRTAB, 0, 1},
	secNames:    {".shstrtab", elf.SHT_STRTAB, 0, 1},
}

// A section without data is left out, except for .text, whose bytes stay in the
// functions.
type section struct {
	data      []byte
	index     uint64 // in the file; 0 if left out
	name      uint64 // offset in .shstrtab
	off, size uint64
}

func (b *builder) symbolSize() uint64 { return 8 + 2*b.word }

func (b *builder) buildSymbols() {
	const (
		info = byte(elf.STB_GLOBAL)<<4 | byte(elf.STT_FUNC)
		text = 1 // the section's index
	)
	tab := append(b.sections[secSymtab].data, zeros[:b.symbolSize()]...)
	names := append(b.sections[secStrtab].data, 0)
	for _, fn := range b.funcs {
		tab = b.uint(tab, 4, uint64(len(names)))
		names = appendString(names, fn.Name)
		if b.word == 8 {
			tab = b.uint(append(tab, info, 0), 2, text)
		}
		tab = b.uint(tab, b.word, b.Offset(fn.Addr), uint64(len(fn.Code)))
		if b.word == 4 {
			tab = b.uint(append(tab, info, 0), 2, text)
		}
	}
	b.sections[secSymtab].data, b.sections[secStrtab].data = tab, names

	const gnuBuildID = 3
	note := b.uint(b.sections[secNote].data, 4, 4, uint64(len(b.BuildID)), gnuBuildID)
	note = append(appendString(note, "GNU"), b.BuildID...)
	b.sections[secNote].data = append(note, zeros[:-len(note)&3]...)
}

// place numbers the sections and gives each its offset. It returns the offset
// and the number of the section headers.
func (b *builder) place() (off, count uint64) {
	names := &b.sections[secNames]
	names.data = append(names.data, 0)
	off, count = textOffset, 1
	for i := range b.sections {
		s := &b.sections[i]
		if i != secText && len(s.data) == 0 {
			continue
		}
		s.index, s.name = count, uint64(len(names.data))
		names.data = appendString(names.data, sectionKinds[i].name)
		s.off, s.size = alignUp(off, sectionKinds[i].align), uint64(len(s.data))
		if i == secText {
			s.size = b.Size
		}
		off, count = s.off+s.size, count+1
	}
	return alignUp(off, 8), count
}

func (b *builder) write(w io.Writer) error {
	shoff, shnum := b.place()
	if shoff > maxFile {
		return fmt.Errorf("file size %d is above the limit of %d", shoff, maxFile)
	}
	o := output{w: w, buf: b.appendHeaders(b.out[:0], shoff, shnum)}
	for _, fn := range b.funcs {
		o.writeAt(b.Offset(fn.Addr), fn.Code)
	}
	for i := secText + 1; i < numSections; i++ {
		if s := &b.sections[i]; s.index != 0 {
			o.writeAt(s.off, s.data)
		}
	}
	o.writeAt(shoff, nil)
	o.buf = b.appendSectionHeaders(o.buf)
	o.flush()
	b.out = o.buf
	return o.err
}

// appendHeaders appends the ELF header and the program headers.
func (b *builder) appendHeaders(buf []byte, shoff, shnum uint64) []byte {
	data := elf.ELFDATA2LSB
	if b.big {
		data = elf.ELFDATA2MSB
	}
	var flags uint64
	switch b.file.Machine {
	case elf.EM_ARM:
		flags = 5 << 24 // EABI version 5
	case elf.EM_PPC64:
		flags = 2 // ELFv2: a symbol names code, not a function descriptor
	}
	note, hdr := &b.sections[secNote], &b.sections[secFrameHdr]
	ehsize, phnum := 40+3*b.word, 2+min(hdr.index, 1)

	buf = append(append(buf, elf.ELFMAG...), byte(b.word/4), byte(data), byte(elf.EV_CURRENT))
	buf = append(buf, zeros[:elf.EI_NIDENT-elf.EI_OSABI]...)
	buf = b.uint(buf, 2, uint64(elf.ET_DYN), uint64(b.file.Machine))
	buf = b.uint(buf, 4, uint64(elf.EV_CURRENT))
	buf = b.uint(buf, b.word, 0, ehsize, shoff)
	buf = b.uint(buf, 4, flags)
	buf = b.uint(buf, 2, ehsize, 8+6*b.word, phnum, b.sectionHeaderSize(), shnum, b.sections[secNames].index)

	var start uint64
	if b.file.SegmentAtText {
		start = textOffset
	}
	buf = b.appendSegment(buf, elf.PT_LOAD, elf.PF_R|elf.PF_X, start, note.off+note.size-start, 16)
	buf = b.appendSegment(buf, elf.PT_NOTE, elf.PF_R, note.off, note.size, 4)
	if hdr.index != 0 {
		buf = b.appendSegment(buf, elf.PT_GNU_EH_FRAME, elf.PF_R, hdr.off, hdr.size, 4)
	}
	return buf
}

func (b *builder) appendSegment(buf []byte, typ elf.ProgType, flags elf.ProgFlag, off, size, align uint64) []byte {
	if b.word == 4 {
		return b.uint(buf, 4, uint64(typ), off, off, off, size, size, uint64(flags), align)
	}
	return b.uint(b.uint(buf, 4, uint64(typ), uint64(flags)), 8, off, off, off, size, size, align)
}

func (b *builder) sectionHeaderSize() uint64 { return 16 + 6*b.word }

func (b *builder) appendSectionHeaders(buf []byte) []byte {
	buf = append(buf, zeros[:b.sectionHeaderSize()]...)
	for i := range b.sections {
		s, kind := &b.sections[i], &sectionKinds[i]
		if s.index == 0 {
			continue
		}
		var addr, link, firstGlobal, entrySize uint64
		if kind.flags&elf.SHF_ALLOC != 0 {
			addr = s.off
		}
		if i == secSymtab {
			link, firstGlobal, entrySize = b.sections[secStrtab].index, 1, b.symbolSize()
		}
		buf = b.uint(buf, 4, s.name, uint64(kind.typ))
		buf = b.uint(buf, b.word, uint64(kind.flags), addr, s.off, s.size)
		buf = b.uint(buf, 4, link, firstGlobal)
		buf = b.uint(buf, b.word, kind.align, entrySize)
	}
	return buf
}

const blockSize = 256 << 10

var zeros [blockSize]byte

// An output writes a file from start to end. Its first error sticks.
type output struct {
	w       io.Writer
	buf     []byte
	flushed uint64
	err     error
}

// writeAt writes zeros up to off, and then data.
func (o *output) writeAt(off uint64, data []byte) {
	for gap := off - o.flushed - uint64(len(o.buf)); gap > 0; gap -= min(gap, blockSize) {
		o.write(zeros[:min(gap, blockSize)])
	}
	o.write(data)
}

func (o *output) write(data []byte) {
	if len(o.buf)+len(data) > blockSize {
		o.flush()
	}
	if len(data) >= blockSize {
		o.send(data)
	} else {
		o.buf = append(o.buf, data...)
	}
}

func (o *output) flush() {
	o.send(o.buf)
	o.buf = o.buf[:0]
}

func (o *output) send(data []byte) {
	if o.err == nil && len(data) > 0 {
		_, o.err = o.w.Write(data)
	}
	o.flushed += uint64(len(data))
}
