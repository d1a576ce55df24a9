package symbolize

import (
	"cmp"
	"slices"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// A Summary says how much of a recording got names, and why the rest did not.
type Summary struct {
	Samples int64
	Lost    int64 // samples and other records that the kernel dropped
	Frames  int64 // in all the samples' stacks, inlined calls aside
	Named   int64 // those of them that have a symbol
	Gaps    []Gap // the others, by cause; the largest first
}

// A Gap counts the frames that lack a name for one cause. After the first 1,024,
// those of one Reason share the Path "[other files]".
type Gap struct {
	Path   string // of the file or memory that holds them; empty if unmapped
	Reason Reason
	Frames int64
	Advice string // the cause in words, and the next step
}

// Summary describes the samples read so far. It may be called after Close.
func (r *Reader) Summary() Summary {
	if r.unmade() {
		return Summary{}
	}
	p := &r.samples
	s := Summary{Samples: p.samples, Lost: p.Lost(), Frames: p.frames, Named: p.frames}
	for _, g := range p.explainedGaps() {
		if g.Frames > 0 {
			s.Named -= g.Frames
			s.Gaps = append(s.Gaps, g)
		}
	}
	slices.SortStableFunc(s.Gaps, largestFirst)
	return s
}

func largestFirst(a, b Gap) int { return cmp.Compare(b.Frames, a.Frames) }

// Past maxGaps, one gap for each reason stands for all further paths.
const (
	maxGaps    = 1 << 10
	otherFiles = "[other files]"
)

// gaps numbers the causes of unnamed frames.
type gaps struct {
	list  []Gap
	index map[gapKey]int32
}

type gapKey struct {
	path   string
	reason miss.Reason
	ran    bool // the address is unmapped, and is not from a walk of the stack
}

// number returns the index of the gap for a frame in m, which may be nil.
func (g *gaps) number(m *maps.Map, why miss.Miss, caller bool) int32 {
	key := gapKey{reason: why.Reason, ran: m == nil && why.Reason == miss.Unmapped && why.Text == "" && !caller}
	var dso *maps.DSO
	if m != nil {
		dso, key.path = m.DSO, m.DSO.Path
	}
	n, ok := g.index[key]
	if !ok && len(g.list) >= maxGaps && !key.ran {
		key.path, why.Text = otherFiles, "too many files lack names to list them all; the reason here is "+why.Reason.String()
		n, ok = g.index[key]
	}
	if !ok {
		if g.index == nil {
			g.index = make(map[gapKey]int32)
		}
		n = int32(len(g.list))
		g.list, g.index[key] = append(g.list, Gap{Path: key.path, Reason: Reason(why.Reason), Advice: why.Advice(dso)}), n
	}
	return n
}
