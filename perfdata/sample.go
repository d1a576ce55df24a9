package perfdata

import "math/bits"

// Sample is a PERF_RECORD_SAMPLE record. The SampleType of its event says
// which fields were recorded; the others are zero.
type Sample struct {
	_ [0]func()
	RecordHeader
	IP      uint64
	ExactIP bool // IP is the very instruction that caused the event
	Addr    uint64
	Period  uint64 // without SamplePeriod, the event's Attr.SamplePeriod, or what a clock's frequency comes to
	Read    ReadValues

	// Callchain holds addresses, innermost first, and context markers such as
	// ContextKernel, which say whose addresses follow.
	Callchain []uint64

	Raw         []byte   // with the kernel's padding, in the recording's byte order
	Branches    []Branch // newest first
	BranchIndex uint64   // hw_idx, with BranchHWIndex
	UserRegs    Regs
	UserStack   []byte // the bytes from the stack pointer up that the kernel could copy

	// With SampleWeightStruct, Weight holds var1_dw in bits 0 to 31, var2_w
	// in bits 32 to 47 and var3_w in bits 48 to 63.
	Weight uint64

	DataSrc      uint64
	Transaction  uint64
	IntrRegs     Regs
	PhysAddr     uint64
	Cgroup       uint64
	DataPageSize uint64
	CodePageSize uint64
	Aux          []byte
}

// The context markers of a call chain, PERF_CONTEXT_*. Every entry from
// ContextMax up is a marker, known or not.
const (
	ContextHypervisor   uint64 = 1<<64 - 32
	ContextKernel       uint64 = 1<<64 - 128
	ContextUser         uint64 = 1<<64 - 512
	ContextUserDeferred uint64 = 1<<64 - 640 // the cookie of a CallchainDeferred follows
	ContextGuest        uint64 = 1<<64 - 2048
	ContextGuestKernel  uint64 = 1<<64 - 2176
	ContextGuestUser    uint64 = 1<<64 - 2560
	ContextMax          uint64 = 1<<64 - 4095
)

// Regs holds sampled registers.
type Regs struct {
	ABI    RegsABI
	Values []uint64 // one for each bit of the mask in the Attr, lowest first
}

// A RegsABI is the word size of the code whose registers were sampled.
type RegsABI uint64

// The register ABIs, PERF_SAMPLE_REGS_ABI_*.
const (
	RegsNone RegsABI = iota // no registers, as for the user side of a kernel thread
	Regs32
	Regs64
)

func decodeRegs(c *cursor, mask uint64, buf *[]uint64) Regs {
	r := Regs{ABI: RegsABI(c.u64())}
	if r.ABI != RegsNone {
		r.Values = c.words(uint64(bits.OnesCount64(mask)), buf)
	}
	return r
}

func (r *Regs) encode(e *encoder, mask uint64) {
	want := 0
	if r.ABI != RegsNone {
		want = bits.OnesCount64(mask)
	}
	e.check(len(r.Values) == want, "the registers do not match their ABI and the event's mask")
	e.u64(uint64(r.ABI))
	e.u64(r.Values...)
}

// ReadValues is a struct read_format: the running totals of an event or of
// its whole group. The event's ReadFormat says which fields were recorded.
type ReadValues struct {
	TimeEnabled, TimeRunning uint64
	Counters                 []Counter // one, unless the format has FormatGroup
}

// A Counter is the running total of one event.
type Counter struct {
	Value uint64
	ID    uint64 // one of some Event's IDs
	Lost  uint64
}

func (v *ReadValues) decode(c *cursor, f ReadFormat, buf *[]Counter) {
	field := func(flag ReadFormat) uint64 {
		if f&flag == 0 {
			return 0
		}
		return c.u64()
	}
	first := c.u64() // the number of counters, or the value of the only one
	v.TimeEnabled, v.TimeRunning = field(FormatTimeEnabled), field(FormatTimeRunning)
	if f&FormatGroup == 0 {
		v.Counters = reuse(buf, 1)
		v.Counters[0] = Counter{first, field(FormatID), field(FormatLost)}
		return
	}
	v.Counters = reuse(buf, c.count(first, 8))
	for i := range v.Counters {
		v.Counters[i] = Counter{c.u64(), field(FormatID), field(FormatLost)}
	}
}

func (v *ReadValues) encode(e *encoder, f ReadFormat) {
	field := func(flag ReadFormat, value uint64) {
		if f&flag != 0 {
			e.u64(value)
		}
	}
	counters, group := v.Counters, f&FormatGroup != 0
	if group {
		e.u64(uint64(len(counters)))
	} else {
		e.check(len(counters) <= 1, "several counters need FormatGroup")
		if len(counters) == 0 {
			counters = []Counter{{}}
		}
		e.u64(counters[0].Value)
	}
	field(FormatTimeEnabled, v.TimeEnabled)
	field(FormatTimeRunning, v.TimeRunning)
	for _, n := range counters {
		if group {
			e.u64(n.Value)
		}
		field(FormatID, n.ID)
		field(FormatLost, n.Lost)
	}
}

