package symbolize

import "strconv"

// A Reason says why a frame has no name. The zero Reason means that it has
// one. More reasons may be added.
type Reason uint8

// The reasons for a frame to have no name.
const (
	Unmapped     Reason = iota + 1 // no recorded map holds the address
	NoFile                         // the mapped file was not found
	WrongBuildID                   // the file found has another build ID
	ChangedFile                    // the file at the path is not the one that was mapped
	BadFile                        // the file cannot be read as ELF
	Stripped                       // the file lacks its full symbol table
	NoSymbol                       // no symbol of the file holds the address
	NoKernel                       // no symbols of the recorded kernel were found
	HiddenKernel                   // the kernel hid its addresses
	Guest                          // the address is a virtual machine's or a hypervisor's
	NoJITFile                      // anonymous memory, and neither a jitdump nor a perf map was found
	NoJITSymbol                    // the jitdump and the perf map list no function there at that time
	JITClock                       // several JIT functions held the address, and the clocks do not tell which
)

var reasonNames = [...]string{
	0:            "",
	Unmapped:     "unmapped",
	NoFile:       "no-file",
	WrongBuildID: "wrong-build-id",
	ChangedFile:  "changed-file",
	BadFile:      "bad-file",
	Stripped:     "stripped",
	NoSymbol:     "no-symbol",
	NoKernel:     "no-kernel",
	HiddenKernel: "hidden-kernel",
	Guest:        "guest",
	NoJITFile:    "no-jit-file",
	NoJITSymbol:  "no-jit-symbol",
	JITClock:     "jit-clock",
}

// String returns a short word for r that never changes, such as "no-file".
func (r Reason) String() string {
	if int(r) < len(reasonNames) {
		return reasonNames[r]
	}
	return "Reason(" + strconv.Itoa(int(r)) + ")"
}
