package callers

import (
	"errors"
	"slices"

	"github.com/perfsym/perfsym/perfdata"
)

// A PC is one address of a stack, not yet named.
type PC struct {
	Addr   uint64
	Mode   perfdata.Mode
	Caller bool // Addr is a return address
	// Unwound says that unwinding found the address, and has checked it.
	Unwound bool
}

// Target returns the address to look up for p: for a return address, the last
// byte of the call.
func (p PC) Target() uint64 {
	if p.Caller {
		return p.Addr - 1
	}
	return p.Addr
}

var errJunkChain = errors.New("some call chains hold junk, and end there; code without frame pointers causes this, and --call-graph dwarf avoids it")

// appendChain appends the sampled address of s and the callers in its call
// chain. It reports false if junk ended the chain.
func appendChain(chain []PC, s *perfdata.Sample) (_ []PC, whole bool) {
	leaf := Sampled(s)
	chain = append(chain, leaf)
	mode := leaf.Mode
	sampled := mode
	// The first address after a marker is where the processor was, not a
	// return address. The first of all stands for the sampled address, but
	// with a precise event it can be a little later, even in the kernel.
	first, leafPending := true, true
	for rest := s.Callchain; len(rest) > 0; {
		addr := rest[0]
		if addr < perfdata.ContextMax && !first {
			chain, rest = appendCallers(chain, rest, mode)
			continue
		}
		rest = rest[1:]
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
			chain[len(chain)-1] = PC{Addr: addr, Mode: mode} // the event samples no address
			first, leafPending = false, false
			continue
		case mode == sampled:
			first, leafPending = false, false
			continue
		case sampled == perfdata.ModeUser:
			continue
		}
		chain = append(chain, PC{Addr: addr, Mode: mode})
		first, leafPending = false, false
	}
	return chain, true
}

// appendCallers appends the return addresses up to the next marker, and returns the rest.
func appendCallers(chain []PC, addrs []uint64, mode perfdata.Mode) (_ []PC, rest []uint64) {
	chain = slices.Grow(chain, len(addrs))
	added := chain[len(chain):][:len(addrs)]
	n := 0
	for ; n < len(addrs) && addrs[n] < perfdata.ContextMax; n++ {
		added[n] = PC{Addr: addrs[n], Mode: mode, Caller: true}
	}
	return chain[:len(chain)+n], addrs[n:]
}

// Sampled returns the address at which s was taken.
func Sampled(s *perfdata.Sample) PC {
	if s.Mode == perfdata.ModeUnknown {
		return PC{Addr: s.IP, Mode: perfdata.ModeUser}
	}
	return PC{Addr: s.IP, Mode: s.Mode}
}
