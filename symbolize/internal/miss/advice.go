package miss

import (
	"cmp"

	"github.com/perfsym/perfsym/maps"
)

// ClockAdvice explains [JITClock].
const ClockAdvice = "several JIT functions held the same address, and the jitdump's clock is not the recording's; record with -k mono"

// walkAdvice says how to get stacks that do not go astray.
const walkAdvice = "build with -fno-omit-frame-pointer, or record with --call-graph dwarf"

// Advice returns the text of m or, if it has none, what is usually behind its
// reason. The address is in dso, which is nil if no map holds it.
func (m Miss) Advice(dso *maps.DSO) string {
	if m.Text != "" {
		return m.Text
	}
	switch r := m.Reason; {
	case r == NoJITFile:
		return "JIT code with no jitdump or perf map; if the file was moved, give Options.JITDirs"
	case r == JITBehind:
		return "the jitdump did not catch up with the runtime, which may have put a new function in the place of an old one; " +
			"record to a file until the program exits, or have it write a perf map too (node --perf-basic-prof)"
	case r == NoJITSymbol:
		return "the jitdump and the perf map list no function there, as with a runtime's unnamed stubs or a file that it did not flush; " +
			"let the program exit normally, or have it write both files"
	case r == JITClock:
		return ClockAdvice
	case r == NoStack:
		return "no stack was sampled when these waits began; that takes root or CAP_PERFMON, and " +
			"perfsym record --off-cpu or perf record -e context-switches/period=1/ -g"
	case r == NotCaller:
		return "no call can return to the address, so it is a stray word from a stack that was walked through code without frame pointers; " + walkAdvice
	case r == Guest:
		return "the address is a virtual machine's or a hypervisor's; record inside the guest"
	case r == Unmapped || dso == nil:
		return "no recorded map holds the address, as when a stack was walked through code without frame pointers; " + walkAdvice
	case r == NoFile:
		return "the file was not found; the warning about it gives the next step"
	case r == WrongBuildID || r == ChangedFile:
		return "the file at that path is not the one that ran; the warning about it gives the next step"
	case r == NoKernel || r == HiddenKernel:
		return "no symbols were found that fit this kernel; the warning about it gives the next step"
	case r == Stripped:
		return "the file is stripped, and no debug file was found; install its debug package"
	case r == NoSymbol && dso.Kind != maps.File:
		return "no function of the kernel holds the address, as with code that it generates or has freed; there is nothing to install"
	case r == NoSymbol:
		return "no symbol of the file holds the address, as when a stack was walked through code without frame pointers or symbols were removed; " +
			"record with --call-graph dwarf, or give a file with all its symbols"
	}
	return "the file is cut or damaged; replace it with a whole copy"
}

// KernelPackage names the package that has the vmlinux of a release, which may
// be unknown.
func KernelPackage(release string) string {
	return "linux-image-" + cmp.Or(release, "RELEASE") + "-dbg (Debian) or kernel-debuginfo (Fedora)"
}
