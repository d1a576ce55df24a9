package objfile

import (
	"io"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/elf/elffile"
	"github.com/perfsym/perfsym/internal/elf/object"
)

// A Companion describes a file that holds debug information for a [File]. Its
// strings come from the ELF file, so trust them no more than that file.
type Companion struct {
	Kind    CompanionKind
	Name    string     // the path that the ELF file states, if any
	Dir     string     // for a DWOFile, the directory of the compilation
	BuildID buildid.ID // the ID that the companion must have, if any
}

// A CompanionKind says what a [Companion] holds. More kinds may be added.
type CompanionKind int

// The kinds of companion.
const (
	// A DebugFile has the symbols and DWARF that were stripped from the
	// binary. Name comes from .gnu_debuglink. It is checked by its build ID
	// or, if the binary has none, by the link's CRC.
	DebugFile CompanionKind = iota

	// An AltFile has the DWARF that dwz found common to several files. A
	// relative Name counts from the directory of the file with the DWARF.
	AltFile

	// A DWOFile has the split DWARF of one unit. A relative Name counts from
	// Dir. It is checked by the unit's ID.
	DWOFile

	// A DWPFile packs the DWO files of a binary, and is asked for before any
	// of them. It has no Name; by custom its path is the binary's plus ".dwp".
	DWPFile
)

// ErrMismatch is the reason for refusing a companion of another build.
var ErrMismatch = errMismatch()

// errMismatch keeps the internal package out of the documentation.
func errMismatch() error { return elffile.ErrMismatch }

// settle asks [Options.Open] for each companion that a lookup at addr wants.
func (f *File) settle(n object.Need, addr uint64) {
	if _, ok := f.obj.Wants(n, addr); !ok {
		return
	}
	// Another goroutine may be asking for the same file, so look again.
	f.opener.Lock()
	defer f.opener.Unlock()
	for c, ok := f.obj.Wants(n, addr); ok; c, ok = f.obj.Wants(n, addr) {
		if f.opener.open != nil {
			f.opener.open(Companion{CompanionKind(c.Kind), c.Name, c.Dir, c.BuildID}, func(r io.ReaderAt) error {
				return export(f.obj.Offer(c, r))
			})
		}
		f.obj.Decline(c)
	}
}
