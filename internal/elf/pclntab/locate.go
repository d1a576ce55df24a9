package pclntab

import (
	"bytes"
	"cmp"
	"debug/elf"
	"math"
	"slices"
	"sync/atomic"

	"github.com/perfsym/perfsym/internal/elf/elffile"
)

const (
	sectionName = ".gopclntab"
	magic       = 0xfffffff1 // since Go 1.20
)

// Words of the pcHeader, after its first eight bytes.
const (
	headerFuncs = iota
	_           // the number of files
	headerText  // 0 since Go 1.26, and in some position-independent programs
	headerNames
	headerCUs
	headerFiles
	headerPCs
	headerFuncTab
	headerWords
)

// Words of the moduledata.
const (
	moduleHeader   = 0
	moduleNames    = 1
	moduleText     = 22
	moduleFuncData = 40
	moduleWords    = 48 // that we look at
)

// A region is a part of the loaded program.
type region struct{ addr, size uint64 }

// New reads the function table in e. It returns nil if there is none, or one
// from before Go 1.20. The bytes that the Table keeps are added to held.
func New(e *elffile.File, held *atomic.Int64) (*Table, error) {
	var firstErr error
	for _, r := range tableRegions(e) {
		b, err := e.ReadAddr(r.addr, r.size)
		firstErr = cmp.Or(firstErr, err)
		start := make([]byte, 6)
		e.ByteOrder.PutUint32(start, magic)
		// Other data may hold the same bytes, but not often.
		for pos, tries := 0, 0; tries < 16; pos, tries = pos+1, tries+1 {
			i := bytes.Index(b[pos:], start)
			if i < 0 {
				break
			}
			pos += i
			t, err := parse(e, b[pos:], r.addr+uint64(pos))
			if err == nil {
				t.held = held
				held.Add(int64(len(b) + 12*len(t.entries)))
				return t, nil
			}
			firstErr = cmp.Or(firstErr, err)
		}
	}
	return nil, firstErr
}

// tableRegions returns the places where the table can be.
func tableRegions(e *elffile.File) []region {
	if list := sections(e, sectionName, ".data.rel.ro"+sectionName); list != nil {
		return list
	}
	// Before Go 1.26, an external linker merges it into this section in a
	// position-independent program.
	if e.Section(".go.buildinfo") != nil {
		return sections(e, ".data.rel.ro")
	}
	if e.Section(".text") == nil && hasGoNote(e) {
		return segments(e, 0)
	}
	return nil
}

func sections(e *elffile.File, names ...string) (list []region) {
	for _, name := range names {
		if s := e.Filled(name); s != nil {
			list = append(list, region{s.Addr, s.Size})
		}
	}
	return list
}

// maxSegments bounds the search in a file without section headers.
const maxSegments = 16

// segments returns the loaded segments that have the given flags.
func segments(e *elffile.File, flags elf.ProgFlag) (list []region) {
	for _, p := range e.Segments[:min(len(e.Segments), maxSegments)] {
		if p.Type == elf.PT_LOAD && p.Flags&flags == flags && p.Filesz > 0 {
			list = append(list, region{p.Vaddr, p.Filesz})
		}
	}
	return list
}

func hasGoNote(e *elffile.File) bool {
	return slices.ContainsFunc(e.Segments[:min(len(e.Segments), maxSegments)], func(p elf.ProgHeader) bool {
		if p.Type != elf.PT_NOTE {
			return false
		}
		b, _ := e.ReadAddr(p.Vaddr, min(p.Filesz, 4096))
		return bytes.Contains(b, []byte("Go\x00\x00"))
	})
}

