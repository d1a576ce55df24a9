package callers

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/unwind"
)

// quirks are the ways in which a recording's call chains are not plain lists of
// return addresses.
type quirks struct {
	calls bool // simpleperf has moved each entry back into its call
	power bool // the kernel puts the link register second
}

// Code answers questions about the functions of a task at a time.
type Code interface {
	// Link returns where the function at p has its return address, on powerpc.
	Link(ctx context.Context, task *replay.Task, time uint64, p PC) unwind.Link
	// SameFunc reports whether a and b are known to lie in one function.
	SameFunc(ctx context.Context, task *replay.Task, time uint64, a, b PC) bool
}

// mend turns the call chain of s into its callers.
func (f *Finder) mend(ctx context.Context, task *replay.Task, s *perfdata.Sample, chain []PC) []PC {
	if f.quirks == nil {
		info := f.Info()
		f.quirks = &quirks{
			calls: bytes.Contains(info.Features[perfdata.FeatureSimpleperfMetaInfo], []byte("simpleperf_version\x00")),
			power: strings.HasPrefix(info.Arch, "ppc") || strings.HasPrefix(info.Arch, "powerpc"),
		}
	}
	switch {
	case f.quirks.calls:
		for i := range chain {
			chain[i].Caller = false
		}
	case f.quirks.power:
		for i := 0; i+1 < len(chain); i++ {
			if !chain[i].Caller && chain[i+1].Caller {
				chain = f.dropStale(ctx, task, s.Time, chain, i)
			}
		}
		// The kernel writes 0 for an entry that it knows to be stale.
		chain = slices.DeleteFunc(chain, func(p PC) bool { return p.Caller && p.Addr == 0 })
	}
	return chain
}

// dropStale mends the two entries of powerpc after chain[leaf], where the processor
// was. The first is the link register, and the second the slot in which the function
// saves that register. Only a function without a frame has a caller in each.
func (f *Finder) dropStale(ctx context.Context, task *replay.Task, time uint64, chain []PC, leaf int) []PC {
	register, slot := leaf+1, leaf+2
	hasSlot := slot < len(chain) && chain[slot].Caller
	link := f.Code.Link(ctx, task, time, chain[leaf])
	switch {
	case link == unwind.Frameless:
	case hasSlot && chain[slot].Addr == 0: // the kernel has judged
	case link == unwind.OnStack && hasSlot, hasSlot && chain[slot].Addr == chain[register].Addr,
		f.Code.SameFunc(ctx, task, time, chain[leaf], chain[register]):
		return slices.Delete(chain, register, register+1)
	case link == unwind.InRegister && hasSlot:
		return slices.Delete(chain, slot, slot+1)
	}
	return chain
}
