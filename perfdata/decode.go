package perfdata

// A decoder turns bytes into records. It reuses the frequent ones.
type decoder struct {
	events *eventTable

	// Of the record being decoded.
	layout  *layout
	payload []byte
	cursor  cursor

	sample   Sample
	swtch    Switch
	deferred CallchainDeferred
	round    FinishedRound

	head, chain, userRegs, intrRegs []uint64
	counters                        []Counter
	branches                        []Branch
}

// decode decodes the record raw, found at off. If the record is damaged, it
// returns an *Unknown beside the error.
func (d *decoder) decode(raw []byte, off int64) (Record, error) {
	o := d.events.order
	typ, size := Type(o.get32(raw)), int(o.get16(raw[6:]))
	if typ.fromKernel() {
		if d.layout = d.events.find(typ, raw); d.layout == nil {
			return d.unknown(raw, off), &FormatError{off, errNoEvent(typ)}
		}
	}
	c := &d.cursor
	c.b, c.pos, c.order, c.short = raw[:size], recordHeaderSize, o, false

	var rec Record
	if typ == TypeSample {
		s := &d.sample
		*s = Sample{}
		s.init(o, raw, off)
		s.Event = d.layout.event
		s.decode(c, d)
		rec = s
	} else {
		rec = d.decodeOther(typ, raw, off)
	}
	if c.short {
		return d.unknown(raw, off), &FormatError{off, errShort(typ, size)}
	}
	return rec, nil
}

func (d *decoder) decodeOther(typ Type, raw []byte, off int64) Record {
	c := &d.cursor
	rec := d.newRecord(typ)
	h := rec.Header()
	h.init(c.order, raw, off)
	d.payload = nil
	if len(raw) > len(c.b) {
		d.payload = raw[len(c.b):]
	}
	if typ.fromKernel() {
		h.Event = d.layout.event
		if at := len(raw) - d.layout.trailerSize; at >= recordHeaderSize {
			d.layout.decodeTrailer(&cursor{b: raw[at:], order: c.order}, h)
		}
	}
	if _, ok := rec.(*Unknown); ok {
		c.b = raw
	}
	// The body is not cut off at the trailer: names end at their NUL, and
	// tools that make records up do not always give them a full trailer.
	rec.decode(c, d)
	return rec
}

// init sets the fields that a struct perf_event_header gives.
func (h *RecordHeader) init(o order, raw []byte, off int64) {
	misc := o.get16(raw[4:])
	h.Type, h.Mode, h.Misc = Type(o.get32(raw)), Mode(misc&miscMode), misc&^miscMode
	h.PID, h.TID, h.CPU = -1, -1, -1
	h.Offset = off
}

func (d *decoder) unknown(raw []byte, off int64) Record {
	r := &Unknown{Data: raw[recordHeaderSize:]}
	r.init(d.events.order, raw, off)
	return r
}

// newRecord returns a zero record for any type but a sample.
func (d *decoder) newRecord(t Type) Record {
	switch t {
	case TypeSwitch, TypeSwitchCPUWide:
		d.swtch = Switch{}
		return &d.swtch
	case TypeCallchainDeferred:
		d.deferred = CallchainDeferred{}
		return &d.deferred
	case TypeFinishedRound:
		d.round = FinishedRound{}
		return &d.round
	case TypeMmap, TypeMmap2:
		return new(Mmap)
	case TypeLost:
		return new(Lost)
	case TypeComm:
		return new(Comm)
	case TypeExit:
		return new(Exit)
	case TypeThrottle, TypeUnthrottle:
		return new(Throttle)
	case TypeFork:
		return new(Fork)
	case TypeRead:
		return new(Read)
	case TypeAux:
		return new(Aux)
	case TypeItraceStart:
		return new(ItraceStart)
	case TypeLostSamples:
		return new(LostSamples)
	case TypeNamespaces:
		return new(Namespaces)
	case TypeKsymbol:
		return new(Ksymbol)
	case TypeBPFEvent:
		return new(BPFEvent)
	case TypeCgroup:
		return new(Cgroup)
	case TypeTextPoke:
		return new(TextPoke)
	case TypeAuxOutputHWID:
		return new(AuxOutputHWID)
	case TypeHeaderBuildID:
		return new(BuildIDRecord)
	case TypeIDIndex:
		return new(IDIndex)
	case TypeAuxtraceInfo:
		return new(AuxtraceInfo)
	case TypeAuxtrace:
		return new(Auxtrace)
	case TypeTimeConv:
		return new(TimeConv)
	case TypeFinishedInit:
		return new(FinishedInit)
	}
	return new(Unknown)
}
