package capture

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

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
	if err := r.describeEvents(info); err != nil {
		return err
	}
	var maps []*perfdata.Mmap
	inKernel := slices.ContainsFunc(r.events, func(e *perfdata.Event) bool { return e.Attr.Flags&perfdata.AttrExcludeKernel == 0 })
	if inKernel {
		maps = r.kernelMaps()
	}
	for _, m := range maps {
		if m.BuildID != "" {
			path := m.Path[:strings.LastIndex(m.Path, "]")+1] // without the kernel's first symbol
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
	if inKernel {
		return r.describeBPF()
	}
	return nil
}

// describeEvents adds the groups, the formats of tracepoints, and the mark by
// which perf report knows a recording of branches.
func (r *recorder) describeEvents(info *perfdata.Info) error {
	var tracepoints []string
	for i, v := range r.variants {
		switch {
		case v.member:
			info.Groups[len(info.Groups)-1].Members++
		case v.group != nil:
			info.Groups = append(info.Groups, perfdata.Group{Name: cmp.Or(v.group.name, "{anon_group}"), Leader: i, Members: 1})
		}
		if v.tracepoint != "" {
			tracepoints = append(tracepoints, v.tracepoint)
		}
	}
	info.Groups = slices.DeleteFunc(info.Groups, func(g perfdata.Group) bool { return g.Members == 1 }) // perf refuses them
	info.Features = make(map[perfdata.Feature][]byte)
	if r.opts.Branches != 0 {
		info.Features[perfdata.FeatureBranchStack] = []byte{}
	}
	var err error
	if tracepoints != nil {
		info.Features[perfdata.FeatureTracingData], err = tracingData(r.kernel, tracepoints)
	}
	return err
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
	if now, ok := r.now(); ok {
		info.Clock = perfdata.Clock{ID: r.events[0].Attr.ClockID, Wall: uint64(time.Now().UnixNano()), Time: now}
	}
	entries, _ := fs.ReadDir(r.kernel, pmuDir)
	for _, entry := range entries {
		if p, err := loadPMU(r.kernel, entry.Name()); err == nil {
			info.PMUs = append(info.PMUs, perfdata.PMU{Type: p.number, Name: p.name})
		}
	}
	return info
}

// describeProcesses writes the threads and mappings of the running targets.
func (r *recorder) describeProcesses() error {
	pids := r.pids
	switch {
	case r.opts.cpuWide():
		pids = listIDs(r.kernel, "proc")
	case r.opts.inherits():
		pids = slices.Concat(r.heirs(), pids) // which may soon be gone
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
		if m.Exec || r.opts.mapsData() {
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
		Addr:         m.Start, Len: m.End - m.Start, PgOff: m.Offset, Path: m.RecordedPath(), Data: !m.Exec,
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
		r.ids.complete(rec, time.Now())
	}
	if r.keeper != nil {
		r.keeper.noteMapping(rec)
	}
	return rec
}
