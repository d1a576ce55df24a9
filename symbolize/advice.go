package symbolize

import (
	"cmp"
	"path"
	"strings"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/maps"
)

// advice says why frames in dso have the given Reason, and what to do about
// it. dso is nil for an address that no map holds.
func (h *host) advice(dso *maps.DSO, r Reason) string {
	switch {
	case r == Guest:
		return "the address is a virtual machine's or a hypervisor's; record inside the guest"
	case r == Unmapped || dso == nil:
		return "no recorded map holds the address, as when a stack was walked through code without frame pointers; " +
			"build with -fno-omit-frame-pointer, or record with --call-graph dwarf"
	case r == NoKernel || r == HiddenKernel:
		return h.kernelMiss().text
	case r == Stripped:
		return "the file is stripped, and no debug file was found; " + debugAdvice(dso)
	case r == NoSymbol && dso.Kind != maps.File:
		return "no function of the kernel holds the address, as with code that it generates or has freed; there is nothing to install"
	case r == NoSymbol:
		return "no symbol of the file holds the address, as when a stack was walked through code without frame pointers or symbols were removed; " +
			"record with --call-graph dwarf, or give a file with all its symbols"
	}
	bind := h.bindings[*dso]
	if dso.Kind == maps.VDSO && h.last != nil {
		bind = h.last // its name depends on the process
	}
	if bind != nil && bind.miss.reason == r {
		return bind.miss.text
	}
	return "the file is cut or damaged; replace it with a whole copy"
}

// supplyAdvice says how to supply a file, whose build ID may be unknown.
func (h *host) supplyAdvice(id buildid.ID) string {
	switch {
	case h.sym.archive != nil && id == "":
		return "make the archive on a machine that has it"
	case h.sym.archive != nil:
		return "try --debug-dir DIR, or make the archive on a machine that has it"
	case id == "":
		return "try --symfs DIR"
	}
	return "try --symfs DIR, --debug-dir DIR or --debuginfod"
}

// debugAdvice says where the symbols of a stripped file come from.
func debugAdvice(dso *maps.DSO) string {
	const others = ", or try --debuginfod or --debug-dir DIR"
	name := strings.TrimSuffix(dso.Path, deletedSuffix)
	if dso.Kind != maps.File {
		return "install the kernel's debug package" + others
	}
	for _, prefix := range [...]string{"libc.so.6", "libc-2.", "libm.so.6", "libm-2.", "libpthread", "ld-linux", "ld-2."} {
		if strings.HasPrefix(path.Base(name), prefix) {
			return "install libc6-dbg (Debian, Ubuntu) or glibc-debuginfo (Fedora)" + others
		}
	}
	for _, prefix := range [...]string{"/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib", "/bin/", "/sbin/"} {
		if strings.HasPrefix(name, prefix) {
			return "install the -dbgsym (Debian, Ubuntu) or -debuginfo (Fedora) package of the package that holds it" + others
		}
	}
	return "build it without -s or strip, or give its debug file with --debug-dir DIR"
}

// kernelPackage names the package that has the recorded kernel's vmlinux.
func (h *host) kernelPackage() string {
	release := cmp.Or(h.info().Release, "RELEASE")
	return "linux-image-" + release + "-dbg (Debian) or kernel-debuginfo (Fedora)"
}
