package perfdata

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/perfsym/perfsym/internal/nilarg"
)

// A Writer writes a recording. It serves one goroutine. It buffers its output,
// so it must be closed. An error from the destination sticks; a record that
// cannot be encoded is only refused.
type Writer struct {
	dst  io.Writer
	file *fileOutput // nil for the pipe form

	info    Info
	events  *eventTable
	layouts map[*Event]*layout // by the caller's events

	out     encoder // bytes for dst
	flushed int64   // bytes that dst has taken
	record  encoder // the record being encoded
	zstd    *compressor
	err     error
}

// WriterOptions configure a [Writer]. Nil and zero mean the defaults.
type WriterOptions struct {
	_ [0]func()

	// Pipe writes the pipe form even if the destination can seek.
	Pipe bool

	// Compression is the zstd level, from 1 to 22, at which the kernel's
	// records are compressed, as by "perf record -z". 0 leaves them plain.
	Compression int
}

// NewWriter writes the header of a recording to dst: of the file form if dst
// is an [io.WriteSeeker] that can seek, or else of the pipe form. Until Close,
// a file looks like that of a killed recorder, which a [Reader] accepts.
//
// Both info and o may be nil. With no events in info, the recording has one
// cpu-clock event whose samples hold IP, TID, time, CPU, period and call
// chain. Several events all need [SampleIdentifier], or [SampleID] in the same
// place; those without IDs are given one. Without [AttrSampleIDAll], only
// samples keep their time and CPU.
func NewWriter(dst io.Writer, info *Info, o *WriterOptions) (*Writer, error) {
	if err := nilarg.Check("perfdata.NewWriter", dst); err != nil {
		return nil, err
	}
	w := &Writer{dst: dst, layouts: make(map[*Event]*layout)}
	if info != nil {
		w.info = *info
	}
	o = cmp.Or(o, new(WriterOptions))
	order := orderOf(w.info.ByteOrder)
	w.out.order, w.record.order = order, order
	w.events, _ = newEventTable(order, nil) // cannot fail without events
	w.info.BuildIDs, w.info.Features = slices.Clip(w.info.BuildIDs), maps.Clone(w.info.Features)

	events := w.info.Events
	w.info.Events = nil
	if err := w.addEvents(events); err != nil {
		return nil, err
	}
	var err error
	if o.Compression != 0 {
		if w.zstd, err = newCompressor(o.Compression); err != nil {
			return nil, err
		}
	}
	if s, ok := dst.(io.Seeker); ok && !o.Pipe {
		if base, err := s.Seek(0, io.SeekCurrent); err == nil {
			w.file = &fileOutput{seeker: s, base: base}
		}
	}
	if w.file != nil {
		w.startFile()
	} else if err := w.startPipe(); err != nil {
		return nil, err
	}
	if err := w.Flush(); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *Writer) addEvents(events []*Event) error {
	if len(events) == 0 {
		events = []*Event{{Attr: Attr{
			Type: EventSoftware, Config: SoftwareCPUClock, SamplePeriod: 1,
			SampleType: SampleIP | SampleTID | SampleTime | SampleCPU | SamplePeriod | SampleCallchain,
			Flags:      AttrSampleIDAll | AttrMmap | AttrMmap2 | AttrComm | AttrCommExec | AttrTask,
		}}}
	}
	var lastID uint64
	for _, ev := range events {
		for _, id := range ev.IDs {
			lastID = max(lastID, id)
		}
	}
	for _, ev := range events {
		written := ev
		if len(events) > 1 && len(ev.IDs) == 0 {
			lastID++
			written = &Event{Name: ev.Name, Attr: ev.Attr, IDs: []uint64{lastID}}
		}
		if err := w.addEvent(ev, written); err != nil {
			return err
		}
	}
	w.events.setGroups(w.info.Groups)
	return nil
}

// addEvent adds the event written, which records refer to as ev.
func (w *Writer) addEvent(ev, written *Event) error {
	if ev.Attr.size() > maxAttrSize-sectionSize {
		return fmt.Errorf("perfdata: the attribute of event %q is larger than %d bytes", ev.name(), maxAttrSize-sectionSize)
	}
	if err := w.events.add(written); err != nil {
		return fmt.Errorf("perfdata: %w", err)
	}
	w.layouts[ev] = w.events.layouts[len(w.info.Events)]
	w.info.Events = append(w.info.Events, written)
	return nil
}

// attrSize returns the size that fits the attributes of all events.
func (w *Writer) attrSize() (size int) {
	for _, ev := range w.info.Events {
		size = max(size, ev.Attr.size())
	}
	return size
}

// features returns the header features, but for the index of traces.
func (w *Writer) features() (map[Feature][]byte, error) {
	features, problem := w.info.encodeFeatures(w.out.order, w.attrSize())
	if problem != "" {
		return nil, errors.New("perfdata: cannot write the header: " + problem)
	}
	for _, f := range []Feature{0, FeatureAuxtrace, FeatureDirFormat, FeatureCompressed} {
		delete(features, f)
	}
	if w.zstd != nil {
		features[FeatureCompressed] = w.zstd.feature(w.out.order)
	}
	return features, nil
}

