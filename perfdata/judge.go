package perfdata

import (
	"bytes"
	"errors"
	"fmt"
)

// A judge tells sound records from damaged ones. Records have no checksum, so it
// goes by what they say twice: their size follows from their fields, their ID is
// an event's, and their time is near that of their neighbors.
type judge struct {
	events *eventTable
	dec    decoder

	last, before uint64 // the times of the latest sound sample and of the one before, or 0

	// packed says that the file has compressed records. Their data can hold
	// plain records that are not part of the file's own sequence.
	packed      bool
	afterPacked bool // the last record was one of them
}

const (
	// nearTime is how far apart the times of neighbors can be: about 10 hours.
	nearTime = 1 << 45

	// sureRun is the number of likely records in a row that chance does not give.
	sureRun = 3
)

func near(a, b uint64) bool { return a-b+nearTime < 2*nearTime }

// bodies has the size of the fixed fields of each kernel record, and what follows
// them: a name, or as many items as the last field says.
var bodies = [...]struct {
	fixed, item int
	named       bool
}{
	TypeMmap: {fixed: 32, named: true}, TypeMmap2: {fixed: 64, named: true},
	TypeComm: {fixed: 8, named: true}, TypeKsymbol: {fixed: 16, named: true}, TypeCgroup: {fixed: 8, named: true},
	TypeFork: {fixed: 24}, TypeExit: {fixed: 24}, TypeThrottle: {fixed: 24}, TypeUnthrottle: {fixed: 24},
	TypeLost: {fixed: 16}, TypeLostSamples: {fixed: 8}, TypeRead: {fixed: 16}, TypeSwitch: {}, TypeSwitchCPUWide: {fixed: 8},
	TypeAux: {fixed: 24}, TypeItraceStart: {fixed: 8}, TypeAuxOutputHWID: {fixed: 8},
	TypeBPFEvent: {fixed: 16}, TypeTextPoke: {fixed: 12},
	TypeNamespaces: {fixed: 16, item: 16}, TypeCallchainDeferred: {fixed: 16, item: 8},
}

const (
	auxtraceSize = 48
	tooLong      = maxRecordSize + 1 // the size of fields that run past their record
)

// measure returns the size that the fields of rec need at least, and the size
// that they and a trailer fill.
func (j *judge) measure(typ Type, rec []byte) (least, full int) {
	if typ == 0 {
		return tooLong, tooLong
	}
	if typ == TypeAuxtrace {
		return recordHeaderSize, auxtraceSize
	}
	if int(typ) >= len(bodies) {
		return recordHeaderSize, recordHeaderSize
	}
	l := j.events.find(typ, rec)
	if l == nil {
		return tooLong, tooLong
	}
	if typ == TypeSample {
		n := j.sampleSize(l, rec)
		return n, n
	}
	body := bodies[typ]
	n := recordHeaderSize + body.fixed
	switch {
	case n > len(rec):
	case body.item != 0:
		n += body.item * int(min(j.events.get64(rec[n-8:]), tooLong))
	case body.named:
		return n, n + bytes.IndexByte(rec[n:], 0)&^7 + 8 + l.trailerSize
	}
	return n, n + l.trailerSize
}

// sampleSize returns the size of the fields of a sample. It decodes only samples
// with unusual fields.
func (j *judge) sampleSize(l *layout, rec []byte) int {
	t := l.event.Attr.SampleType
	if t&^(sampleWords|SampleCallchain|SampleRaw) != 0 {
		d := &j.dec
		d.layout, d.cursor = l, cursor{b: rec, pos: recordHeaderSize, order: j.events.order}
		d.sample.Event = l.event
		d.sample.decode(&d.cursor, d)
		if d.cursor.short {
			return tooLong
		}
		return d.cursor.pos
	}
	n := recordHeaderSize + 8*l.sampleWords
	if t&SampleCallchain != 0 {
		n += 8
		if n <= len(rec) {
			n += 8 * int(min(j.events.get64(rec[n-8:]), tooLong))
		}
	}
	if t&SampleRaw != 0 {
		n += 4
		if n <= len(rec) {
			n += int(min(j.events.get32(rec[n-4:]), tooLong))
		}
	}
	return n
}

