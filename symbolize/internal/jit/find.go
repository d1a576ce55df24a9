package jit

import (
	"errors"
	"io/fs"

	"github.com/perfsym/perfsym/maps"
)

// A Miss says why no function was found.
type Miss int

// The reasons for a miss.
const (
	NoFile    Miss = iota + 1 // the process has neither a jitdump nor a perf map
	NoEntry                   // its files list nothing there at that time
	Ambiguous                 // several functions held the address, and the clocks do not tell which
)

// Overlay returns the function behind an overlay that Advance made, in p or in
// an ancestor. It returns nil for any other map.
func (p *Process) Overlay(m *maps.Map) *Func {
	if d := p.dumpOf(m.DSO); d != nil {
		return &Func{placedOf(m), d}
	}
	return nil
}

func (p *Process) dumpOf(dso *maps.DSO) *dump {
	for _, d := range p.dumps {
		if d.dso == dso {
			return d
		}
	}
	for _, in := range p.inherited {
		if in.dso == dso {
			return in.dump
		}
	}
	return nil
}

// Find returns the function at an address that no overlay holds. under is the
// map that does hold it, if any. The jitdumps win, and the perf maps fill in
// what they lack.
func (p *Process) Find(addr, time uint64, under *maps.Map) (*Func, Miss) {
	f, miss := p.FindDump(addr, time, under)
	if f != nil || miss == Ambiguous {
		return f, miss
	}
	if f, listed := p.findInMaps(addr, time, under); f != nil {
		return f, 0
	} else if listed {
		miss = NoEntry
	}
	return nil, miss
}

// FindDump is like Find, but it asks only the jitdumps.
func (p *Process) FindDump(addr, time uint64, under *maps.Map) (*Func, Miss) {
	miss := NoFile
	for d, until := range p.allDumps {
		miss = NoEntry
		f, ambiguous := d.find(p, addr, time, until)
		if ambiguous && p.admits(addr, nil, under) {
			return nil, Ambiguous
		}
		if f != nil && p.admits(addr, f.Placed, under) {
			return f, 0
		}
	}
	return nil, miss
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

// Flags says how to make the common runtimes describe their code.
const Flags = "node --perf-prof, python -X perf_jit, DOTNET_PerfMapEnabled=1, " +
	"java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, ENABLE_JITPROFILING=1 (Julia), " +
	"erl +JPperf true, php -d opcache.jit_debug=32"

// ClockAdvice explains a miss of Ambiguous.
const ClockAdvice = "several JIT functions held the same address, and the jitdump's clock is not the recording's; record with -k mono"

// HasFiles reports whether p or an ancestor mapped a jitdump, or p has a perf
// map. If one cannot be read, a warning says so.
func (p *Process) HasFiles(time uint64) bool {
	own := p.ownMap()
	return p.marked() || own.refresh(time) || !errors.Is(own.err, fs.ErrNotExist)
}

func (p *Process) marked() bool { return len(p.dumps)+len(p.inherited) > 0 }