// Write encodes a record. It neither changes nor keeps it.
//
// The record's Go type and fields decide its Type, but see [Mmap] and
// [Unknown]. A nil Event means the first; any other must be one of those given
// to NewWriter. A zero EventID means the event's first ID. Fields that the
// event does not record are left out.
func (w *Writer) Write(rec Record) error {
	if err := nilarg.Check("perfdata.Writer.Write", rec); err != nil {
		return err
	}
	if w.failed() {
		return w.err
	}
	h := rec.Header()
	first := w.events.layouts[0]
	l := first
	if h.Event != nil {
		l = w.layouts[h.Event]
		if l == nil {
			return fmt.Errorf("perfdata: cannot write %T: its event %q is not one of the writer's", rec, h.Event.name())
		}
	}
	e := &w.record
	e.b, e.problem = e.b[:0], ""
	start := e.begin()
	typ, misc := rec.encode(e, l)
	if _, opaque := rec.(*Unknown); typ == TypeSample && !opaque {
		e.check(l == first || l.sampleID != 0 && l.sampleID == first.sampleID,
			"the events cannot be told apart; give all of them SampleIdentifier")
	} else if typ.fromKernel() && !opaque {
		l.encodeTrailer(e, h)
	}
	misc |= h.Misc&^miscMode | uint16(h.Mode)&miscMode
	switch r := rec.(type) {
	case *Auxtrace:
		e.end(start, typ, misc)
		e.padded(r.Data, 0)
	case *Unknown:
		// Of TRACING_DATA, Data includes a payload that the size leaves out.
		all := e.b
		if n := e.payloadSize(typ, all[:min(len(all), tracingHeaderSize)]); n > 0 && n <= uint64(len(r.Data)-4) {
			if head := all[:len(all)-int(n)]; e.payloadSize(typ, head) == n {
				e.b = head
			}
		}
		e.end(start, typ, misc)
		e.b = all
	default:
		e.end(start, typ, misc)
	}
	if e.problem != "" {
		return fmt.Errorf("perfdata: cannot write %v record: %s", typ, e.problem)
	}
	return w.WriteRaw(e.b)
}

// WriteRaw appends records that are already encoded in the writer's byte
// order, as from a ring buffer or [Reader.Raw]. It stops with an error at one
// that b does not hold whole.
//
// In the file form, a record that holds a stream's feature or tracing data
// becomes part of the header, which is where perf looks for it. That goes for
// Write too.
func (w *Writer) WriteRaw(b []byte) error {
	o := w.out.order
	for !w.failed() && len(b) > 0 {
		if len(b) < recordHeaderSize {
			return fmt.Errorf("perfdata: cannot write %d bytes: they are not a whole record", len(b))
		}
		typ, size := Type(o.get32(b)), int(o.get16(b[6:]))
		if size < recordHeaderSize || size > len(b) || o.payloadSize(typ, b[:size]) > uint64(len(b)-size) {
			return fmt.Errorf("perfdata: cannot write %v record of size %d: %d bytes do not hold it whole", typ, size, len(b))
		}
		rec := b[:size+int(o.payloadSize(typ, b[:size]))]
		b = b[len(rec):]

		if w.file != nil && w.moveToHeader(rec) {
			continue
		}
		// perf's own records stay plain, as perf leaves them.
		compress := w.zstd != nil && typ.fromKernel()
		if w.zstd != nil && (!compress || len(w.zstd.batch)+len(rec) > batchSize) {
			w.compressBatch()
		}
		if w.file != nil {
			w.noteRecord(typ, rec[:size])
		}
		if compress {
			w.zstd.batch = append(w.zstd.batch, rec...)
		} else {
			w.out.b = append(w.out.b, rec...)
		}
		if len(w.out.b) >= blockSize {
			w.drain()
		}
	}
	return w.err
}

// AddBuildID adds an entry to the recording's build IDs: to the table that
// Close writes, or in the pipe form as a record.
func (w *Writer) AddBuildID(id BuildID) error {
	e := &w.record
	e.b, e.problem = e.b[:0], ""
	id.encode(e, TypeHeaderBuildID)
	if e.problem != "" {
		return fmt.Errorf("perfdata: cannot write the build ID of %q: %s", id.Path, e.problem)
	}
	if w.file == nil {
		return w.WriteRaw(e.b)
	}
	w.info.BuildIDs = append(w.info.BuildIDs, id)
	return w.err
}

// failed reports whether w has an error, as one that NewWriter did not make has.
func (w *Writer) failed() bool {
	if w.dst == nil {
		w.err = nilarg.Unmade("perfdata.Writer")
	}
	return w.err != nil
}

// offset returns the place in the recording of the next byte of out.
func (w *Writer) offset() uint64 { return uint64(w.flushed) + uint64(len(w.out.b)) }

func (w *Writer) drain() {
	if !w.failed() && len(w.out.b) > 0 {
		var n int
		n, w.err = w.dst.Write(w.out.b)
		if w.err == nil && n < len(w.out.b) {
			w.err = io.ErrShortWrite
		}
		w.flushed += int64(n)
	}
	w.out.b = w.out.b[:0]
}

// Flush passes all records written so far on to the destination.
func (w *Writer) Flush() error {
	w.compressBatch()
	w.drain()
	return w.err
}

// Close flushes the records and, in the file form, writes the features and
// completes the header. It does not close the destination. A second Close does
// nothing.
func (w *Writer) Close() error {
	if errors.Is(w.err, errClosed) {
		return nil
	}
	if w.Flush() == nil && w.file != nil {
		w.err = w.finishFile()
	}
	if w.err != nil {
		return w.err
	}
	w.err = errClosed
	return nil
}
