package object

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"sync"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/elf/dwarf"
	"github.com/perfsym/perfsym/internal/elf/elffile"
)

// A Companion is a file with debug information for a [File].
type Companion = elffile.Companion

// A Kind says what a [Companion] holds.
type Kind = elffile.Kind

// The kinds of companion.
const (
	DebugFile = elffile.DebugFile
	AltFile   = elffile.AltFile
	DWOFile   = elffile.DWOFile
	DWPFile   = elffile.DWPFile
)

// ErrSettled is the error of [File.Offer] if the question is closed.
var ErrSettled = elffile.ErrSettled

// A Need is a kind of lookup.
type Need int

// The kinds of lookup.
const (
	NeedTables Need = iota // Section, Lookup, Stripped, HasLines and WarmLines
	NeedSymbol             // Symbol
	NeedLines              // AppendLines
)

// Wants returns the next companion that a lookup at addr would read, and that
// neither Offer nor Decline has settled. A lookup does without such a file, so
// settle each until Wants reports false.
func (f *File) Wants(n Need, addr uint64) (Companion, bool) {
	undecided := f.debug.Load() == nil
	d := f.dwarf.Load()
	switch {
	case !undecided && (d == nil || !d.MayWant()), n == NeedLines && f.inPLT(addr):
		return Companion{}, false
	case undecided && (n == NeedTables || !f.hasSymtab()):
		return f.link, true
	case n == NeedTables, d != nil && !d.MayWant(), !f.readsDWARF(n, addr):
		return Companion{}, false
	case d == nil:
		return f.link, true
	}
	return d.Wants(addr, n == NeedLines)
}

// readsDWARF reports whether the other tables leave a lookup at addr to DWARF.
func (f *File) readsDWARF(n Need, addr uint64) bool {
	if n == NeedLines {
		table, _ := f.goTable()
		return table == nil || !table.HasLines(addr)
	}
	if !f.mayLackSymbol(addr) {
		return false
	}
	if _, sure := f.tableSymbol(addr); sure {
		return false
	}
	_, ok := f.goFunc(addr)
	return !ok
}

// Offer takes the file in r for a companion that Wants has named, or says why
// not; c then stays undecided. The reader must stay open while f is in use,
// except for a DWO file.
func (f *File) Offer(c Companion, r io.ReaderAt) error {
	if c.Kind == DebugFile && f.debug.Load() != nil {
		return ErrSettled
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
	if c.Kind == DebugFile {
		return f.offerDebug(e, r)
	}
	if d := f.dwarf.Load(); d != nil {
		return d.Offer(c, e)
	}
	return ErrSettled
}

// Decline settles that there is no file for c, unless c is settled already.
func (f *File) Decline(c Companion) {
	if c.Kind == DebugFile {
		_ = f.settleDebug(nil)
	} else if d := f.dwarf.Load(); d != nil {
		d.Decline(c)
	}
}

// offerDebug checks a separate debug file. The build ID vouches for it or, if
// the binary has none, the CRC in the debug link.
func (f *File) offerDebug(e *elffile.File, r io.ReaderAt) error {
	if !hasDWARF(e) && (e.Filled(".symtab") == nil || f.bin.Filled(".symtab") != nil) {
		return errors.New("the file has no more debug information than the binary")
	}
	if f.id == "" {
		h := crc32.NewIEEE()
		if _, err := io.Copy(h, io.NewSectionReader(r, 0, math.MaxInt64)); err != nil {
			return err
		}
		if h.Sum32() != f.linkCRC {
			return fmt.Errorf("%w: its CRC is %08x, want %08x", elffile.ErrMismatch, h.Sum32(), f.linkCRC)
		}
	}
	if err := e.Follow(f.bin); err != nil {
		return err
	}
	return f.settleDebug(e)
}

// A debugFile is the decision about the separate debug file.
type debugFile struct {
	elf     *elffile.File       // nil if there is none
	symbols func() *symbolTable // of the binary and elf together
}

// settleDebug makes e, which may be nil, the separate debug file.
func (f *File) settleDebug(e *elffile.File) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.debug.Load() != nil {
		return ErrSettled
	}
	// The DWARF comes first, so that whoever sees the decision sees it too.
	f.useDWARF(e)
	f.debug.Store(&debugFile{e, sync.OnceValue(func() *symbolTable { return f.loadSymbols(e) })})
	return nil
}

// useDWARF takes the DWARF of e, if it has some and f has none yet.
func (f *File) useDWARF(e *elffile.File) {
	if f.dwarf.Load() != nil || !hasDWARF(e) {
		return
	}
	// Other linkers describe a discarded function at address 0, but gold at its
	// offset in its section, where there may be real code.
	var stray func(lo, hi uint64) bool
	if f.linkedByGold() {
		stray = func(lo, hi uint64) bool { return f.symbols().cuts(lo, hi) }
	}
	f.dwarf.Store(dwarf.New(e, f.display, stray, &f.held))
}

func hasDWARF(e *elffile.File) bool {
	return e != nil && e.Filled(".debug_info") != nil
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
