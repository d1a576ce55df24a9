package perfdata

// Lost is a PERF_RECORD_LOST record: a full ring buffer dropped records of
// any type.
type Lost struct {
	_ [0]func()
	RecordHeader
	Count uint64
}

// decodeID decodes an event's ID in a record's body, for want of a trailer.
func (h *RecordHeader) decodeID(c *cursor, d *decoder) {
	if id := c.u64(); h.EventID == 0 {
		h.EventID = id
		if l := d.events.byID[id]; l != nil {
			h.Event = l.event
		}
	}
}

func (r *Lost) decode(c *cursor, d *decoder) {
	r.decodeID(c, d)
	r.Count = c.u64()
}

func (r *Lost) encode(e *encoder, l *layout) (Type, uint16) {
	e.u64(l.id(r.EventID), r.Count)
	return TypeLost, 0
}

// LostSamples is a PERF_RECORD_LOST_SAMPLES record. The kernel sends it for
// samples that the hardware dropped. Since 6.1 perf also ends a recording with
// such records, which repeat the losses that [Lost] records reported.
type LostSamples struct {
	_ [0]func()
	RecordHeader
	Count    uint64
	Filtered bool // a BPF filter dropped the samples on purpose
}

func (r *LostSamples) decode(c *cursor, _ *decoder) {
	r.Count, r.Filtered = c.u64(), r.takeMisc(misc15)
}

func (r *LostSamples) encode(e *encoder, _ *layout) (Type, uint16) {
	e.u64(r.Count)
	return TypeLostSamples, bit[uint16](r.Filtered, misc15)
}

// Throttle is a PERF_RECORD_THROTTLE or PERF_RECORD_UNTHROTTLE record: the
// kernel pauses or resumes an event that fires too often.
type Throttle struct {
	_ [0]func()
	RecordHeader
	Resumed bool // the record is UNTHROTTLE
}

func (r *Throttle) decode(c *cursor, d *decoder) {
	r.Resumed = r.Type == TypeUnthrottle
	r.decodeTime(c)
	r.decodeID(c, d)
	r.StreamID = c.u64()
}

func (r *Throttle) encode(e *encoder, l *layout) (Type, uint16) {
	e.u64(r.Time, l.id(r.EventID), r.StreamID)
	if r.Resumed {
		return TypeUnthrottle, 0
	}
	return TypeThrottle, 0
}

// Ksymbol is a PERF_RECORD_KSYMBOL record: named kernel code, such as a BPF
// program, comes or goes.
type Ksymbol struct {
	_ [0]func()
	RecordHeader
	Addr       uint64
	Len        uint32
	Kind       KsymbolKind
	Unregister bool // the code goes
	Name       string
}

// A KsymbolKind says what made the code of a [Ksymbol].
type KsymbolKind uint16

// The kinds of kernel symbol, PERF_RECORD_KSYMBOL_TYPE_*.
const (
	KsymbolUnknown KsymbolKind = iota
	KsymbolBPF
	KsymbolOutOfLine // a kprobe or ftrace trampoline
)

func (r *Ksymbol) decode(c *cursor, _ *decoder) {
	r.Addr, r.Len, r.Kind = c.u64(), c.u32(), KsymbolKind(c.u16())
	r.Unregister = c.u16()&1 != 0
	r.Name = c.name()
}

func (r *Ksymbol) encode(e *encoder, _ *layout) (Type, uint16) {
	e.u64(r.Addr)
	e.u32(r.Len)
	e.u16(uint16(r.Kind), bit[uint16](r.Unregister, 1))
	e.name(r.Name)
	return TypeKsymbol, 0
}

// BPFEvent is a PERF_RECORD_BPF_EVENT record.
type BPFEvent struct {
	_ [0]func()
	RecordHeader
	Kind  uint16 // 1 for the load of a program, 2 for its unload
	Flags uint16
	ID    uint32 // of the program
	Tag   [8]byte
}

func (r *BPFEvent) decode(c *cursor, _ *decoder) {
	r.Kind, r.Flags, r.ID = c.u16(), c.u16(), c.u32()
	copy(r.Tag[:], c.bytes(8))
}

func (r *BPFEvent) encode(e *encoder, _ *layout) (Type, uint16) {
	e.u16(r.Kind, r.Flags)
	e.u32(r.ID)
	e.b = append(e.b, r.Tag[:]...)
	return TypeBPFEvent, 0
}

// TextPoke is a PERF_RECORD_TEXT_POKE record: the kernel changes its own code.
type TextPoke struct {
	_ [0]func()
	RecordHeader
	Addr     uint64
	Old, New []byte
}

func (r *TextPoke) decode(c *cursor, _ *decoder) {
	r.Addr = c.u64()
	oldLen, newLen := c.u16(), c.u16()
	r.Old, r.New = c.bytes(uint64(oldLen)), c.bytes(uint64(newLen))
}

func (r *TextPoke) encode(e *encoder, _ *layout) (Type, uint16) {
	e.u64(r.Addr)
	e.u16(uint16(len(r.Old)), uint16(len(r.New)))
	e.b = append(e.b, r.Old...)
	e.padded(r.New, 4+len(r.Old))
	return TypeTextPoke, 0
}
