package symbolize

import "github.com/perfsym/perfsym/symbolize/internal/miss"

// A Reason says why a frame has no name. The zero Reason means that it has
// one. More reasons may be added.
type Reason uint8

// The reasons for a frame to have no name.
const (
	Unmapped     = Reason(miss.Unmapped)     // no recorded map holds the address
	NoFile       = Reason(miss.NoFile)       // the mapped file was not found
	WrongBuildID = Reason(miss.WrongBuildID) // the file found has another build ID
	ChangedFile  = Reason(miss.ChangedFile)  // the file at the path is not the one that was mapped
	BadFile      = Reason(miss.BadFile)      // the file cannot be read as ELF
	Stripped     = Reason(miss.Stripped)     // the file lacks its full symbol table
	NoSymbol     = Reason(miss.NoSymbol)     // no symbol of the file holds the address
	NoKernel     = Reason(miss.NoKernel)     // no symbols of the recorded kernel were found
	HiddenKernel = Reason(miss.HiddenKernel) // the kernel hid its addresses
	Guest        = Reason(miss.Guest)        // the address is a virtual machine's or a hypervisor's
	NoJITFile    = Reason(miss.NoJITFile)    // anonymous memory, and neither a jitdump nor a perf map was found
	NoJITSymbol  = Reason(miss.NoJITSymbol)  // the jitdump and the perf map list no function there at that time
	JITClock     = Reason(miss.JITClock)     // several JIT functions held the address, and the clocks do not tell which
	NoStack      = Reason(miss.NoStack)      // the frame stands for a wait whose stack was not recorded
	NotCaller    = Reason(miss.NotCaller)    // the call chain holds a word that cannot be a return address
	JITBehind    = Reason(miss.JITBehind)    // the runtime had not yet written the part of its jitdump that would tell
)

// String returns a short word for r that never changes, such as "no-file".
func (r Reason) String() string { return miss.Reason(r).String() }