// fault says what is wrong with the first size bytes of b, a record of the given
// time. It returns nil if it sees nothing.
func (j *judge) fault(typ Type, b []byte, size int, time uint64) error {
	rec := b[:size]
	least, full := j.measure(typ, rec)
	afterPacked := j.afterPacked
	j.afterPacked = false
	switch {
	case afterPacked && typ.fromKernel() && j.candidate(b[size:]).size == 0:
		return errors.New("the compressed record before this place has too small a size")
	case typ == 0:
		return fmt.Errorf("%#x is not a record type", uint32(typ))
	case least > size && j.events.find(typ, rec) == nil:
		return errNoEvent(typ)
	case least > size:
		return errShort(typ, size)
	// Other producers pad records, and later kernels add fields.
	case full < size && typ != TypeAuxtrace && (typ == TypeFinishedRound || j.holdsSample(b[full:], size-full)):
		return fmt.Errorf("%v record has the wrong size %d", typ, size)
	case typ >= firstUnlikelyType && !typ.known() && j.isSample(rec):
		return fmt.Errorf("a sample has the wrong type %#x", uint32(typ))
	case typ == TypeHeaderFeature:
		f, _, _ := featureOf(rec, j.events.order)
		j.packed = j.packed || f == FeatureCompressed
		return nil
	case typ != TypeSample || time == 0:
		return nil
	case j.last != 0 && !near(time, j.last) && near(j.nextSampleTime(b[size:]), j.last):
		return fmt.Errorf("%v record has a time far from those around it, %#x", typ, time)
	}
	j.before, j.last = j.last, time
	return nil
}

// firstUnlikelyType leaves room for the next types of the kernel, whose trailer
// may put a time just where a sample has it.
const firstUnlikelyType = 32

// isSample reports whether rec, but for its type, is a sample like the last one.
func (j *judge) isSample(rec []byte) bool {
	l := j.events.find(TypeSample, rec)
	if j.last == 0 || l == nil {
		return false
	}
	return near(j.events.time(TypeSample, rec), j.last) && j.sampleSize(l, rec) == len(rec)
}

// overruns reports whether the first size bytes of b, a compressed record, reach
// into a later one that starts a zstd frame.
func (j *judge) overruns(b []byte, size int) bool {
	j.packed, j.afterPacked = j.packed || startsFrame(b[recordHeaderSize:size]), true
	for at := 2 * recordHeaderSize; at < size+recordHeaderSize && at < len(b); at++ {
		n := bytes.Index(b[at:min(len(b), size+recordHeaderSize+len(frameMagic)-1)], []byte(frameMagic))
		if n < 0 {
			break
		}
		at += n
		if j.header(b[at-recordHeaderSize:]).typ == TypeCompressed {
			return true
		}
	}
	return false
}

// holdsSample reports whether the first n bytes of b hold the start of a sample
// that starts a sound run.
func (j *judge) holdsSample(b []byte, n int) bool {
	for i := 0; i < n && i+recordHeaderSize <= len(b); i++ {
		if Type(j.events.get32(b[i:])) != TypeSample {
			continue
		}
		if sure, _ := j.startsRun(b[i:], false); sure {
			return true
		}
	}
	return false
}

// nextSampleTime returns the time of the first sample among the next few records
// of b. Without one, it returns a time that is near no other.
func (j *judge) nextSampleTime(b []byte) uint64 {
	for range 4 * sureRun {
		c := j.candidate(b)
		if c.size == 0 || c.size > len(b) {
			break
		}
		if c.typ == TypeSample {
			return c.time
		}
		b = b[c.size:]
	}
	return j.last + 1<<63
}

// A candidate is what may be a record.
type candidate struct {
	typ   Type
	size  int  // 0 if it is no record; if it is not all there, the rest is unset
	exact bool // its fields confirm its size
	time  uint64
}

