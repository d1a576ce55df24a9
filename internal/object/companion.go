package object

import (
	"debug/elf"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/elffile"
)

// A Companion is an objfile.Companion.
type Companion struct {
	Kind    Kind
	Name    string
	Dir     string
	BuildID buildid.ID
}

// A Kind is an objfile.CompanionKind.
type Kind int

// The kinds of companion.
const (
	DebugFile Kind = iota
	AltFile
	DWOFile
	DWPFile
)

// ErrMismatch is the reason for refusing a companion of another build.
var ErrMismatch = errors.New("the file belongs to another build")

// open asks the caller for c until accept takes a candidate.
func (f *File) open(c Companion, accept func(*elffile.File, io.ReaderAt) error) {
	if f.opts.Open == nil {
		return
	}
	f.openMu.Lock()
	defer f.openMu.Unlock()
	done := false
	f.opts.Open(c, func(r io.ReaderAt) error {
		if done {
			return errors.New("another file is already in use")
		}
		e, err := elffile.New(r)
		if err != nil {
			return err
		}
		if e.Damage != nil {
			return e.Damage
		}
		if id := readID(e); c.BuildID != "" && id != c.BuildID {
			return fmt.Errorf("%w: its build ID is %q, want %q", ErrMismatch, id, c.BuildID)
		}
		err = accept(e, r)
		done = err == nil
		return err
	})
}

func hasDWARF(e *elffile.File) bool {
	return e != nil && (e.Filled(".debug_info") != nil || e.Filled(".debug_line") != nil)
}

// openDebug finds the separate debug file. The build ID vouches for it or, if
// the binary has none, the CRC in the debug link.
func (f *File) openDebug() (debug *elffile.File) {
	name, crc := debugLink(f.bin)
	if name == "" && f.id == "" || hasDWARF(f.bin) && f.bin.Filled(".symtab") != nil {
		return nil
	}
	f.open(Companion{Kind: DebugFile, Name: name, BuildID: f.id}, func(e *elffile.File, r io.ReaderAt) error {
		if !hasDWARF(e) && (e.Filled(".symtab") == nil || f.bin.Filled(".symtab") != nil) {
			return errors.New("the file has no more debug information than the binary")
		}
		if f.id == "" {
			h := crc32.NewIEEE()
			if _, err := io.Copy(h, io.NewSectionReader(r, 0, math.MaxInt64)); err != nil {
				return err
			}
			if h.Sum32() != crc {
				return fmt.Errorf("%w: its CRC is %08x, want %08x", ErrMismatch, h.Sum32(), crc)
			}
		}
		debug = e
		return nil
	})
	return debug
}

// smallSection reads a section that holds little more than a path.
func smallSection(e *elffile.File, name string) []byte {
	s := e.Filled(name)
	if s == nil {
		return nil
	}
	b, _ := s.ReadRange(0, 8192) // a damaged link is no link
	return b
}

func debugLink(e *elffile.File) (name string, crc uint32) {
	b := smallSection(e, ".gnu_debuglink")
	name = string(elffile.CString(b, 0))
	off := (len(name) + 4) &^ 3
	if off+4 > len(b) {
		return "", 0
	}
	return name, e.ByteOrder.Uint32(b[off:])
}

func readID(e *elffile.File) buildid.ID {
	for i := range e.Sections {
		if s := &e.Sections[i]; s.Type == elf.SHT_NOTE {
			b, _ := s.ReadRange(0, 4096)
			if id := noteID(e, b); id != "" {
				return id
			}
		}
	}
	for _, p := range e.Segments {
		if p.Type == elf.PT_NOTE {
			b, _ := e.ReadAddr(p.Vaddr, min(p.Filesz, 4096))
			if id := noteID(e, b); id != "" {
				return id
			}
		}
	}
	return ""
}

func noteID(e *elffile.File, b []byte) buildid.ID {
	for len(b) >= 12 {
		nameSize, size := uint64(e.ByteOrder.Uint32(b)), uint64(e.ByteOrder.Uint32(b[4:]))
		desc := 12 + (nameSize+3)&^3
		if desc+size > uint64(len(b)) {
			break
		}
		if e.ByteOrder.Uint32(b[8:]) == 3 && string(b[12:12+nameSize]) == "GNU\x00" {
			return buildid.ID(b[desc : desc+size])
		}
		b = b[min(desc+(size+3)&^3, uint64(len(b))):]
	}
	return ""
}
