package locate

import (
	"bufio"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// Untried returns those of the named options that the user has not set, as in
// "Options.Root or Options.Finder", or "" if there are none.
func (p *Paths) Untried(options ...string) string {
	given := map[string]bool{"Root": p.Root != rootfs.Host, "Finder": p.OwnFinder, "DebugDirs": len(p.DebugDirs) > 0}
	var names []string
	for _, name := range options {
		if !given[name] {
			names = append(names, "Options."+name)
		}
	}
	if n := len(names) - 1; n > 0 {
		return strings.Join(names[:n], ", ") + " or " + names[n]
	}
	return strings.Join(names, "")
}

// supplyAdvice says how to supply a missing file, whose build ID may be unknown.
func (f *Files) supplyAdvice(id buildid.ID) string {
	options, rest := []string{"Root"}, "copy it into the given tree, at its recorded path"
	if id != "" {
		options = append(options, "DebugDirs", "Finder")
	}
	if f.Origin.Sealed() {
		options, rest = nil, "make the archive on a machine that has it"
		if id != "" {
			options = []string{"DebugDirs"}
		}
	}
	switch untried := f.Paths.Untried(options...); {
	case untried == "":
		return rest
	case f.Paths.Root != rootfs.Host:
		return "try " + untried + ", or " + rest
	default:
		return "try " + untried
	}
}

// OrKernelPackage continues some advice with the debug package of the recorded
// kernel, unless that is installed or would not be read.
func (f *Files) OrKernelPackage() string {
	release := f.Facts.Info().Release
	for _, name := range [...]string{"/boot/vmlinux-" + release, "/lib/modules/" + release + "/vmlinux"} {
		if _, err := fs.Stat(f.Origin.Root(), rootfs.Name(debugRoot+name)); err == nil || f.Origin.Sealed() {
			return ""
		}
	}
	return ", or install " + miss.KernelPackage(release)
}

// stripped says where the symbols of a stripped file come from.
func (f *Files) stripped(bind *Binding, id buildid.ID) miss.Miss {
	if bind.stripped != "" {
		return miss.Miss{Reason: miss.Stripped, Text: bind.stripped}
	}
	step, name := "build it without -s or strip", bind.DSO.Path
	switch installed := f.debugPackage(name); {
	case bind.DSO.Kind != maps.File:
		step = "install the kernel's debug package"
	case installed != "":
		step = installed + " is installed but does not have this build; get the debug file of the build that ran"
	case hasPrefix(path.Base(name), "libc.so.6", "libc-2.", "libm.so.6", "libm-2.", "libpthread", "ld-linux", "ld-2.") && !strings.Contains(name, "/lib32/"):
		step = "install libc6-dbg (Debian, Ubuntu) or glibc-debuginfo (Fedora)"
	case inSystemDir(name):
		step = "install the -dbgsym (Debian, Ubuntu) or -debuginfo (Fedora) package of the package that holds it"
	default:
		id = "" // no server has the user's own program
	}
	options := []string{"DebugDirs"}
	if id != "" && !f.Origin.Sealed() {
		options = []string{"Finder", "DebugDirs"}
	}
	if untried := f.Paths.Untried(options...); untried != "" {
		step += ", or try " + untried
	}
	bind.stripped = "the file is stripped, and no debug file was found; " + step
	return miss.Miss{Reason: miss.Stripped, Text: bind.stripped}
}

// debugPackage names the debug package for a file, if that is installed.
func (f *Files) debugPackage(file string) string {
	root, isDir := f.Origin.Root().(rootfs.Dir)
	if !isDir {
		return "" // a caller's tree may be slow or remote
	}
	// RPM puts the package's version into the names of its debug files.
	debugFiles, _ := fs.ReadDir(root, rootfs.Name(path.Join(debugRoot, path.Dir(file))))
	if slices.ContainsFunc(debugFiles, func(e fs.DirEntry) bool {
		version, ok := strings.CutPrefix(e.Name(), path.Base(file)+"-")
		return ok && version != "" && '0' <= version[0] && version[0] <= '9' && strings.HasSuffix(version, ".debug")
	}) {
		return "its -debuginfo package"
	}
	if f.debugLists == nil {
		f.debugLists = debugLists(root)
	}
	for _, list := range f.debugLists {
		pkg := strings.TrimSuffix(list, ".list")
		name, _, _ := strings.Cut(pkg, ":")
		for _, suffix := range [...]string{"-dbg", "-dbgsym"} {
			owner, isDebug := strings.CutSuffix(name, suffix)
			if isDebug && listsFile(root, path.Join(dpkgLists, owner+pkg[len(name):]+".list"), file) {
				return name
			}
		}
	}
	return ""
}

// dpkgLists is where dpkg lists the files of each package, in NAME.list or NAME:ARCH.list.
const dpkgLists = "var/lib/dpkg/info"

// debugLists returns the names of those that may be of debug packages. It is not nil.
// There are thousands of others, too many to sort for a piece of advice.
func debugLists(root rootfs.Dir) []string {
	lists := []string{}
	name, err := root.Path(dpkgLists)
	if err != nil {
		return lists
	}
	dir, err := os.Open(name + "/") // the slash admits only a folder; a FIFO would block
	if err != nil {
		return lists
	}
	defer dir.Close()
	all, _ := dir.Readdirnames(0)
	for _, s := range all {
		if strings.HasSuffix(s, ".list") && strings.Contains(s, "-dbg") {
			lists = append(lists, s)
		}
	}
	slices.Sort(lists)
	return lists
}

func listsFile(root fs.FS, list, file string) bool {
	f, err := rootfs.Open(root, list)
	if err != nil {
		return false
	}
	defer f.Close()
	for lines := bufio.NewScanner(f); lines.Scan(); {
		// With /lib a link to /usr/lib, either path may be used.
		if strings.TrimPrefix(lines.Text(), "/usr") == strings.TrimPrefix(file, "/usr") {
			return true
		}
	}
	return false
}
