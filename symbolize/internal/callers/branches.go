package callers

import (
	"bytes"
	"strconv"

	"github.com/perfsym/perfsym/perfdata"
)

// addBranchCalls replaces the callers in the user part of chain with the open
// calls that the processor's last branch records hold, newest first.
func addBranchCalls(chain []PC, calls []perfdata.Branch) []PC {
	// The leaf is the address where the thread was, if that is known. The
	// target of the last call may be only a stub that jumped there.
	if leaf := userStart(chain); leaf < len(chain) {
		chain = chain[:leaf+1]
	} else if calls[0].To != 0 {
		chain = append(chain, PC{Addr: calls[0].To, Mode: perfdata.ModeUser})
	}
	for _, call := range calls {
		if call.From == 0 {
			break // an unused register
		}
		// This is the call itself, not a return address.
		chain = append(chain, PC{Addr: call.From, Mode: perfdata.ModeUser})
	}
	return chain
}

// branchDepth returns how many calls the processor's branch records can hold.
func branchDepth(info *perfdata.Info) int {
	// HEADER_CPU_PMU_CAPS is a count, then names and values in turn. Each is
	// padded with zeros and follows its length.
	const cpuPMUCaps, deepest = 28, 32
	caps := info.Features[cpuPMUCaps]
	caps = caps[min(len(caps), 4):]
	next := func() []byte {
		if len(caps) < 4 {
			caps = nil
			return nil
		}
		end := 4 + min(uint64(info.ByteOrder.Uint32(caps)), uint64(len(caps)-4))
		s := caps[4:end]
		caps = caps[end:]
		return bytes.TrimRight(s, "\x00")
	}
	for len(caps) > 0 {
		if name, value := next(), next(); string(name) == "branches" {
			if n, err := strconv.Atoi(string(value)); err == nil && n > 0 {
				return n
			}
		}
	}
	return deepest
}
