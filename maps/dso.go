package maps

import (
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/buildid"
)

// A DSO is what a [Map] maps: one build of a file, or memory with no file.
// DSOs with equal fields are the same thing. A DSO never changes.
type DSO struct {
	Path    string     // as recorded, with any " (deleted)" suffix
	BuildID buildid.ID // empty if the recording gives none
	Inode   uint64     // zero if the recording gives none
	Kind    Kind
	// Revision tells apart contents that had one path and inode, as when a
	// program was rebuilt between two runs. It is zero unless that happened.
	Revision int
}

// A Kind says what sort of thing a [DSO] is. More kinds may be added.
type Kind uint8

// The kinds of DSO.
const (
	File   Kind = iota // a program, library or other file
	Anon               // memory with no file, where a JIT may put code
	JIT                // functions from a jitdump or a perf map, which Path names
	VDSO               // the kernel's code in a process
	Kernel             // the kernel's own text
	Module             // a kernel module
	BPF                // a BPF program or other kernel range, which Path names
)

// String returns the name of the kind in lower case.
func (k Kind) String() string {
	names := [...]string{"file", "anon", "jit", "vdso", "kernel", "module", "bpf"}
	if int(k) < len(names) {
		return names[k]
	}
	return "Kind(" + strconv.Itoa(int(k)) + ")"
}

// anonPrefixes start the names of memory that no file on disk backs. Runtimes
// that keep code either writable or executable map a memfd twice, and shared
// anonymous memory shows as /dev/zero or /SYSV.
var anonPrefixes = [...]string{
	"//anon", "[anon:", "[anon_shmem:", "/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV", "[stack", "[heap]",
}

// KindOf returns the kind of DSO that a process maps under the given name:
// Anon, VDSO or File.
func KindOf(name string) Kind {
	switch name {
	case "":
		return Anon
	case "[vdso]", "[vdso32]", "[vdsox32]":
		return VDSO
	}
	for _, prefix := range anonPrefixes {
		if strings.HasPrefix(name, prefix) {
			return Anon
		}
	}
	return File
}