// A Branch is a struct perf_branch_entry: one taken branch.
type Branch struct {
	From, To     uint64
	Mispredicted bool
	Predicted    bool
	InTx         bool
	Abort        bool
	Cycles       uint16 // since the branch before
	Type         uint8  // PERF_BR_*
	Spec         uint8  // PERF_BR_SPEC_*
	NewType      uint8  // PERF_BR_NEW_*
	Priv         uint8  // PERF_BR_PRIV_*
	Counters     uint64 // if an event of the group has BranchCounters
}

// fieldShift returns the place in a word of the bit field that a
// little-endian compiler puts at shift. A big-endian one fills from the top.
func (o order) fieldShift(shift, width int) int {
	if o.big {
		return 64 - shift - width
	}
	return shift
}

func decodeBranch(c *cursor) Branch {
	from, to, flags := c.u64(), c.u64(), c.u64()
	field := func(shift, width int) uint64 {
		return flags >> c.fieldShift(shift, width) & (1<<width - 1)
	}
	return Branch{
		From: from, To: to,
		Mispredicted: field(0, 1) != 0,
		Predicted:    field(1, 1) != 0,
		InTx:         field(2, 1) != 0,
		Abort:        field(3, 1) != 0,
		Cycles:       uint16(field(4, 16)),
		Type:         uint8(field(20, 4)),
		Spec:         uint8(field(24, 2)),
		NewType:      uint8(field(26, 4)),
		Priv:         uint8(field(30, 3)),
	}
}

func (b *Branch) encode(e *encoder) {
	field := func(v uint64, shift, width int) uint64 {
		return v & (1<<width - 1) << e.fieldShift(shift, width)
	}
	flag := func(on bool, shift int) uint64 { return bit(on, field(1, shift, 1)) }
	e.u64(b.From, b.To, flag(b.Mispredicted, 0)|flag(b.Predicted, 1)|flag(b.InTx, 2)|flag(b.Abort, 3)|
		field(uint64(b.Cycles), 4, 16)|field(uint64(b.Type), 20, 4)|field(uint64(b.Spec), 24, 2)|
		field(uint64(b.NewType), 26, 4)|field(uint64(b.Priv), 30, 3))
}

// sampleBasic holds the fields up to the call chain. Most events have no others.
const sampleBasic = SampleIdentifier | SampleIP | SampleTID | SampleTime | SampleAddr | SampleID |
	SampleStreamID | SampleCPU | SamplePeriod | SampleRead | SampleCallchain

func (s *Sample) decode(c *cursor, d *decoder) {
	a := &s.Event.Attr
	t := a.SampleType
	s.ExactIP = s.takeMisc(misc14)
	s.Period = d.layout.period
	w := c.borrow(d.layout.sampleWords, &d.head)
	if w != nil {
		s.setWords(t, w, c.order)
	}
	if t&SampleRead != 0 {
		s.Read.decode(c, a.ReadFormat, &d.counters)
	}
	if t&SampleCallchain != 0 {
		s.Callchain = c.words(c.u64(), &d.chain)
	}
	if t&SampleRaw != 0 {
		s.Raw = c.bytes(uint64(c.u32()))
	}
	if t&^(sampleBasic|SampleRaw) != 0 {
		s.decodeRest(c, d)
	}
}

// sampleWords holds the fields that start a sample. Each is one word.
const sampleWords = sampleBasic &^ (SampleRead | SampleCallchain)

// setWords sets those of sampleWords that t has.
func (s *Sample) setWords(t SampleType, w []uint64, o order) {
	i := 0
	next := func() uint64 {
		i++
		return w[i-1]
	}
	if t&SampleIdentifier != 0 {
		s.EventID = next()
	}
	if t&SampleIP != 0 {
		s.IP = next()
	}
	if t&SampleTID != 0 {
		s.PID, s.TID = o.ids(next())
	}
	if t&SampleTime != 0 {
		s.Time = next()
	}
	if t&SampleAddr != 0 {
		s.Addr = next()
	}
	if t&SampleID != 0 {
		s.EventID = next()
	}
	if t&SampleStreamID != 0 {
		s.StreamID = next()
	}
	if t&SampleCPU != 0 {
		s.CPU, _ = o.ids(next())
	}
	if t&SamplePeriod != 0 {
		s.Period = next()
	}
}

