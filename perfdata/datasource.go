package perfdata

import "strings"

// A DataSource says how a memory access was served. It is the kernel's
// perf_mem_data_src, as [Sample.DataSrc] holds it. Each of its methods that
// returns text gives "" for what the processor did not tell.
type DataSource uint64

// words joins the names of the bits that are set from the given one on. An empty
// name leaves a bit out, as for the one that means "not available".
func (d DataSource) words(shift int, names ...string) string {
	var set []string
	for i, name := range names {
		if d>>(shift+i)&1 != 0 && name != "" {
			set = append(set, name)
		}
	}
	return strings.Join(set, " ")
}

func joinWords(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

// Op returns the kind of access: "load", "store", "prefetch" or "exec".
func (d DataSource) Op() string { return d.words(0, "", "load", "store", "prefetch", "exec") }

// Level returns where the data were sought and whether they were there, as in
// "L1 hit" or "remote RAM hit".
func (d DataSource) Level() string {
	// Since Linux 4.14 a number stands beside the older bits, and says more.
	place := [16]string{1: "L1", "L2", "L3", "L4", "L2-MHB", "MSC", "L0", "uncached", "CXL", "I/O", "cache", "LFB", "RAM", "PMEM"}[d>>33&15]
	if place == "" {
		place = d.words(8, "L1", "LFB", "L2", "L3", "RAM", "remote RAM", "far remote RAM", "remote cache", "far remote cache", "I/O", "uncached")
	} else {
		place = joinWords(d.words(37, "remote"), place)
	}
	return joinWords(place, d.words(6, "hit", "miss"))
}

// Snoop returns what the other caches answered: "none", "hit", "miss", "hitm" for
// a hit in a modified line, "forward" or "peer".
func (d DataSource) Snoop() string {
	return joinWords(d.words(19, "", "none", "hit", "miss", "hitm"), d.words(38, "forward", "peer"))
}

// TLB returns how the address was translated, as in "L1 L2 hit" or "walker miss".
func (d DataSource) TLB() string {
	return joinWords(d.words(29, "L1", "L2", "walker", "fault"), d.words(27, "hit", "miss"))
}

// Locked reports whether the access was part of an atomic operation.
func (d DataSource) Locked() bool { return d>>25&1 != 0 }
