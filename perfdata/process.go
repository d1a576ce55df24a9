package perfdata

import "github.com/perfsym/perfsym/buildid"

// Mmap is a PERF_RECORD_MMAP or PERF_RECORD_MMAP2 record: a new mapping,
// which replaces what it overlaps. A [Writer] writes MMAP2 unless Type is
// [TypeMmap].
type Mmap struct {
	_ [0]func()
	RecordHeader
	Addr, Len uint64
	PgOff     uint64 // the offset in the file, in bytes; for the kernel, an address
	Path      string
	Data      bool // marked as a mapping of data; see Executable

	// Only MMAP2 has the rest. It holds either a build ID or the device and inode.
	Major, Minor    uint32
	Inode           uint64
	InodeGeneration uint64
	BuildID         buildid.ID
	Prot, Flags     uint32 // as for mmap(2)
}

// Executable reports whether the mapping can hold code. That is so unless
// Data is set or Prot says otherwise. Prot says nothing in an MMAP record, in
// a mapping of the kernel, or in one from "perf inject", which puts the mode
// of a file there.
func (m *Mmap) Executable() bool {
	const protExec, protAll = 4, 7
	if m.Data {
		return false
	}
	kernel := m.Mode == ModeKernel || m.Mode == ModeGuestKernel
	return kernel || m.Prot == 0 || m.Prot > protAll || m.Prot&protExec != 0
}

// buildIDSize is the most that perf keeps of a build ID.
const buildIDSize = 20

// paddedID returns id as perf stores it, and its length there.
func paddedID(id buildid.ID) (b [buildIDSize]byte, n byte) {
	n = byte(copy(b[:], id))
	return b, n
}

func (m *Mmap) decode(c *cursor, _ *decoder) {
	m.Data = m.takeMisc(misc13)
	m.PID, m.TID = c.id(), c.id()
	m.Addr, m.Len, m.PgOff = c.u64(), c.u64(), c.u64()
	if m.Type == TypeMmap2 {
		if !m.takeMisc(misc14) {
			m.Major, m.Minor = c.u32(), c.u32()
			m.Inode, m.InodeGeneration = c.u64(), c.u64()
		} else if b := c.bytes(4 + buildIDSize); b != nil {
			m.BuildID = buildid.ID(b[4:][:min(b[0], buildIDSize)])
		}
		m.Prot, m.Flags = c.u32(), c.u32()
	}
	m.Path = c.name()
}

func (m *Mmap) encode(e *encoder, _ *layout) (Type, uint16) {
	misc := bit[uint16](m.Data, misc13)
	e.ids(m.PID, m.TID)
	e.u64(m.Addr, m.Len, m.PgOff)
	if m.Type == TypeMmap {
		e.name(m.Path)
		return TypeMmap, misc
	}
	if m.BuildID != "" {
		misc |= misc14
		id, n := paddedID(m.BuildID)
		e.b = append(append(e.b, n, 0, 0, 0), id[:]...)
	} else {
		e.u32(m.Major, m.Minor)
		e.u64(m.Inode, m.InodeGeneration)
	}
	e.u32(m.Prot, m.Flags)
	e.name(m.Path)
	return TypeMmap2, misc
}

// Comm is a PERF_RECORD_COMM record: a thread's new name.
type Comm struct {
	_ [0]func()
	RecordHeader
	Name string
	Exec bool // the name comes from an exec, so the address space is new
}

func (r *Comm) decode(c *cursor, _ *decoder) {
	r.Exec = r.takeMisc(misc13)
	r.PID, r.TID = c.id(), c.id()
	r.Name = c.name()
}

func (r *Comm) encode(e *encoder, _ *layout) (Type, uint16) {
	e.ids(r.PID, r.TID)
	e.name(r.Name)
	return TypeComm, bit[uint16](r.Exec, misc13)
}

// Fork is a PERF_RECORD_FORK record. The header's PID and TID are those of
// the new thread, which starts a process unless PID equals PPID.
type Fork struct {
	_ [0]func()
	RecordHeader
	PPID, PTID int

	// Synthesized means that perf made the record up for a running thread.
	// Its mappings follow in their own records and are not its parent's.
	Synthesized bool
}