// decodeRest decodes the fields that follow the raw data.
func (s *Sample) decodeRest(c *cursor, d *decoder) {
	a := &s.Event.Attr
	t := a.SampleType
	field := func(flag SampleType) uint64 {
		if t&flag == 0 {
			return 0
		}
		return c.u64()
	}
	if t&SampleBranchStack != 0 {
		n := c.u64()
		if a.BranchSampleType&BranchHWIndex != 0 {
			s.BranchIndex = c.u64()
		}
		s.Branches = reuse(&d.branches, c.count(n, 24))
		for i := range s.Branches {
			s.Branches[i] = decodeBranch(c)
		}
		if d.layout.branchCounters {
			for i := range s.Branches {
				s.Branches[i].Counters = c.u64()
			}
		}
	}
	if t&SampleRegsUser != 0 {
		s.UserRegs = decodeRegs(c, a.SampleRegsUser, &d.userRegs)
	}
	if size := field(SampleStackUser); size != 0 {
		stack := cursor{b: c.bytes(size)}
		s.UserStack = stack.bytes(c.u64())
		c.short = c.short || stack.short
	}
	s.Weight = field(SampleWeight | SampleWeightStruct)
	s.DataSrc = field(SampleDataSrc)
	s.Transaction = field(SampleTransaction)
	if t&SampleRegsIntr != 0 {
		s.IntrRegs = decodeRegs(c, a.SampleRegsIntr, &d.intrRegs)
	}
	s.PhysAddr = field(SamplePhysAddr)
	s.Cgroup = field(SampleCgroup)
	s.DataPageSize = field(SampleDataPageSize)
	s.CodePageSize = field(SampleCodePageSize)
	s.Aux = c.bytes(field(SampleAux))
}

func (s *Sample) encode(e *encoder, l *layout) (Type, uint16) {
	a := &l.event.Attr
	t := a.SampleType
	field := func(flag SampleType, v uint64) {
		if t&flag != 0 {
			e.u64(v)
		}
	}
	id := l.id(s.EventID)
	field(SampleIdentifier, id)
	field(SampleIP, s.IP)
	if t&SampleTID != 0 {
		e.ids(s.PID, s.TID)
	}
	field(SampleTime, s.Time)
	field(SampleAddr, s.Addr)
	field(SampleID, id)
	field(SampleStreamID, s.StreamID)
	if t&SampleCPU != 0 {
		e.ids(s.CPU, 0)
	}
	field(SamplePeriod, s.Period)
	if t&SampleRead != 0 {
		s.Read.encode(e, a.ReadFormat)
	}
	if t&SampleCallchain != 0 {
		e.u64(uint64(len(s.Callchain)))
		e.u64(s.Callchain...)
	}
	if t&SampleRaw != 0 {
		e.u32(uint32((len(s.Raw)+4+7)&^7 - 4))
		e.padded(s.Raw, 4)
	}
	if t&SampleBranchStack != 0 {
		e.u64(uint64(len(s.Branches)))
		if a.BranchSampleType&BranchHWIndex != 0 {
			e.u64(s.BranchIndex)
		}
		for i := range s.Branches {
			s.Branches[i].encode(e)
		}
		if l.branchCounters {
			for i := range s.Branches {
				e.u64(s.Branches[i].Counters)
			}
		}
	}
	if t&SampleRegsUser != 0 {
		s.UserRegs.encode(e, a.SampleRegsUser)
	}
	field(SampleStackUser, uint64(len(s.UserStack)+7)&^7)
	if t&SampleStackUser != 0 && len(s.UserStack) > 0 {
		e.padded(s.UserStack, 0)
		e.u64(uint64(len(s.UserStack)))
	}
	field(SampleWeight|SampleWeightStruct, s.Weight)
	field(SampleDataSrc, s.DataSrc)
	field(SampleTransaction, s.Transaction)
	if t&SampleRegsIntr != 0 {
		s.IntrRegs.encode(e, a.SampleRegsIntr)
	}
	field(SamplePhysAddr, s.PhysAddr)
	field(SampleCgroup, s.Cgroup)
	field(SampleDataPageSize, s.DataPageSize)
	field(SampleCodePageSize, s.CodePageSize)
	if t&SampleAux != 0 {
		e.u64(uint64(len(s.Aux)+7) &^ 7)
		e.padded(s.Aux, 0)
	}
	return TypeSample, bit[uint16](s.ExactIP, misc14)
}

// CallchainDeferred is a PERF_RECORD_CALLCHAIN_DEFERRED record: the user part
// of the call chains of earlier samples that end in [ContextUserDeferred] and
// Cookie.
type CallchainDeferred struct {
	_ [0]func()
	RecordHeader
	Cookie    uint64
	Callchain []uint64
}

func (r *CallchainDeferred) decode(c *cursor, d *decoder) {
	r.Cookie = c.u64()
	r.Callchain = c.words(c.u64(), &d.chain)
}

func (r *CallchainDeferred) encode(e *encoder, _ *layout) (Type, uint16) {
	e.u64(r.Cookie, uint64(len(r.Callchain)))
	e.u64(r.Callchain...)
	return TypeCallchainDeferred, 0
}

// Read is a PERF_RECORD_READ record: a thread's counts, as at its exit.
type Read struct {
	_ [0]func()
	RecordHeader
	Values ReadValues
}

func (r *Read) decode(c *cursor, d *decoder) {
	r.PID, r.TID = c.id(), c.id()
	r.Values.decode(c, r.Event.Attr.ReadFormat, &d.counters)
}

func (r *Read) encode(e *encoder, l *layout) (Type, uint16) {
	e.ids(r.PID, r.TID)
	r.Values.encode(e, l.event.Attr.ReadFormat)
	return TypeRead, 0
}
