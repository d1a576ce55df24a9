package symbolize

import (
	"errors"

	"github.com/perfsym/perfsym/perfdata"
)

// A pc is one address of a stack, not yet named.
type pc struct {
	addr   uint64
	mode   perfdata.Mode
	caller bool // addr is a return address
}

var errJunkChain = errors.New("some call chains hold junk, and end there; code without frame pointers causes this, and --call-graph dwarf avoids it")

// appendChain appends the sampled address of s and the callers in its call
// chain. It reports false if junk ended the chain.
func appendChain(chain []pc, s *perfdata.Sample) (_ []pc, whole bool) {
	leaf := sampledPC(s)
	chain = append(chain, leaf)
	mode := leaf.mode
	sampled := mode
	// The first address after a marker is where the processor was, not a
	// return address. The first of all stands for the sampled address, but
	// with a precise event it can be a little later, even in the kernel.
	first, leafPending := true, true
	for _, addr := range s.Callchain {
		if addr >= perfdata.ContextMax {
			switch addr {
			case perfdata.ContextKernel:
				mode = perfdata.ModeKernel
			case perfdata.ContextUser:
				mode = perfdata.ModeUser
			case perfdata.ContextHypervisor:
				mode = perfdata.ModeHypervisor
			case perfdata.ContextGuest, perfdata.ContextGuestKernel:
				mode = perfdata.ModeGuestKernel
			case perfdata.ContextGuestUser:
				mode = perfdata.ModeGuestUser
			case perfdata.ContextUserDeferred:
				return chain, true // a cookie follows, not an address
			default:
				return chain, false
			}
			first = true
			continue
		}
		switch {
		case !leafPending:
		case s.IP == 0:
			chain[len(chain)-1] = pc{addr: addr, mode: mode} // the event samples no address
			first, leafPending = false, false
			continue
		case mode == sampled:
			first, leafPending = false, false
			continue
		case sampled == perfdata.ModeUser:
			continue
		}
		chain = append(chain, pc{addr, mode, !first})
		first, leafPending = false, false
	}
	return chain, true
}

// sampledPC returns the address at which s was taken.
func sampledPC(s *perfdata.Sample) pc {
	if s.Mode == perfdata.ModeUnknown {
		return pc{addr: s.IP, mode: perfdata.ModeUser}
	}
	return pc{addr: s.IP, mode: s.Mode}
}
