package jit

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// An Ask qualifies a question to [Process.Resolve].
type Ask uint8

const (
	// Unnamed says that the file mapped at the address has no name for it, so
	// perf maps and late loads may fill in.
	Unnamed Ask = 1 << iota
	// CodeOnly asks only the sources that hold code, which are the jitdumps.
	CodeOnly
)

// Resolve returns the JIT function at an address of p at a time, to which p must
// have been advanced. under is the map that the address space has there, or nil.
//
//   - An overlay names itself: the function's Map is under.
//   - In anonymous or unmapped memory the jitdumps win, and the perf maps fill
//     in what they lack.
//   - In a file's map only an untimed jitdump wins, as its overlays would have.
//     With [Unnamed], all sources are asked as in anonymous memory.
//
// With no function, the reason is NoJITFile, NoJITSymbol, JITClock or JITBehind, or
// 0 if the address is left to its file. Only [CodeOnly] reports JITClock in a file's
// map too, since the code there is then in doubt.
//
// Resolve reads files and fills caches, so it is for the Tracker's goroutine.
func (p *Process) Resolve(addr, time uint64, under *maps.Map, ask Ask) (*Func, miss.Reason) {
	f, reason := p.resolve(addr, time, under, ask)
	if f != nil && f.dump != nil && ask&CodeOnly == 0 && p.Behind(time) && p.isGenerated(addr) {
		return p.resolveBehind(addr, time)
	}
	return f, reason
}

func (p *Process) resolve(addr, time uint64, under *maps.Map, ask Ask) (*Func, miss.Reason) {
	if under != nil && under.DSO.Kind == maps.JIT {
		if d := p.dumpOf(under.DSO); d != nil {
			if f := d.overlaid(under); f != nil {
				return f, 0
			}
		}
		return nil, miss.NoJITSymbol // of the program before an exec
	}
	inFile := under != nil && under.DSO.Kind != maps.Anon
	fileFirst := inFile && ask&Unnamed == 0
	if fileFirst && !p.Untimed() {
		return nil, 0
	}
	f, reason := p.findInDumps(addr, time, under)
	if f == nil && reason != miss.JITClock && !fileFirst && ask&CodeOnly == 0 {
		var listed bool
		f, listed = p.findInMaps(addr, time, under)
		if listed {
			reason = miss.NoJITSymbol
		}
	}
	if f != nil || inFile && (reason != miss.JITClock || ask&CodeOnly == 0) {
		return f, 0
	}
	return nil, reason
}

func (p *Process) dumpOf(dso *maps.DSO) *dump {
	if len(p.dumps) > 0 && p.dumps[0].dso == dso { // nearly always
		return p.dumps[0]
	}
	if d := p.byDSO[dso]; d != nil {
		return d
	}
	for _, in := range p.inherited {
		if in.dso == dso {
			return in.dump
		}
	}
	return nil
}

// findInDumps asks the jitdumps about an address that no overlay holds.
func (p *Process) findInDumps(addr, time uint64, under *maps.Map) (*Func, miss.Reason) {
	var found *Func
	reason := miss.NoJITFile
	for d, until := range p.allDumps {
		if found != nil && d.owner != found.dump.owner {
			break // a process's own code hides what it inherited
		}
		reason = miss.NoJITSymbol
		f, ambiguous := d.find(p, addr, time, until)
		if f != nil && !p.admits(addr, f.Placed, under) {
			continue
		}
		if ambiguous && p.admits(addr, nil, under) || f != nil && found != nil && f.Name != found.Name {
			return nil, miss.JITClock
		}
		found = cmp.Or(found, f)
	}
	if found != nil {
		return found, 0
	}
	return nil, reason
}

// admits reports whether f, which no replay vouches for, can be the code at
// addr. In a file's map it can only if it lies wholly inside, and if nothing
// else was there before the file.
func (p *Process) admits(addr uint64, f *Placed, under *maps.Map) bool {
	if under == nil || under.DSO.Kind == maps.Anon {
		return true
	}
	if _, _, ok := p.retired.Find(addr); ok {
		return false
	}
	return f == nil || f.Map.Start >= under.Start && f.Map.Size <= under.Size-(f.Map.Start-under.Start)
}

// MayFillIn reports whether it is worth asking Resolve with [Unnamed] at all.
func (p *Process) MayFillIn(time uint64) bool {
	hasFile := func(m ancestorMap) bool { return m.refresh(time) }
	return p.marked() || p.ownMap().refresh(time) || p.owesRefusal() || slices.ContainsFunc(p.ancestors, hasFile)
}

// HasFiles reports whether p or an ancestor mapped a jitdump, or p has a perf
// map. If one cannot be read, a warning says so.
func (p *Process) HasFiles(time uint64) bool {
	own := p.ownMap()
	return p.marked() || own.refresh(time) || !errors.Is(own.err, fs.ErrNotExist) && !errors.Is(own.err, errRefuted)
}

func (p *Process) marked() bool { return len(p.dumps)+len(p.inherited) > 0 }
