package perfdata

import (
	"fmt"
	"io"
	"math/bits"
)

const (
	fileHeaderSize    = 104
	oldFileHeaderSize = 72 // without the feature bitmap
	sectionSize       = 16

	// maxFeatureBytes limits all header features together.
	maxFeatureBytes = 256 << 20
)

// A section is a struct perf_file_section.
type section struct{ off, size uint64 }

func (c *cursor) section() section { return section{c.u64(), c.u64()} }

func (s section) within(size int64) bool {
	return s.off <= uint64(size) && s.size <= uint64(size)-s.off
}

// A fileHeader is a struct perf_file_header.
type fileHeader struct {
	attrSize    uint64 // of an attribute and the section of its IDs
	attrs, data section
	features    [4]uint64
}

func (h *fileHeader) has(f Feature) bool { return h.features[f/64]>>(f%64)&1 != 0 }

func (h *fileHeader) encode(e *encoder) {
	e.u64(magic, fileHeaderSize, h.attrSize, h.attrs.off, h.attrs.size, h.data.off, h.data.size, 0, 0)
	e.u64(h.features[:]...)
}

// magic is "PERFILE2" as a little-endian number.
const magic = 0x32454c4946524550

// read returns the bytes of a section. The caller limits its size.
func (in *input) read(s section, what string) ([]byte, error) {
	if s.size == 0 {
		return nil, nil
	}
	if !s.within(in.file.Size()) {
		return nil, cutf(in.file.Size(), "the file ends before %s at %#x", what, s.off)
	}
	b := make([]byte, s.size)
	if n, err := in.file.ReadAt(b, int64(s.off)); n < len(b) {
		if err == io.EOF {
			err = cutf(int64(s.off)+int64(n), "the file ends within %s", what)
		}
		return nil, err
	}
	return b, nil
}

func (in *input) readFileHeader(size uint64) (*fileHeader, error) {
	b, err := in.read(section{0, min(size, fileHeaderSize)}, "the end of its header")
	if err != nil {
		return nil, err
	}
	c := cursor{b: b, pos: pipeHeaderSize, order: in.order}
	h := &fileHeader{attrSize: c.u64(), attrs: c.section(), data: c.section()}
	c.section() // event types, long unused
	for i := range h.features {
		h.features[i] = c.u64()
	}
	// The bitmap is made of the writer's longs. Every perf sets HOSTNAME.
	if in.big && !h.has(FeatureHostname) && h.features[0]>>32&(1<<FeatureHostname) != 0 {
		for i, w := range h.features {
			h.features[i] = bits.RotateLeft64(w, 32)
		}
	}
	if h.data.off < size {
		return nil, corruptf(40, "the records start at %#x, within the header", h.data.off)
	}
	return h, nil
}

// readEvents adds the events of the attribute section to m.
func (in *input) readEvents(h *fileHeader, m *metadata) error {
	if h.attrSize < minAttrSize+sectionSize || h.attrSize > maxAttrSize {
		return corruptf(16, "attribute size %d is not between %d and %d", h.attrSize, minAttrSize+sectionSize, maxAttrSize)
	}
	n := h.attrs.size / h.attrSize
	if n > maxEvents {
		return corruptf(32, "%d events; the limit is %d", n, maxEvents)
	}
	for i := range n {
		off := h.attrs.off + i*h.attrSize
		b, err := in.read(section{off, h.attrSize}, "the event attributes")
		if err != nil {
			return err
		}
		c := cursor{b: b, order: in.order}
		ev := &Event{Attr: decodeAttr(c.bytes(h.attrSize-sectionSize), in.order)}
		ids := c.section()
		if ids.size/8 > maxIDs {
			return corruptf(int64(off), "%d event IDs; the limit is %d", ids.size/8, maxIDs)
		}
		if b, err = in.read(ids, "the event IDs"); err != nil {
			return err
		}
		c = cursor{b: b, order: in.order}
		ev.IDs = c.words(ids.size/8, new([]uint64))
		if err := m.addEvent(ev); err != nil {
			return &FormatError{int64(off), err}
		}
	}
	return nil
}

// readFeatures adds all the features that it can read to m. It returns the
// reason why the first of the others is missing.
func (in *input) readFeatures(h *fileHeader, m *metadata) (missing error) {
	switch size := in.file.Size(); {
	case h.data.size == 0:
		return cutf(size, "the recorder was killed or is still running, so the file has no header features and may lack its last records")
	case !h.data.within(size):
		return cutf(size, "the file is cut: its header promises %d bytes of records from offset %#x", h.data.size, h.data.off)
	}
	entry := section{h.data.off + h.data.size, sectionSize}
	var end uint64 // of the last feature
	budget := uint64(min(maxFeatureBytes, in.file.Size()))
	for i := range 256 {
		f := Feature(i)
		if !h.has(f) {
			continue
		}
		b, err := in.read(entry, "the end of its feature table")
		if err != nil {
			return firstError(missing, err)
		}
		c := cursor{b: b, order: in.order}
		s := c.section()
		if s.within(in.file.Size()) && s.size > budget {
			err = cutf(int64(entry.off), "skipped feature %v of %d bytes: the features exceed the file or %d MiB", f, s.size, maxFeatureBytes>>20)
		} else if b, err = in.read(s, fmt.Sprintf("the end of feature %v", f)); err == nil {
			budget, end = budget-s.size, max(end, s.off+s.size)
			m.addFeature(f, b)
		}
		missing = firstError(missing, err)
		entry.off += sectionSize
	}
	end = max(end, entry.off, h.attrs.off+h.attrs.size)
	if b, _ := in.read(section{end, uint64(len(magicLittle))}, "the end"); isMagic(b) {
		return firstError(missing, errJoined(int64(end)))
	}
	return missing
}
