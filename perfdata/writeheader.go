package perfdata

import (
	"fmt"
	"io"
	"maps"
	"slices"
)

// fileOutput holds what a Writer needs to complete the file form.
//
//	header | IDs | attributes | records | feature table | features
type fileOutput struct {
	seeker io.Seeker
	base   int64 // where the recording starts in the destination
	header fileHeader

	traces      []section // the AUXTRACE records
	first, last uint64    // the times of samples
}

func (w *Writer) startFile() {
	h := &w.file.header
	w.out.zeros(fileHeaderSize)
	w.writeAttrs()
	h.data.off = w.offset()
	h.encode(&encoder{b: w.out.b[:0], order: w.out.order})
}

func (w *Writer) writeAttrs() {
	e, size := &w.out, w.attrSize()
	ids := w.offset()
	for _, ev := range w.info.Events {
		e.u64(ev.IDs...)
	}
	h := &w.file.header
	h.attrSize = uint64(size + sectionSize)
	h.attrs = section{w.offset(), h.attrSize * uint64(len(w.info.Events))}
	for _, ev := range w.info.Events {
		ev.Attr.encode(e, size)
		n := 8 * uint64(len(ev.IDs))
		e.u64(ids, n)
		ids += n
	}
}

// noteRecord keeps what the features say about the record to be written next.
func (w *Writer) noteRecord(typ Type, rec []byte) {
	switch f := w.file; typ {
	case TypeAuxtrace:
		f.traces = append(f.traces, section{w.offset(), uint64(len(rec))})
	case TypeSample:
		if t := w.events.time(typ, rec); t != 0 {
			if f.last == 0 || t < f.first {
				f.first = t
			}
			f.last = max(f.last, t)
		}
	}
}

func (w *Writer) finishFile() error {
	f, e := w.file, &w.out
	h := &f.header
	if w.offset() == h.data.off {
		// A size of 0 would mean that the writer was killed.
		e.end(e.begin(), TypeFinishedRound, 0)
	}
	h.data.size = w.offset() - h.data.off

	if w.info.LastSample == 0 {
		w.info.FirstSample, w.info.LastSample = f.first, f.last
	}
	features, err := w.features()
	if err != nil {
		return err
	}
	if f.traces != nil {
		index := encoder{order: e.order}
		index.u64(uint64(len(f.traces)))
		for _, s := range f.traces {
			index.u64(s.off, s.size)
		}
		features[FeatureAuxtrace] = index.b
	}
	sorted := slices.Sorted(maps.Keys(features))
	off := w.offset() + uint64(sectionSize*len(sorted))
	for _, id := range sorted {
		h.features[id/64] |= 1 << (id % 64)
		size := uint64(len(features[id]))
		e.u64(off, size)
		off += size
	}
	for _, id := range sorted {
		e.b = append(e.b, features[id]...)
	}
	if h.attrs.size/h.attrSize != uint64(len(w.info.Events)) {
		w.writeAttrs() // a copied stream added events
	}
	w.drain()
	if w.err != nil {
		return w.err
	}

	end := f.base + w.flushed
	if _, err := f.seeker.Seek(f.base, io.SeekStart); err != nil {
		return err
	}
	h.encode(e)
	w.drain()
	if w.err != nil {
		return w.err
	}
	_, err = f.seeker.Seek(end, io.SeekStart)
	return err
}

// pipeAttrSize is the size of the attribute of perf 7.3. From a pipe, perf
// takes as many bytes as its own attribute has, whatever the size field says.
// Behind a shorter one it would read the IDs as fields.
const pipeAttrSize = 144

// startPipe encodes the records that stand for the header in the pipe form.
func (w *Writer) startPipe() error {
	features, err := w.features()
	if err != nil {
		return err
	}
	e := &w.out
	e.u64(magic, pipeHeaderSize)
	for _, ev := range w.info.Events {
		start := e.begin()
		ev.Attr.encode(e, max(ev.Attr.size(), pipeAttrSize))
		ids := ev.IDs
		if room := (maxRecordSize - (len(e.b) - start)) / 8; len(ids) > room {
			if len(w.info.Events) > 1 {
				return fmt.Errorf("perfdata: event %q has %d IDs, but the pipe form holds only %d", ev.name(), len(ids), room)
			}
			ids = ids[:room] // a lone event is found without them
		}
		e.u64(ids...)
		e.end(start, TypeHeaderAttr, 0)
	}
	last := uint64(endOfFeatures)
	for _, f := range slices.Sorted(maps.Keys(features)) {
		b := features[f]
		switch {
		case f == FeatureBuildID:
			for _, id := range w.info.BuildIDs {
				id.encode(e, TypeHeaderBuildID)
			}
		case f == FeatureTracingData:
			start := e.begin()
			e.u32(uint32(len(b)+7)&^7, 0)
			e.end(start, TypeHeaderTracingData, 0)
			e.padded(b, 0)
		case recordHeaderSize+8+len(b) <= maxRecordSize:
			w.pipeFeature(uint64(f), b)
			last = max(last, uint64(f)+1)
		case f != FeatureEventDesc:
			return fmt.Errorf("perfdata: feature %v has %d bytes, too many for the pipe form", f, len(b))
		}
	}
	w.pipeFeature(last, nil)
	if recordHeaderSize+8+len(features[FeatureEventDesc]) > maxRecordSize {
		for i, ev := range w.info.Events {
			start := e.begin()
			e.u64(eventUpdateName, w.events.layouts[i].id(0))
			e.name(ev.name())
			e.end(start, TypeEventUpdate, 0)
		}
	}
	if e.problem != "" {
		return fmt.Errorf("perfdata: cannot write the header: %s", e.problem)
	}
	return nil
}

func (w *Writer) pipeFeature(f uint64, b []byte) {
	e := &w.out
	start := e.begin()
	e.u64(f)
	e.b = append(e.b, b...)
	e.end(start, TypeHeaderFeature, 0)
}