// parse reads the table that starts b, which is loaded at addr.
func parse(e *elffile.File, b []byte, addr uint64) (*Table, error) {
	size := e.WordSize()
	if len(b) < 8+headerWords*size || b[6] == 0 || int(b[7]) != size {
		return nil, elffile.Errorf(sectionName, 0, "the header is cut, or is for another machine")
	}
	word := func(i int) uint64 { return e.Word(b[8+i*size:]) }
	t := &Table{
		order: e.ByteOrder, quantum: uint32(b[6]), text: word(headerText),
		interned: [2]map[uint32]string{{}, {}},
		budget:   4 * min(len(b), math.MaxInt/4), // functions share equal tables
	}
	for i, part := range []*[]byte{&t.names, &t.cus, &t.files, &t.pcs, &t.funcs} {
		off := word(headerNames + i)
		if off > uint64(len(b)) {
			return nil, elffile.Errorf(sectionName, uint64(8+(headerNames+i)*size), "offset %#x is past the end", off)
		}
		*part = b[off:]
	}
	count := word(headerFuncs)
	if count >= uint64(len(t.funcs)/8) {
		return nil, elffile.Errorf(sectionName, 8, "%d functions do not fit the table", count)
	}
	t.entries, t.decoded = make([]uint32, count+1), make([]*function, count)
	for i := range t.entries {
		t.entries[i] = t.u32(t.funcs, 8*uint64(i))
	}
	if !slices.IsSorted(t.entries) {
		return nil, elffile.Errorf(sectionName, word(headerFuncTab), "the functions are not in order")
	}

	module := findModule(e, addr, addr+word(headerNames))
	if module == nil {
		if t.text == 0 {
			return nil, elffile.Errorf(sectionName, 0, "no module data tells where the code starts")
		}
		return t, nil // inlined calls will be reported as missing
	}
	t.text = module[moduleText]
	t.funcData = readFuncData(e, module, b, addr)
	return t, nil
}

// readFuncData returns go:func.*, given the table b at addr.
func readFuncData(e *elffile.File, module []uint64, b []byte, addr uint64) []byte {
	// Since Go 1.26 it ends the table's own section. Knowing that, we need not
	// rely on the number of fields before it, which releases change.
	if e.Section(".go.module") != nil {
		for _, p := range module[moduleFuncData:] {
			if p > addr && p-addr < uint64(len(b)) {
				return b[p-addr:]
			}
		}
	}
	start, size := module[moduleFuncData], uint64(math.MaxInt32)
	if s := e.SectionAt(start); s != nil {
		size = s.Addr + s.Size - start
	}
	data, _ := e.ReadAddr(start, size) // without it, inlined calls are reported as missing
	return data
}

// findModule returns the words of runtime.firstmoduledata, which it knows by
// its first two: the addresses of the header and of the names.
func findModule(e *elffile.File, header, names uint64) []uint64 {
	regions := sections(e, ".go.module", ".noptrdata")
	if regions == nil {
		regions = segments(e, elf.PF_W)
	}
	size := e.WordSize()
	for _, r := range regions {
		b, _ := e.ReadAddr(r.addr, r.size)
		for range 2 {
			for pos := 0; pos+moduleWords*size <= len(b); pos += size {
				if e.Word(b[pos+moduleHeader*size:]) == header && e.Word(b[pos+moduleNames*size:]) == names {
					words := make([]uint64, moduleWords)
					for i := range words {
						words[i] = e.Word(b[pos+i*size:])
					}
					return words
				}
			}
			relocate(e, b, r.addr)
		}
	}
	return nil
}

// relocate fills in the pointers in b, which is loaded at addr. lld leaves them
// zero in a position-independent program.
func relocate(e *elffile.File, b []byte, addr uint64) {
	s := cmp.Or(e.Filled(".rela.dyn"), e.Filled(".rela")) //nolint:misspell // an ELF term
	if s == nil || e.WordSize() != 8 {
		return
	}
	relocs, _ := s.Relocs()
	for r := range relocs {
		if off := r.Offset - addr; r.Sym == 0 && off < uint64(len(b)) && off+8 <= uint64(len(b)) {
			e.ByteOrder.PutUint64(b[off:], r.Addend)
		}
	}
}
