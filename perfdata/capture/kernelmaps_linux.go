package capture

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/perfdata"
)

const kernelName = "[kernel.kallsyms]"

// kernelMaps returns the mappings of the kernel's code and of its modules.
func (r *recorder) kernelMaps() []*perfdata.Mmap {
	newMap := func(name string, addr, size uint64, notes string) *perfdata.Mmap {
		b, _ := fs.ReadFile(r.kernel, notes) // without notes there is no ID
		return &perfdata.Mmap{
			RecordHeader: r.header(perfdata.ModeKernel, -1, 0),
			Addr:         addr, Len: size, Path: name, BuildID: buildid.FromNotes(b, binary.NativeEndian),
		}
	}
	anchor, start, end := kernelText(r.kernel)
	if start == 0 {
		r.drop(Feature{Name: "kernel addresses", Effect: "kernel code cannot be named; " +
			"set the sysctls kernel.kptr_restrict to 0 and kernel.perf_event_paranoid to 1, or get CAP_SYSLOG"})
	}
	text := newMap(kernelName+anchor, start, end-start, "sys/kernel/notes")
	text.PgOff = start
	maps := []*perfdata.Mmap{text}

	modules, _ := readText(r.kernel, "proc/modules") // absent if the kernel has no modules
	for line := range strings.Lines(modules) {
		var name, skip string
		var size, addr uint64
		if _, err := fmt.Sscanf(line, "%s %d %s %s %s 0x%x", &name, &size, &skip, &skip, &skip, &addr); err == nil && addr != 0 {
			maps = append(maps, newMap("["+name+"]", addr, size, "sys/module/"+name+"/notes/.note.gnu.build-id"))
		}
	}
	// A module's size includes its data, which may lie elsewhere.
	slices.SortFunc(maps[1:], func(a, b *perfdata.Mmap) int { return cmp.Compare(a.Addr, b.Addr) })
	for i := 1; i+1 < len(maps); i++ {
		maps[i].Len = min(maps[i].Len, maps[i+1].Addr-maps[i].Addr)
	}
	return maps
}

// kernelText returns the bounds of the kernel's code, or zeros if they are
// hidden, and the symbol at its start. That is _text where kallsyms has it, which
// on Arm takes CONFIG_KALLSYMS_ALL.
func kernelText(root fs.FS) (anchor string, start, end uint64) {
	anchor = "_text"
	for addr, name := range kallsyms(root, "text") {
		switch name := string(name); {
		case name == "_text", name == "_stext" && start == 0:
			if addr == 0 {
				return "_text", 0, 0
			}
			anchor, start = name, addr
		case name == "_etext" && start != 0:
			return anchor, start, max(start, addr)
		}
	}
	return anchor, start, -min(start, 1) // up to the last address
}

// kallsyms yields the running kernel's symbols whose lines end in suffix. A name
// is valid until the next.
func kallsyms(root fs.FS, suffix string) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		f, err := root.Open("proc/kallsyms")
		if err != nil {
			return
		}
		defer f.Close()
		for lines := bufio.NewScanner(f); lines.Scan(); {
			if !bytes.HasSuffix(lines.Bytes(), []byte(suffix)) {
				continue
			}
			if fields := bytes.Fields(lines.Bytes()); len(fields) >= 3 {
				addr, _ := strconv.ParseUint(string(fields[0]), 16, 64) // 0 counts as hidden
				if !yield(addr, fields[2]) {
					return
				}
			}
		}
	}
}
