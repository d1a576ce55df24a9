package symbolize

import (
	"cmp"
	"slices"

	"github.com/perfsym/perfsym/maps"
)

// A Summary says how much of a recording got names, and why the rest did not.
type Summary struct {
	Samples int64
	Lost    int64 // samples and other records that the kernel dropped
	Frames  int64 // in all the samples' stacks, inlined calls aside
	Named   int64 // those of them that have a symbol
	Gaps    []Gap // the others, by cause; the largest first
}

// A Gap counts the frames that lack a name for one cause.
type Gap struct {
	Path   string // of the file or memory that holds them; empty if unmapped
	Reason Reason
	Frames int64
	Advice string // the cause in words, and the next step
}

// Summary describes the samples read so far. It may be called after Close.
func (r *Reader) Summary() Summary {
	s := Summary{Samples: r.samples, Lost: r.stream.Lost(), Frames: r.frames.used, Named: r.frames.used}
	for _, g := range r.frames.gaps.list {
		if g.Frames > 0 {
			s.Named -= g.Frames
			s.Gaps = append(s.Gaps, g)
		}
	}
	slices.SortStableFunc(s.Gaps, func(a, b Gap) int { return cmp.Compare(b.Frames, a.Frames) })
	return s
}

// gaps numbers the causes of unnamed frames, from 1.
type gaps struct {
	list  []Gap
	index map[gapKey]int32
}

type gapKey struct {
	path   string
	reason Reason
}

// number returns the number of the gap that f belongs to, or 0 if it is named.
func (g *gaps) number(f *Frame, advice func(*maps.DSO, Reason) string) int32 {
	if f.Reason == 0 {
		return 0
	}
	key := gapKey{reason: f.Reason}
	var dso *maps.DSO
	if f.Map != nil {
		dso = f.Map.DSO
		key.path = dso.Path
	}
	n := g.index[key]
	if n == 0 {
		if g.index == nil {
			g.index = make(map[gapKey]int32)
		}
		g.list = append(g.list, Gap{Path: key.path, Reason: f.Reason, Advice: advice(dso, f.Reason)})
		n = int32(len(g.list))
		g.index[key] = n
	}
	return n
}
