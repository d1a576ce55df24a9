package callers

import (
	"errors"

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
			chain[len(chain)-1] = PC{Addr: addr, Mode: mode} // the event samples no address
			first, leafPending = false, false
			continue
		case mode == sampled:
			first, leafPending = false, false
			continue
		case sampled == perfdata.ModeUser:
			continue
		}
		chain = append(chain, PC{Addr: addr, Mode: mode, Caller: !first})
		first, leafPending = false, false
	}
	return chain, true
}

// Sampled returns the address at which s was taken.
func Sampled(s *perfdata.Sample) PC {
	if s.Mode == perfdata.ModeUnknown {
		return PC{Addr: s.IP, Mode: perfdata.ModeUser}
	}
	return PC{Addr: s.IP, Mode: s.Mode}
}
