package armspe

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// Events is the set of things that happened to an operation.
type Events uint64

// The events. Each comment gives the name that String and ParseEvents use.
const (
	Exception        Events = 1 << 0  // exception
	Retired          Events = 1 << 1  // retired
	L1DAccess        Events = 1 << 2  // l1d-access
	L1DMiss          Events = 1 << 3  // l1d-miss
	TLBAccess        Events = 1 << 4  // tlb-access
	TLBMiss          Events = 1 << 5  // tlb-miss
	NotTaken         Events = 1 << 6  // not-taken
	BranchMiss       Events = 1 << 7  // branch-miss
	LLCAccess        Events = 1 << 8  // llc-access
	LLCMiss          Events = 1 << 9  // llc-miss
	RemoteAccess     Events = 1 << 10 // remote-access
	Misaligned       Events = 1 << 11 // misaligned
	PartialPredicate Events = 1 << 17 // partial-predicate
	EmptyPredicate   Events = 1 << 18 // empty-predicate
)

// eventNames has the name of each bit.
var eventNames = func() [64]string {
	names := [64]string{
		"exception", "retired", "l1d-access", "l1d-miss", "tlb-access", "tlb-miss",
		"not-taken", "branch-miss", "llc-access", "llc-miss", "remote-access", "misaligned",
		17: "partial-predicate", 18: "empty-predicate",
	}
	for i, name := range names {
		if name == "" {
			names[i] = "bit" + strconv.Itoa(i)
		}
	}
	return names
}()

// String returns the names of the events, joined by commas, or "none". A bit
// without a name is written as "bit12".
func (e Events) String() string {
	if e == 0 {
		return "none"
	}
	var names []string
	for ; e != 0; e &= e - 1 {
		names = append(names, eventNames[bits.TrailingZeros64(uint64(e))])
	}
	return strings.Join(names, ",")
}

// ParseEvents is the inverse of [Events.String]. It also takes "cache-miss"
// for the misses at both levels, and "mispredict" for "branch-miss".
func ParseEvents(list string) (Events, error) {
	var e Events
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		name = strings.TrimSpace(name)
		switch name {
		case "none":
		case "cache-miss":
			e |= L1DMiss | LLCMiss
		case "mispredict":
			e |= BranchMiss
		default:
			i := slices.Index(eventNames[:], name)
			if i < 0 {
				const named = Misaligned<<1 - 1 | PartialPredicate | EmptyPredicate
				return 0, fmt.Errorf("armspe: unknown event %q; the events are cache-miss,mispredict,%v", name, named)
			}
			e |= 1 << i
		}
	}
	return e, nil
}
