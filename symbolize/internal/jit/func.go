package jit

import (
	"errors"
	"io/fs"

	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A Func is a JIT function at one address.
type Func struct {
	*Placed
	dump   *dump  // nil if it is from a perf map
	reread *table // its line table, if the dump did not keep that and it has been read
}

// Placed is the part of a [Func] that frames point into. It does not lead back
// to the index of a jitdump, which can therefore go with its process.
type Placed struct {
	// Map covers the function. If it is from a jitdump, the offset is that of
	// its code in the file.
	Map *maps.Map
	objfile.Symbol

	// Frames counts what its user has made for the function, and can drop with it.
	Frames int

	exact bool
	// disputed says that the perf map also lists another name at some of its
	// addresses.
	disputed bool
}

func (t *Tracker) newPlaced(m *maps.Map, name string) *Placed {
	if t.MergeTiers {
		name = mergeTiers(name)
	}
	return &Placed{Map: m, Symbol: objfile.Symbol{Name: name, Mangled: name, Addr: m.Start, Size: m.Size}}
}

// newMap returns a map of the code of an entry.
func (d *dump) newMap(e *entry) *maps.Map {
	if len(d.spare) == 0 {
		d.spare = make([]maps.Map, 12) // just fills one of the allocator's sizes
	}
	m := &d.spare[0]
	*m, d.spare = maps.Map{Start: e.addr, Size: e.size, Offset: uint64(e.code), DSO: d.dso}, d.spare[1:]
	return m
}

// place returns the function of an entry, at m. Unless exact is set, only the
// name is known to be right, and the function has no lines.
func (d *dump) place(e *entry, m *maps.Map, exact bool) Func {
	p := d.owner.tracker.newPlaced(m, e.name)
	p.exact = exact
	return Func{Placed: p, dump: d}
}

// overlaid returns the function of an overlay of d. It is made when first asked
// for, so code that is never sampled costs only its map. It is nil if the function
// was replaced long ago.
func (d *dump) overlaid(m *maps.Map) *Func {
	e := d.loadAt(m.Offset)
	if e == nil {
		return nil
	}
	if e.overlay == nil {
		e.overlay = new(d.place(e, m, true))
	}
	if e.overlay.Map == m {
		return e.overlay
	}
	if d.moved == nil {
		d.moved = make(map[*maps.Map]*Func)
	}
	if d.moved[m] == nil {
		d.moved[m] = new(d.place(e, m, true))
	}
	return d.moved[m]
}

// maxFuncs bounds the functions that a dump keeps for reuse.
const maxFuncs = 1 << 16

type funcKey struct {
	seq   uint64
	exact bool
}

// function is like place, but gives the same entry the same function.
func (d *dump) function(e *entry, exact bool) *Func {
	f := d.funcs[funcKey{e.seq, exact}]
	if f == nil {
		if d.funcs == nil || len(d.funcs) == maxFuncs {
			d.funcs = make(map[funcKey]*Func)
		}
		f = new(d.place(e, d.newMap(e), exact))
		d.funcs[funcKey{e.seq, exact}] = f
	}
	return f
}

// Exact reports whether the code and the lines in a jitdump are known to be
// those of f. Otherwise only its name is.
func (f *Placed) Exact() bool { return f.exact }

// Source returns where f's jitdump was found.
func (f *Func) Source() (root fs.FS, name string) { return f.dump.file.root, f.dump.file.name }

// Identity returns the PID and the number that the jitdump gives f. It needs
// [Config.KeepAll].
func (f *Func) Identity() (pid int, index uint64) {
	e := f.dump.loadAt(f.Map.Offset)
	return int(e.pid), e.index
}

// Header returns the header of f's jitdump.
func (f *Func) Header() jitdump.Header { return f.dump.header }

var errNoCode = errors.New("a perf map holds no code")

// Code reads f's machine code, as the runtime dumped it.
func (f *Func) Code() ([]byte, error) {
	if f.dump == nil {
		return nil, errNoCode
	}
	code := make([]byte, f.Map.Size)
	if n, err := f.dump.file.readNear(code, int64(f.Map.Offset)); n < len(code) {
		return nil, err
	}
	return code, nil
}

// Unwind reads f's unwind data. It returns nil if there is none.
func (f *Func) Unwind() *jitdump.Unwind {
	if f.dump == nil {
		return nil
	}
	e := f.dump.loadAt(f.Map.Offset)
	if e == nil {
		return nil
	}
	u, _ := f.record(e.unwind).(*jitdump.Unwind)
	return u
}

// record reads again a record that describes f. It returns nil if there is
// none, or if the file has changed since it was indexed.
func (f *Func) record(x extent) jitdump.Record {
	if x.size == 0 {
		return nil
	}
	d := f.dump
	rec, err := d.header.RecordAt(nearReader{&d.file}, int64(f.Map.Offset)-int64(x.back), int64(x.size))
	if err != nil {
		return nil
	}
	return rec
}