// decodeTask decodes the body of a FORK or EXIT record.
func (h *RecordHeader) decodeTask(c *cursor) (ppid, ptid int) {
	h.PID, ppid, h.TID, ptid = c.id(), c.id(), c.id(), c.id()
	h.decodeTime(c)
	return ppid, ptid
}

// decodeTime decodes a time in a record's body. The time in the trailer,
// which orders the record, goes before it.
func (h *RecordHeader) decodeTime(c *cursor) {
	if t := c.u64(); h.Time == 0 {
		h.Time = t
	}
}

func (r *Fork) decode(c *cursor, _ *decoder) {
	r.Synthesized = r.takeMisc(misc13)
	r.PPID, r.PTID = r.decodeTask(c)
}

func (r *Fork) encode(e *encoder, _ *layout) (Type, uint16) {
	e.ids(r.PID, r.PPID, r.TID, r.PTID)
	e.u64(r.Time)
	return TypeFork, bit[uint16](r.Synthesized, misc13)
}

// Exit is a PERF_RECORD_EXIT record: the end of one thread. A few of its
// samples can still follow.
type Exit struct {
	_ [0]func()
	RecordHeader
	PPID, PTID int
}

func (r *Exit) decode(c *cursor, _ *decoder) { r.PPID, r.PTID = r.decodeTask(c) }

func (r *Exit) encode(e *encoder, _ *layout) (Type, uint16) {
	e.ids(r.PID, r.PPID, r.TID, r.PTID)
	e.u64(r.Time)
	return TypeExit, 0
}

// Switch is a PERF_RECORD_SWITCH or PERF_RECORD_SWITCH_CPU_WIDE record: the
// header's thread starts or stops running.
type Switch struct {
	_ [0]func()
	RecordHeader
	Out     bool // the thread stops running
	Preempt bool // it could have gone on
	CPUWide bool // the record is SWITCH_CPU_WIDE

	// OtherPID and OtherTID name the next thread if Out is set, or else the
	// previous one. They are -1 unless CPUWide is set.
	OtherPID, OtherTID int
}

func (r *Switch) decode(c *cursor, _ *decoder) {
	r.Out, r.Preempt = r.takeMisc(misc13), r.takeMisc(misc14)
	r.OtherPID, r.OtherTID = -1, -1
	r.CPUWide = r.Type == TypeSwitchCPUWide
	if r.CPUWide {
		r.OtherPID, r.OtherTID = c.id(), c.id()
	}
}

func (r *Switch) encode(e *encoder, _ *layout) (Type, uint16) {
	misc := bit[uint16](r.Out, misc13) | bit[uint16](r.Preempt, misc14)
	if !r.CPUWide {
		return TypeSwitch, misc
	}
	e.ids(r.OtherPID, r.OtherTID)
	return TypeSwitchCPUWide, misc
}

// Namespaces is a PERF_RECORD_NAMESPACES record: the namespaces of a thread.
type Namespaces struct {
	_ [0]func()
	RecordHeader
	Links []NamespaceLink // in the order net, UTS, IPC, PID, user, mount, cgroup
}

// A NamespaceLink identifies a namespace by its file in /proc/PID/ns.
type NamespaceLink struct{ Dev, Inode uint64 }

func (r *Namespaces) decode(c *cursor, _ *decoder) {
	r.PID, r.TID = c.id(), c.id()
	for range c.count(c.u64(), 16) {
		r.Links = append(r.Links, NamespaceLink{c.u64(), c.u64()})
	}
}

func (r *Namespaces) encode(e *encoder, _ *layout) (Type, uint16) {
	e.ids(r.PID, r.TID)
	e.u64(uint64(len(r.Links)))
	for _, l := range r.Links {
		e.u64(l.Dev, l.Inode)
	}
	return TypeNamespaces, 0
}

// Cgroup is a PERF_RECORD_CGROUP record: the path of a control group.
type Cgroup struct {
	_ [0]func()
	RecordHeader
	ID   uint64 // as in Sample.Cgroup
	Path string
}

func (r *Cgroup) decode(c *cursor, _ *decoder) { r.ID, r.Path = c.u64(), c.name() }

func (r *Cgroup) encode(e *encoder, _ *layout) (Type, uint16) {
	e.u64(r.ID)
	e.name(r.Path)
	return TypeCgroup, 0
}
