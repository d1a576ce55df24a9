package buildid

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/perfsym/perfsym/internal/nilarg"
)

const (
	maxSize    = 127 // of an ID: in hexadecimal it must fit a file name
	maxHeaders = 1<<16 - 1
	maxNotes   = 1 << 20

	noteGNU = 3 // NT_GNU_BUILD_ID
	noteGo  = 4
)

var errNotELF = errors.New("buildid: not an ELF file")

// Read returns the ID of the ELF file r: that of its GNU note, or else the text
// of its Go note. If it has neither, Read returns the empty ID and no error. The
// file needs program headers or section headers, not both. Most files take one
// small read.
func Read(r io.ReaderAt) (ID, error) {
	if err := nilarg.Check("buildid.Read", r); err != nil {
		return "", err
	}
	f := &noteFile{r: r, budget: maxNotes}
	segments, sections, err := f.readHeader()
	if err != nil {
		return "", err
	}
	// Kernel modules have no segments, and those of a debug file may be stale.
	for _, t := range []table{segments, sections} {
		if id := f.search(t); id != "" {
			return id, nil
		}
	}
	if f.goID != "" {
		return f.goID, nil
	}
	return "", f.err
}

// FromNotes returns the ID in a sequence of ELF notes, chosen as by [Read]. The
// file /sys/kernel/notes is such a sequence, in [binary.NativeEndian], and gives
// the ID of the running kernel.
func FromNotes(notes []byte, order binary.ByteOrder) ID {
	return cmp.Or(parseNotes(notes, order, 4))
}

func parseNotes(b []byte, order binary.ByteOrder, align uint64) (gnuID, goID ID) {
	pad := func(n uint64) uint64 { return (n + align - 1) &^ (align - 1) }
	for len(b) >= 12 {
		nameEnd := 12 + uint64(order.Uint32(b))
		start := pad(nameEnd)
		end := start + uint64(order.Uint32(b[4:]))
		if end > uint64(len(b)) {
			break
		}
		if name, typ := b[12:nameEnd], order.Uint32(b[8:]); start < end && end-start <= maxSize {
			switch {
			case typ == noteGNU && string(name) == "GNU\x00":
				return ID(b[start:end]), goID
			case typ == noteGo && (string(name) == "Go\x00\x00" || string(name) == "Go\x00"):
				goID = ID(b[start:end])
			}
		}
		b = b[min(pad(end), uint64(len(b))):]
	}
	return "", goID
}

// A noteFile searches an ELF file for notes. It does not use debug/elf, which
// loads and checks much that an ID does not need.
type noteFile struct {
	r      io.ReaderAt
	head   []byte // the start of the file
	order  binary.ByteOrder
	word   uint64 // the size of an address
	budget uint64 // how many more bytes of notes may be read
	goID   ID
	err    error // the first failure; it matters only if no ID turns up
}

// A table locates the program headers or the section headers.
type table struct {
	off, count, stride uint64
	noteType           uint32

	typeAt, offAt, sizeAt, alignAt uint64 // the fields of an entry
}

func (f *noteFile) readHeader() (segments, sections table, err error) {
	b := make([]byte, 4096)
	n, err := f.r.ReadAt(b, 0)
	if err != nil && err != io.EOF {
		return segments, sections, fmt.Errorf("buildid: %w", err)
	}
	f.head = b[:n]
	if string(b[:4]) != elf.ELFMAG {
		return segments, sections, errNotELF
	}
	class, data := elf.Class(b[elf.EI_CLASS]), elf.Data(b[elf.EI_DATA])
	w := 4 * uint64(class)
	if uint64(n) < 40+3*min(w, 8) {
		return segments, sections, fmt.Errorf("buildid: file ends %d bytes into its ELF header: %w", n, io.ErrUnexpectedEOF)
	}
	if class != elf.ELFCLASS32 && class != elf.ELFCLASS64 || data != elf.ELFDATA2LSB && data != elf.ELFDATA2MSB {
		return segments, sections, fmt.Errorf("buildid: ELF header has unknown class %d or byte order %d", class, data)
	}
	f.word, f.order = w, binary.LittleEndian
	if data == elf.ELFDATA2MSB {
		f.order = binary.BigEndian
	}
	half := func(off uint64) uint64 { return uint64(f.order.Uint16(b[off+3*w:])) }
	segments = table{
		off: f.addr(b[24+w:]), stride: half(30), count: half(32), noteType: uint32(elf.PT_NOTE),
		offAt: w, sizeAt: 4 * w, alignAt: 8 + 5*w,
	}
	sections = table{
		off: f.addr(b[24+2*w:]), stride: half(34), count: half(36), noteType: uint32(elf.SHT_NOTE),
		typeAt: 4, offAt: 8 + 2*w, sizeAt: 8 + 3*w, alignAt: 16 + 4*w,
	}
	if sections.count == 0 && sections.off != 0 {
		// With too many sections for the field, the first one's size counts them.
		if first := f.read(sections.off, sections.sizeAt+w); first != nil {
			sections.count = min(f.addr(first[sections.sizeAt:]), maxHeaders)
		}
	}
	return segments, sections, nil
}

func (f *noteFile) addr(b []byte) uint64 {
	if f.word == 4 {
		return uint64(f.order.Uint32(b))
	}
	return f.order.Uint64(b)
}

// read returns n bytes from off, or nil.
func (f *noteFile) read(off, n uint64) []byte {
	if size := uint64(len(f.head)); off <= size && n <= size-off {
		return f.head[off : off+n]
	}
	err := io.EOF
	if off <= math.MaxInt64-n {
		b := make([]byte, n)
		var got int
		if got, err = f.r.ReadAt(b, int64(off)); got == len(b) {
			return b
		}
	}
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	if f.err == nil {
		f.err = fmt.Errorf("buildid: reading %d bytes at offset %#x: %w", n, off, err)
	}
	return nil
}

// search returns the first GNU ID in the notes that t lists.
func (f *noteFile) search(t table) ID {
	if t.off == 0 || t.stride < t.alignAt+f.word || t.stride > 256 {
		return ""
	}
	for t.count > 0 {
		n := min(t.count, 128)
		b := f.read(t.off, n*t.stride)
		if b == nil {
			break
		}
		t.off, t.count = t.off+n*t.stride, t.count-n
		for ; len(b) > 0; b = b[t.stride:] {
			size := min(f.addr(b[t.sizeAt:]), f.budget, maxNotes/4)
			if f.order.Uint32(b[t.typeAt:]) != t.noteType || size < 12 {
				continue
			}
			f.budget -= size
			align := uint64(4)
			if f.addr(b[t.alignAt:]) == 8 {
				align = 8
			}
			gnuID, goID := parseNotes(f.read(f.addr(b[t.offAt:]), size), f.order, align)
			if gnuID != "" {
				return gnuID
			}
			f.goID = cmp.Or(f.goID, goID)
		}
	}
	return ""
}