// header returns what the record header at the start of b claims.
func (j *judge) header(b []byte) candidate {
	return candidate{typ: Type(j.events.get32(b)), size: int(j.events.get16(b[6:]))}
}

// candidate examines the start of b.
func (j *judge) candidate(b []byte) candidate {
	if len(b) < recordHeaderSize {
		return candidate{size: recordHeaderSize}
	}
	o, c := j.events.order, j.header(b)
	if !c.typ.known() || c.size < recordHeaderSize {
		return candidate{}
	}
	if misc := o.get16(b[4:]); c.typ.fromKernel() && c.size%4 != 0 || Mode(misc&miscMode) > ModeGuestUser || misc&miscUnused != 0 {
		return candidate{}
	}
	if c.size > len(b) {
		return c
	}
	rec := b[:c.size]
	least, full := j.measure(c.typ, rec)
	payload := o.payloadSize(c.typ, rec)
	if least > c.size || payload > maxPayload {
		return candidate{}
	}
	c.size += int(payload)
	c.exact = full == len(rec) || c.typ == TypeCompressed && startsFrame(rec[recordHeaderSize:])
	if c.typ.fromKernel() {
		c.time = j.events.time(c.typ, rec)
	}
	return c
}

// miscUnused holds the bits of misc that have no meaning.
const miscUnused = 0x0ff8

// startsRun reports whether b starts with records that are surely sound. If that
// takes more bytes to tell, and more can come, it is undecided.
func (j *judge) startsRun(b []byte, more bool) (sure, undecided bool) {
	var time uint64
	exact := true
	for n := range sureRun {
		if len(b) == 0 && !more {
			return n > 0 && exact, false
		}
		c := j.candidate(b)
		switch {
		case c.size > len(b):
			return n > 0 && exact && c.size > maxRecordSize, more && c.size <= maxRecordSize
		case c.size == 0, c.time != 0 && time != 0 && !near(c.time, time):
			return false, false
		case j.packed && !c.exact && c.typ != TypeCompressed && c.typ != TypeCompressed2:
			return false, false
		case n == 0 && !c.exact && (c.time == 0 || j.last == 0 || !near(c.time, j.last)):
			return false, false // small numbers often look like a header
		case c.exact && j.standsAlone(c):
			return true, false
		case c.time != 0:
			time = c.time
		}
		exact, b = exact && c.exact, b[c.size:]
	}
	return true, false
}

// standsAlone reports whether c, which is exact, needs no others to confirm it.
// A stack dump could hold a copy of a record, but only of one that fits.
func (j *judge) standsAlone(c candidate) bool {
	if c.typ == TypeCompressed {
		return true
	}
	return c.time != 0 && (j.last == 0 || near(c.time, j.last)) && !j.packed && c.size > j.events.stackSize
}

// spoiled reports whether the damage that starts with the bytes next reaches
// back into rec, as far as that shows.
func (j *judge) spoiled(rec, next []byte) bool {
	c := j.candidate(rec)
	if c.size == 0 || !c.typ.fromKernel() || isText(next) {
		return false
	}
	l := j.events.find(c.typ, rec)
	if !c.exact || l.sampleTime != 0 && j.before != 0 && (c.time == 0 || !near(c.time, j.before)) {
		return true
	}
	t := l.event.Attr.SampleType
	if c.typ != TypeSample || t&^sampleBasic != 0 || t&(SampleCallchain|SamplePeriod) == 0 {
		return false
	}
	// The sample ends in an address or a period, neither of which is 0 or fills
	// all its bits, or else in the length of an empty chain.
	last := j.events.get64(rec[len(rec)-8:])
	if j.events.get32(next) != 0 {
		return last>>56 != 0 && last>>56 != 0xff
	}
	decoded, _ := j.dec.decode(rec, 0)
	s, ok := decoded.(*Sample)
	return !ok || last == 0 && (len(s.Callchain) > 0 || s.Period == 0)
}
