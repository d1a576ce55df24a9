// Package running describes the machine that this program runs on: its name,
// its kernel and its vDSO. Off Linux, most answers are empty.
package running

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/procmaps"
)

// Hostname returns the name of the machine.
var Hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	return name
})

// Release returns what uname -r would.
var Release = sync.OnceValue(func() string {
	text, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	return strings.TrimSpace(string(text))
})

// KernelID returns the build ID of the kernel, if it shows one.
var KernelID = sync.OnceValue(func() buildid.ID { return notesID("/sys/kernel/notes") })

// ModuleID returns the build ID of a module that is loaded now.
func ModuleID(name string) buildid.ID {
	return notesID("/sys/module/" + name + "/notes/.note.gnu.build-id")
}

func notesID(name string) buildid.ID {
	notes, _ := os.ReadFile(name)
	return buildid.FromNotes(notes, binary.NativeEndian)
}

// VDSO returns the image that the kernel has mapped into this process, or nil.
var VDSO = sync.OnceValue(func() []byte { return vdsoOf(os.Getpid(), "self") })

// VDSO32 returns the image that the kernel has mapped into a 32-bit process. It
// returns nil if the process is not one, has ended or may not be read.
func VDSO32(pid int) []byte {
	image := vdsoOf(pid, strconv.Itoa(pid))
	if len(image) <= elf.EI_CLASS || elf.Class(image[elf.EI_CLASS]) != elf.ELFCLASS32 {
		return nil
	}
	return image
}

func vdsoOf(pid int, procName string) []byte {
	mappings, _ := procmaps.Read(pid)
	i := slices.IndexFunc(mappings, func(m procmaps.Mapping) bool { return m.Path == "[vdso]" })
	if i < 0 {
		return nil
	}
	mem, err := os.Open("/proc/" + procName + "/mem")
	if err != nil {
		return nil
	}
	defer mem.Close()
	image := make([]byte, mappings[i].End-mappings[i].Start)
	if _, err := mem.ReadAt(image, int64(mappings[i].Start)); err != nil {
		return nil
	}
	return image
}
