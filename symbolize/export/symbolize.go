package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// SymbolizePprof gives functions and lines to the locations of p that have none,
// in programs, libraries, the kernel and its modules. It finds their files as
// [symbolize.Symbolizer.Mapped] does; a nil Symbolizer has the default options.
// Names that p already has are kept, and on an error p is left as it was.
//
// The summary counts as Frames the locations that lacked a name.
func SymbolizePprof(ctx context.Context, sym *symbolize.Symbolizer, p *profile.Profile) (symbolize.Summary, error) {
	if p == nil {
		return symbolize.Summary{}, errors.New("export: the profile is nil")
	}
	if err := p.CheckValid(); err != nil {
		return symbolize.Summary{}, fmt.Errorf("export: the profile is not valid: %w", err)
	}
	if sym == nil {
		sym = symbolize.NewSymbolizer(nil)
		defer sym.Close()
	}
	described := make(map[*profile.Mapping]*maps.Map)
	for _, m := range p.Mapping {
		described[m] = mapOf(m)
	}
	bare := slices.DeleteFunc(slices.Clone(p.Location), hasName)
	found := make([]symbolize.Frame, len(bare))
	for i, l := range bare {
		// The writer of a profile has already moved each return address into its call.
		found[i] = symbolize.Frame{Addr: l.Address, Map: described[l.Mapping]}
	}
	if err := sym.Mapped(ctx, found); err != nil {
		return symbolize.Summary{}, err
	}
	setLines(p, bare, found)
	return summarize(found), nil
}

// hasName reports whether l has a function, other than the stand-in that
// [Pprof] gives to a frame without a symbol.
func hasName(l *profile.Location) bool {
	return slices.ContainsFunc(l.Line, func(line profile.Line) bool {
		f := line.Function
		isStandIn := f.SystemName == "" && f.Filename == "" && strings.HasPrefix(f.Name, "[") && strings.HasSuffix(f.Name, "]")
		return f.Name+f.SystemName != "" && !isStandIn
	})
}

// mapOf returns the map that a recording would have for m.
func mapOf(m *profile.Mapping) *maps.Map {
	id, err := buildid.Parse(m.BuildID)
	if err != nil {
		id = buildid.ID(m.BuildID) // of some other kind, which no file will match
	}
	out := &maps.Map{Start: m.Start, Size: max(m.Limit, m.Start) - m.Start, Offset: m.Offset}
	out.DSO = &maps.DSO{Path: cmp.Or(m.File, m.BuildID), BuildID: id}
	out.DSO.Kind = maps.KindOf(out.DSO.Path)
	switch {
	case locate.IsKernel(m.File):
		// perf's offset is the address of the symbol that the name ends in. Other
		// writers start the mapping there.
		out.DSO.Kind = maps.Kernel
		if m.File != frames.FileName(m.File) && m.Offset-m.Start >= out.Size {
			out.Offset = m.Start
		}
	case m.Start >= 1<<63 && m.File != "[vsyscall]" && locate.IsModule(m.File):
		out.DSO.Kind, out.Offset = maps.Module, 0
	case jit.IsMarker(m.File) || jit.IsMap(m.File):
		out.DSO.Kind = maps.JIT
	case m.Start == 0 && m.Limit == math.MaxUint64:
		out.Size = 0 // a stand-in, which does not say what its addresses count from
	}
	return out
}

// setLines gives the locations the names of their frames, and renews the table
// of functions.
func setLines(p *profile.Profile, locations []*profile.Location, found []symbolize.Frame) {
	functions := make(map[profile.Function]*profile.Function)
	for _, f := range p.Function {
		functions[profile.Function{Name: f.Name, SystemName: f.SystemName, Filename: f.Filename, StartLine: f.StartLine}] = f
	}
	for i, l := range locations {
		f := &found[i]
		if f.Symbol == nil {
			continue
		}
		m, lines := l.Mapping, slices.Clone(f.Lines)
		m.HasFunctions = true
		if len(lines) > 0 {
			m.HasFilenames, m.HasLineNumbers, m.HasInlineFrames = true, true, true
		} else {
			lines = slices.Grow(lines, 1)[:1]
		}
		outer := &lines[len(lines)-1]
		outer.Func, outer.Mangled = f.Symbol.Name, f.Symbol.Mangled
		l.Line = nil
		for _, line := range lines {
			key := profile.Function{
				Name: escape.String(cmp.Or(line.Func, frames.Unknown)), SystemName: escape.String(line.Mangled),
				Filename: escape.String(line.File), StartLine: int64(line.StartLine),
			}
			if functions[key] == nil {
				functions[key] = new(key)
			}
			l.Line = append(l.Line, profile.Line{Function: functions[key], Line: int64(line.Line), Column: int64(line.Column)})
		}
	}

	p.Function = nil
	listed := make(map[*profile.Function]bool)
	for _, l := range p.Location {
		for _, line := range l.Line {
			if f := line.Function; !listed[f] {
				listed[f], p.Function = true, append(p.Function, f)
				f.ID = uint64(len(p.Function))
			}
		}
	}
}

func summarize(found []symbolize.Frame) symbolize.Summary {
	s := symbolize.Summary{Frames: int64(len(found))}
	index := make(map[symbolize.Gap]int)
	for _, f := range found {
		if f.Symbol != nil {
			s.Named++
			continue
		}
		gap := symbolize.Gap{Reason: f.Reason}
		var dso *maps.DSO
		if f.Map != nil {
			dso, gap.Path = f.Map.DSO, f.Map.DSO.Path
		}
		n, ok := index[gap]
		if !ok {
			n = len(s.Gaps)
			index[gap] = n
			gap.Advice = miss.Miss{Reason: miss.Reason(f.Reason)}.Advice(dso)
			if f.Reason == symbolize.NoJITFile {
				gap.Advice = "JIT code is named only from a recording, since a profile does not say what was where at which time"
			}
			s.Gaps = append(s.Gaps, gap)
		}
		s.Gaps[n].Frames++
	}
	slices.SortStableFunc(s.Gaps, func(a, b symbolize.Gap) int { return cmp.Compare(b.Frames, a.Frames) })
	return s
}
