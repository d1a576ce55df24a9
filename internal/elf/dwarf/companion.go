package dwarf

import (
	"bytes"
	"fmt"
	"io/fs"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/elf/elffile"
)

// A link is a companion that a lookup has come upon. Until it is settled,
// lookups do without it.
type link struct {
	elffile.Companion
	settled  bool
	file     *file  // nil if there is none
	checksum []byte // that a dwz file without a build ID must have
	unitID   uint64 // of a unit that a DWO file must have
	pack     *pack  // of a DWP file
}

// MayWant reports whether Wants can still name a companion. It takes no lock.
func (d *Data) MayWant() bool { return d.mayWant.Load() }

func (d *Data) mayWantAlt() bool {
	if d.alt != nil {
		return !d.alt.settled
	}
	return d.elf.Filled(".gnu_debugaltlink") != nil || d.elf.Filled(".debug_sup") != nil
}

// maySplit reports whether there can be split units. They leave their addresses
// with the program.
func (d *Data) maySplit() bool { return d.elf.Filled(".debug_addr") != nil }

// Wants returns the next undecided companion that AppendLines would read for
// addr or, without lines, that Func would.
func (d *Data) Wants(addr uint64, lines bool) (elffile.Companion, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.main == nil {
		defer d.start().Wait()
	}
	addr -= d.elf.Shift
	if d.mayWantAlt() {
		// Any string may be in the dwz file, so only a trial tells.
		if lines {
			_, _ = d.appendLines(nil, addr)
		} else {
			d.function(addr)
		}
		if d.alt != nil {
			return d.alt.Companion, true
		}
	}
	if u, _ := d.unitFor(addr); u != nil && u.scopeTable().awaits != nil {
		return u.scopes.awaits.Companion, true
	}
	return elffile.Companion{}, false
}

// undecided returns the link for c, or nil if c is not wanted.
func (d *Data) undecided(c elffile.Companion) *link {
	for _, l := range []*link{d.alt, &d.dwp, d.dwos[c]} {
		if l != nil && l.Companion == c && !l.settled && d.main != nil {
			return l
		}
	}
	return nil
}

// Offer takes e for a companion that Wants has named, or says why not.
func (d *Data) Offer(c elffile.Companion, e *elffile.File) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	l := d.undecided(c)
	switch {
	case l == nil:
		return elffile.ErrSettled
	case c.Kind == elffile.AltFile:
		l.file, err = d.readAlt(e, l.checksum)
	case c.Kind == elffile.DWOFile:
		l.file, err = d.readDWO(e, l.unitID)
	default:
		l.pack, err = d.readDWP(e)
	}
	if err == nil {
		d.settle(l)
	}
	return err
}

// Decline settles that c does not exist, unless it is settled already.
func (d *Data) Decline(c elffile.Companion) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if l := d.undecided(c); l != nil {
		d.settle(l)
	}
}

func (d *Data) settle(l *link) {
	l.settled = true
	d.mayWant.Store(d.mayWantAlt() || d.maySplit())
}

// altFile returns the file into which dwz moved what several programs share.
func (d *Data) altFile() (*file, error) {
	if d.alt == nil {
		var name, id, checksum []byte
		if b := d.elf.Link(".gnu_debugaltlink"); b != nil {
			name, id, _ = bytes.Cut(b, []byte{0})
		} else {
			name, checksum = supplementary(d.elf)
		}
		if len(id) == 0 && len(checksum) == 0 {
			return nil, elffile.Errorf(".gnu_debugaltlink", 0, "entries refer to a dwz file, but no link identifies it")
		}
		d.alt = &link{Companion: elffile.Companion{Kind: elffile.AltFile, Name: string(name), BuildID: buildid.ID(id)}, checksum: checksum}
	}
	if d.alt.file == nil {
		return nil, fmt.Errorf("dwz file %q: %w", d.alt.Name, fs.ErrNotExist)
	}
	return d.alt.file, nil
}

// readAlt checks a dwz file, and drops what was decoded without it.
func (d *Data) readAlt(e *elffile.File, checksum []byte) (*file, error) {
	if _, got := supplementary(e); len(checksum) > 0 && !bytes.Equal(got, checksum) {
		return nil, fmt.Errorf("%w: its checksum is %x, want %x", elffile.ErrMismatch, got, checksum)
	}
	d.main.origins = nil
	for _, u := range d.main.units {
		u.lines = nil
		if u.scopes != nil {
			clear(u.scopes.funcs)
		}
	}
	return d.newFile(e, ""), nil
}

// supplementary reads .debug_sup, DWARF 5's form of .gnu_debugaltlink.
func supplementary(e *elffile.File) (name, checksum []byte) {
	c := cursor{Data: e.Link(".debug_sup")}
	c.Skip(3) // the version, and which of the two files this is
	name = c.CString()
	return name, c.Bytes(c.ULEB())
}
