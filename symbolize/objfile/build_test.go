package objfile_test

import (
	"debug/elf"
	"encoding/binary"
	"slices"
)

// This file builds odd inputs that no compiler would write.

const (
	textAddr = 0x1000
	textSize = 0x1000
)

type section struct {
	name  string
	data  []byte
	addr  uint64 // if not 0, the section is loaded
	typ   elf.SectionType
	flags elf.SectionFlag
	link  uint32
}

// pack encodes values of fixed size in little-endian order, and strings as
// their bytes.
func pack(values ...any) (b []byte) {
	for _, v := range values {
		if s, ok := v.(string); ok {
			v = []byte(s)
		}
		var err error
		if b, err = binary.Append(b, binary.LittleEndian, v); err != nil {
			panic(err)
		}
	}
	return b
}

// buildELF returns a shared object without segments. Section 1 is .text, and
// the given ones follow.
func buildELF(machine elf.Machine, sections ...section) []byte {
	text := section{name: ".text", data: make([]byte, textSize), addr: textAddr, flags: elf.SHF_EXECINSTR}
	sections = slices.Concat([]section{text}, sections, []section{{name: ".shstrtab", typ: elf.SHT_STRTAB}})
	const headerSize = 64
	var body []byte
	headers, names := []elf.Section64{{}}, []byte{0}
	for _, s := range sections {
		h := elf.Section64{Name: uint32(len(names)), Type: uint32(max(s.typ, elf.SHT_PROGBITS)), Flags: uint64(s.flags), Addr: s.addr, Link: s.link}
		if names = append(names, s.name+"\x00"...); s.name == ".shstrtab" {
			s.data = names
		}
		if s.addr != 0 {
			h.Flags |= uint64(elf.SHF_ALLOC)
		}
		h.Off, h.Size = uint64(headerSize+len(body)), uint64(len(s.data))
		headers, body = append(headers, h), append(body, s.data...)
	}
	return pack(elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
		Type:  uint16(elf.ET_DYN), Machine: uint16(machine), Version: 1,
		Shoff: uint64(headerSize + len(body)), Ehsize: headerSize,
		Shentsize: 64, Shnum: uint16(len(headers)), Shstrndx: uint16(len(headers) - 1),
	}, body, headers)
}

type sym struct {
	name       string
	addr, size uint64
	bind       elf.SymBind
	typ        elf.SymType
}

// buildSymbols returns a file with one table of symbols in .text.
func buildSymbols(machine elf.Machine, table elf.SectionType, syms ...sym) []byte {
	entries, names := []elf.Sym64{{}}, "\x00"
	for _, s := range syms {
		entries = append(entries, elf.Sym64{Name: uint32(len(names)), Info: elf.ST_INFO(s.bind, s.typ), Shndx: 1, Value: s.addr, Size: s.size})
		names += s.name + "\x00"
	}
	return buildELF(machine,
		section{name: ".symbols", typ: table, data: pack(entries), link: 3},
		section{name: ".strings", typ: elf.SHT_STRTAB, data: []byte(names)})
}

// sized puts a 32-bit length before the values, as DWARF does.
func sized(values ...any) []byte {
	b := pack(values...)
	return pack(uint32(len(b)), b)
}

// Abbreviation codes of buildDWARF.
const (
	dieEnd      uint8 = iota
	dieUnit           // stmt_list, low_pc, high_pc
	dieFunc           // name, low_pc, high_pc
	dieInlined        // abstract_origin, low_pc, high_pc
	dieAbstract       // abstract_origin
	dieRanges         // a function with ranges
	dieBareUnit       // stmt_list
)

const abbrevs = "\x01\x11\x01\x10\x17\x11\x01\x12\x06\x00\x00" +
	"\x02\x2e\x01\x03\x08\x11\x01\x12\x06\x00\x00" +
	"\x03\x1d\x01\x31\x13\x11\x01\x12\x06\x00\x00" +
	"\x04\x2e\x00\x31\x13\x00\x00" +
	"\x05\x2e\x00\x55\x17\x00\x00" +
	"\x06\x11\x01\x10\x17\x00\x00\x00"

// firstEntry is the offset of the first child in a unit of buildUnit.
const firstEntry uint32 = 28

var allText = pack(uint64(textAddr), uint32(textSize))

// buildUnit returns a unit of DWARF 4 that covers .text.
func buildUnit(entries ...any) []byte {
	return sized(uint16(4), uint32(0), uint8(8), dieUnit, uint32(0), allText, pack(entries...))
}

// buildLines returns a line table for a.c whose program starts at .text.
func buildLines(lineRange uint8, program string) []byte {
	header := sized("\x01\x01\xfb", lineRange, "\x0d\x00\x01\x01\x01\x01\x00\x00\x00\x01\x00\x00\x01", "\x00a.c\x00\x00\x00\x00\x00")
	return sized(uint16(2), header, "\x00\x09\x02", uint64(textAddr), program)
}

// line7 is a line program that puts all of .text at line 7.
const line7 = "\x03\x06\x01\x02\x80\x20\x00\x01\x01"

func buildDWARF(info, lines []byte, more ...section) []byte {
	return buildELF(elf.EM_X86_64, append(more,
		section{name: ".debug_abbrev", data: []byte(abbrevs)},
		section{name: ".debug_info", data: info},
		section{name: ".debug_line", data: lines})...)
}

const (
	goTableAddr  = 0x10000
	goModuleAddr = 0x20000
)

// goTable returns a Go function table and its module data. The 32 bytes of
// main.f start .text. The second 16 are main.g, inlined at the offset parentPC.
func goTable(parentPC uint32) (table, module []byte) {
	const (
		header = 72
		names  = "\x00main.f\x00main.g\x00"
		files  = "a.go\x00"
		// At 1, all 0; at 4, 10 then 20; at 9, -1 then 0.
		pcs = "\x00" + "\x02\x20\x00" + "\x16\x10\x14\x10\x00" + "\x00\x10\x02\x10\x00"
	)
	none := ^uint32(0)
	cus := uint64(header + len(names))
	table = pack(uint32(0xfffffff1), "\x00\x00\x01\x08",
		[]uint64{1, 1, 0, header, cus, cus + 4, cus + 4 + uint64(len(files)), cus + 4 + uint64(len(files+pcs))},
		names, uint32(0), files, pcs,
		[]uint32{0, 12, 32},                    // functab
		[]uint32{0, 1, 0, 0, 1, 1, 4, 3, 0, 9}, // _func, up to startLine
		"\x00\x00\x00\x04", []uint32{0, 0, 9},  // nfuncdata, pcdata
		[]uint32{none, none, none, 0}, // funcdata
		[]uint32{0, 8, parentPC, 19})  // the inline tree
	words := make([]uint64, 48)
	words[0], words[1], words[22], words[40] = goTableAddr, goTableAddr+header, textAddr, goTableAddr+uint64(len(table)-16)
	return table, pack(words)
}

func buildGo(table, module []byte) []byte {
	return buildELF(elf.EM_X86_64,
		section{name: ".gopclntab", addr: goTableAddr, data: table},
		section{name: ".noptrdata", addr: goModuleAddr, data: module})
}
