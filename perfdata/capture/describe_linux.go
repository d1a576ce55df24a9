package capture

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/cpulist"
	"github.com/perfsym/perfsym/internal/procmaps"
	"github.com/perfsym/perfsym/perfdata"
)

// header returns the header of a record that does not come from the kernel.
// Its time is 0, so a reader applies it before any sample.
func (r *recorder) header(mode perfdata.Mode, pid, tid int) perfdata.RecordHeader {
	return perfdata.RecordHeader{Mode: mode, Event: r.events[0], PID: pid, TID: tid}
}

// writeHeader starts the stream with the events, the machine and its kernel.
func (r *recorder) writeHeader() error {
	r.aliases.init(r.events)
	info := r.machineInfo()
	var maps []*perfdata.Mmap
	if slices.ContainsFunc(r.events, func(e *perfdata.Event) bool { return e.Attr.Flags&perfdata.AttrExcludeKernel == 0 }) {
		maps = r.kernelMaps()
	}
	for _, m := range maps {
		if m.BuildID != "" {
			path := strings.TrimSuffix(m.Path, kernelAnchor)
			info.BuildIDs = append(info.BuildIDs, perfdata.BuildID{Mode: m.Mode, PID: -1, ID: m.BuildID, Path: path})
		}
	}
	var err error
	if r.out, err = perfdata.NewWriter(r.stream.queue, info, &perfdata.WriterOptions{Pipe: true}); err != nil {
		return err
	}
	for _, m := range maps {
		if err := r.out.Write(m); err != nil {
			return err
		}
	}
	return nil
}

// machineInfo leaves out what it cannot learn.
func (r *recorder) machineInfo() *perfdata.Info {
	info := &perfdata.Info{
		Events: r.events, ByteOrder: binary.NativeEndian, Cmdline: os.Args,
		OnlineCPUs: len(r.online), CPUs: slices.Max(r.online) + 1,
	}
	var name unix.Utsname
	if unix.Uname(&name) == nil {
		info.Hostname = unix.ByteSliceToString(name.Nodename[:])
		info.Release = unix.ByteSliceToString(name.Release[:])
		info.Arch = unix.ByteSliceToString(name.Machine[:])
	}
	text, _ := readText(r.kernel, "sys/devices/system/cpu/present")
	if cpus, err := cpulist.Parse(text); err == nil {
		info.CPUs = max(info.CPUs, slices.Max(cpus)+1)
	}
	var now unix.Timespec
	if r.events[0].Attr.Flags&perfdata.AttrUseClockID != 0 && unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) == nil {
		info.Clock = perfdata.Clock{ID: unix.CLOCK_MONOTONIC, Wall: uint64(time.Now().UnixNano()), Time: uint64(now.Nano())}
	}
	entries, _ := fs.ReadDir(r.kernel, pmuDir)
	for _, entry := range entries {
		if p, err := loadPMU(r.kernel, entry.Name()); err == nil {
			info.PMUs = append(info.PMUs, perfdata.PMU{Type: p.number, Name: p.name})
		}
	}
	return info
}

// kernelAnchor is the symbol whose address tells where the kernel was loaded.
const kernelAnchor = "_text"

// kernelMaps returns the mappings of the kernel's code and of its modules.
func (r *recorder) kernelMaps() []*perfdata.Mmap {
	newMap := func(name string, addr, size uint64, notes string) *perfdata.Mmap {
		b, _ := fs.ReadFile(r.kernel, notes) // without notes there is no ID
		return &perfdata.Mmap{
			RecordHeader: r.header(perfdata.ModeKernel, -1, 0),
			Addr:         addr, Len: size, Path: name, BuildID: buildid.FromNotes(b, binary.NativeEndian),
		}
	}
	start, end := kernelText(r.kernel)
	if start == 0 {
		r.drop(Feature{Name: "kernel addresses", Effect: "kernel code cannot be named; " +
			"set the sysctls kernel.kptr_restrict to 0 and kernel.perf_event_paranoid to 1, or get CAP_SYSLOG"})
	}
	text := newMap("[kernel.kallsyms]"+kernelAnchor, start, end-start, "sys/kernel/notes")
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
// hidden.
func kernelText(root fs.FS) (start, end uint64) {
	f, err := root.Open("proc/kallsyms")
	if err != nil {
		return 0, 0
	}
	defer f.Close()
	address := func(line []byte) uint64 {
		hex, _, _ := bytes.Cut(line, []byte(" "))
		addr, _ := strconv.ParseUint(string(hex), 16, 64)
		return addr
	}
	for lines := bufio.NewScanner(f); lines.Scan(); {
		switch line := lines.Bytes(); {
		case bytes.HasSuffix(line, []byte(" "+kernelAnchor)):
			if start = address(line); start == 0 {
				return 0, 0
			}
		case bytes.HasSuffix(line, []byte(" _etext")) && start != 0:
			return start, max(start, address(line))
		}
	}
	return start, -min(start, 1) // up to the last address
}

// describeProcesses writes the threads and mappings of the running targets.
func (r *recorder) describeProcesses() error {
	pids := r.pids
	if r.opts.cpuWide() {
		pids = listIDs(r.kernel, "proc")
	}
	for _, pid := range pids {
		if err := r.describeProcess(pid); err != nil {
			return err
		}
		// This can take seconds on a large machine, so keep the rings from
		// filling. A reader holds their records back, since no round ends.
		if err := r.drain(); err != nil {
			return err
		}
	}
	return nil
}

// describeProcess passes over what it cannot read: a thread may exit at any
// time, and another user's mappings may be hidden.
func (r *recorder) describeProcess(pid int) error {
	var mappings []procmaps.Mapping
	for _, tid := range threadsOf(r.kernel, pid) {
		dir := fmt.Sprintf("proc/%d/task/%d/", pid, tid)
		name, err := fs.ReadFile(r.kernel, dir+"comm")
		if err != nil {
			continue
		}
		comm := &perfdata.Comm{RecordHeader: r.header(perfdata.ModeUser, pid, tid), Name: strings.TrimSuffix(string(name), "\n")}
		if err := r.out.Write(comm); err != nil {
			return err
		}
		// If the first thread has exited, only the others show the mappings.
		if mappings == nil {
			text, _ := fs.ReadFile(r.kernel, dir+"maps")
			mappings, _ = procmaps.Parse(bytes.NewReader(text))
		}
	}
	for _, m := range mappings {
		// A jitdump is found through its mapping, which a reader expects to be
		// executable.
		if isDump, _ := path.Match("jit-*.dump", path.Base(m.Path)); isDump {
			m.Exec = true
		}
		if m.Exec || r.opts.CallGraph == DWARF {
			if err := r.out.Write(r.mmapRecord(pid, m)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *recorder) mmapRecord(pid int, m procmaps.Mapping) *perfdata.Mmap {
	rec := &perfdata.Mmap{
		RecordHeader: r.header(perfdata.ModeUser, pid, pid),
		Addr:         m.Start, Len: m.End - m.Start, PgOff: m.Offset, Path: cmp.Or(m.Path, "//anon"), Data: !m.Exec,
		Major: m.Major, Minor: m.Minor, Inode: m.Inode, Flags: unix.MAP_PRIVATE,
	}
	if m.Shared {
		rec.Flags = unix.MAP_SHARED
	}
	if m.Read {
		rec.Prot |= unix.PROT_READ
	}
	if m.Write {
		rec.Prot |= unix.PROT_WRITE
	}
	if m.Exec {
		rec.Prot |= unix.PROT_EXEC
		rec.BuildID = r.ids.find(rec)
	}
	return rec
}
