package object

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/elf/elffile"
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
		if id, _ := buildid.Read(r); c.BuildID != "" && id != c.BuildID {
			return fmt.Errorf("%w: its build ID is %q, want %q", elffile.ErrMismatch, id, c.BuildID)
		}
		err = accept(e, r)
		done = err == nil
		return err
	})
}

func hasDWARF(e *elffile.File) bool {
	return e != nil && e.Filled(".debug_info") != nil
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
				return fmt.Errorf("%w: its CRC is %08x, want %08x", elffile.ErrMismatch, h.Sum32(), crc)
			}
		}
		debug = e
		return nil
	})
	return debug
}

func debugLink(e *elffile.File) (name string, crc uint32) {
	b := e.Link(".gnu_debuglink")
	name = string(elffile.CString(b, 0))
	off := (len(name) + 4) &^ 3
	if off+4 > len(b) {
		return "", 0
	}
	return name, e.ByteOrder.Uint32(b[off:])
}

// companions lets the DWARF reader open the files that it refers to.
type companions struct{ f *File }

func (c companions) open(q Companion, accept func(*elffile.File) error) {
	c.f.open(q, func(e *elffile.File, _ io.ReaderAt) error { return accept(e) })
}

func (c companions) Alt(name string, id []byte, accept func(*elffile.File) error) {
	c.open(Companion{Kind: AltFile, Name: name, BuildID: buildid.ID(id)}, accept)
}

func (c companions) DWO(name, dir string, accept func(*elffile.File) error) {
	c.open(Companion{Kind: DWOFile, Name: name, Dir: dir}, accept)
}

func (c companions) DWP(accept func(*elffile.File) error) {
	c.open(Companion{Kind: DWPFile}, accept)
}
