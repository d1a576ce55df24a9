package records

import "github.com/perfsym/perfsym/perfdata"

// IsGuest reports whether a mode is one of a virtual machine.
func IsGuest(m perfdata.Mode) bool {
	return m == perfdata.ModeGuestKernel || m == perfdata.ModeGuestUser
}
