package perfdata

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"

	"github.com/perfsym/perfsym/internal/guard"
	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/internal/perfhook"
)

// A Reader reads the records of a recording. It serves one goroutine, and must
// be closed.
type Reader struct {
	in   input
	meta *metadata
	scan *scanner
	sort sorter
	dec  decoder

	fileOrder, skipDamage bool
	dir                   *directory // nil unless there are data.N files, whose rounds promise nothing

	b        *block // the block being taken in
	keys     []key  // its remaining records
	released bool   // the FINISHED_ROUND at keys[0] has had its effect
	scanned  bool   // there are no more blocks
	raw      []byte // the record that Next last returned

	alarm   perfhook.Alarm // if set, it limits the wait for a live input
	silence *FinishedRound // to return after the records that the alarm released

	done, total int64
	damage      error // to report after the last record
	skipped     gap
	err         error
}

// Options configure a [Reader]. Nil and zero mean the defaults.
type Options struct {
	_ [0]func()

	// FileOrder delivers records as they are stored, not by time.
	FileOrder bool

	// SortBuffer is the memory, in bytes, for records that wait for their
	// turn. The default is 32 MiB. Beyond it they wait in a temporary file,
	// and the order stays exact. Only on a pipe that has shown no
	// FINISHED_ROUND, and so may never say when to go on, are the oldest ones
	// delivered instead; see [Stats.Late].
	SortBuffer int64

	// SkipDamage passes over damaged records, and resumes at the next ones
	// that are surely sound. By default a wrong size or type ends the reading.
	// The error after the last record then says where the first damage is, how
	// much was skipped, and whether that may have been more than samples.
	SkipDamage bool
}

const defaultSortBuffer = 32 << 20

// Open opens the named recording: a file, the directory that "perf record
// --threads" or "--kcore" writes, or the file "data" within it. See
// [NewReader].
func Open(name string, o *Options) (*Reader, error) {
	if fi, err := os.Stat(name); err == nil && fi.IsDir() {
		name = filepath.Join(name, "data")
		if fi, err := os.Stat(name); errors.Is(err, os.ErrNotExist) || err == nil && !fi.Mode().IsRegular() {
			return nil, corruptf(0, `not a perf recording: the input is a directory without a file "data"; if that was compressed, decompress it`)
		}
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	guard.Opened(f)
	r, err := NewReader(f, o)
	if err != nil {
		f.Close()
		return nil, err
	}
	r.in.closers = append(r.in.closers, func() { f.Close() })
	return r, nil
}

// NewReader reads the header of the recording in src, which may have the file
// or the pipe form and may be wrapped in gzip, zstd or xz. The options may be
// nil.
//
// If src can seek, the Reader reads ahead of its caller. If not, it reads src
// only during NewReader and Next, but must first copy a recording of the file
// form to a temporary file. It never closes src.
func NewReader(src io.Reader, o *Options) (*Reader, error) {
	if err := nilarg.Check("perfdata.NewReader", src); err != nil {
		return nil, err
	}
	r := new(Reader)
	r.sort.capacity = defaultSortBuffer
	if o != nil {
		r.fileOrder, r.skipDamage = o.FileOrder, o.SkipDamage
		if o.SortBuffer > 0 {
			r.sort.capacity = o.SortBuffer
		}
	}
	if err := r.open(src); err != nil {
		r.Close()
		return nil, err
	}
	r.sort.canSpill = !r.in.live
	return r, nil
}

func (r *Reader) open(src io.Reader) error {
	if err := r.in.open(src); err != nil {
		return err
	}
	r.meta = newMetadata(r.in.order)
	r.dec.events = r.meta.events
	switch size := r.in.get64(r.in.head[8:]); {
	case size == pipeHeaderSize:
		return r.openPipe()
	case size == oldFileHeaderSize || size >= fileHeaderSize && size <= maxRecordSize:
		return r.openFile(src, size)
	default:
		return corruptf(8, "header size %d is neither that of a file, %d, nor that of a pipe, %d", size, fileHeaderSize, pipeHeaderSize)
	}
}

func (r *Reader) newScanner(openEnded bool) *scanner {
	events, _ := newEventTable(r.in.order, r.meta.info.Events) // these have passed its limits once
	events.setGroups(r.meta.info.Groups)
	return &scanner{events: events, pipe: r.meta.info.Pipe, openEnded: openEnded, live: r.in.live, skipDamage: r.skipDamage}
}

func (r *Reader) openFile(src io.Reader, headerSize uint64) (err error) {
	in := &r.in
	if in.file == nil {
		if r.damage, err = in.spool(); err != nil {
			return err
		}
	}
	h, err := in.readFileHeader(headerSize)
	if err == nil {
		err = in.readEvents(h, r.meta)
	}
	if err != nil {
		return firstError(r.damage, err)
	}
	r.damage = firstError(r.damage, in.readFeatures(h, r.meta))

	if h.has(FeatureDirFormat) {
		if f, ok := src.(*os.File); ok {
			r.dir, err = readDirectory(filepath.Dir(f.Name()))
			if err != nil {
				return err
			}
		}
		if r.parts() == nil {
			return corruptf(0, `this is the header of a "perf record --threads" directory, without its data.N files; give the whole directory`)
		}
		r.total = r.dir.size
	}
	size := in.file.Size()
	r.total += size
	start := int64(min(h.data.off, uint64(size)))
	length := size - start
	if h.data.size != 0 && h.data.within(size) {
		length = int64(h.data.size)
	}
	r.scan = r.newScanner(h.data.size == 0)
	r.scan.packed = h.has(FeatureCompressed)
	r.scan.start(&promisedReader{io.NewSectionReader(in.file, start, length)}, start, size, r.parts())
	return nil
}

// A promisedReader reports a file that shrinks while it is read.
type promisedReader struct{ s *io.SectionReader }

func (p *promisedReader) Read(b []byte) (int, error) {
	n, err := p.s.Read(b)
	if err == io.EOF {
		_, start, size := p.s.Outer()
		if pos, _ := p.s.Seek(0, io.SeekCurrent); pos < size {
			err = cutf(start+pos, "the file was cut while it was read")
		}
	}
	return n, err
}

// openPipe takes in the records that stand for the header.
func (r *Reader) openPipe() error {
	r.meta.info.Pipe = true
	if r.in.file != nil {
		r.total = r.in.file.Size()
	}
	r.scan = r.newScanner(true)
	r.scan.start(r.in.stream, pipeHeaderSize, 0, nil)
	for ended := false; len(r.keys) > 0 || r.fetch(); {
		k := &r.keys[0]
		raw := r.b.record(k)
		if !Type(r.in.get32(raw)).isPipeHeader() {
			break
		}
		r.keys = r.keys[1:]
		r.decode(raw, k.off)
		// Do not wait for more. Old versions send the events after the
		// features, and all send the tracing data there.
		ended = ended || isEndOfFeatures(raw, r.in.order)
		if ended && r.meta.complete() {
			break
		}
	}
	if len(r.meta.info.Events) == 0 {
		if r.scanned {
			return firstError(r.skipped.err(r.damage), cutf(r.done, "the stream ends before its first event; did the recorder fail?"))
		}
		return r.skipped.err(r.damage)
	}
	return nil
}

// Info describes the recording. A stream of the pipe form may say more as it
// is read, so call Info again for the latest. The events keep their addresses.
// A stream may still name them until Next returns the first sample.
func (r *Reader) Info() *Info {
	if r.meta == nil {
		return new(Info)
	}
	return r.meta.current()
}

// Next returns the next record, or [io.EOF] after the last. The record and its
// slices are valid until the next call; see [Clone].
//
// Records come in time order, and those of equal time in file order. Records
// without a time, which include all of type 64 and up, come as soon as they
// are read. A [FinishedRound] comes after the records that it releases. The
// records that open a stream go into [Reader.Info] and are not returned.
//
// If the recording is damaged, Next returns all that can be read, and then a
// [*FormatError] in place of io.EOF. A record that cannot be decoded comes as
// an [*Unknown]; see also [Options.SkipDamage]. Errors stick.
func (r *Reader) Next() (Record, error) {
	for r.err == nil {
		if raw, off := r.sort.pop(); raw != nil {
			return r.decode(raw, off), nil
		}
		if r.sort.err != nil {
			r.err = r.sort.err
			break
		}
		if rec := r.silence; rec != nil {
			r.silence, r.raw = nil, nil
			return rec, nil
		}
		if len(r.keys) == 0 {
			if r.scan == nil {
				r.err = nilarg.Unmade("perfdata.Reader")
				break
			}
			if r.scanned {
				r.end()
				continue
			}
			r.sort.makeRoom()
			if r.fellSilent() {
				continue
			}
			if !r.fetch() {
				r.sort.finish()
			}
			continue
		}
		k := &r.keys[0]
		raw := r.b.record(k)
		if !r.fileOrder {
			if k.time != 0 {
				r.keys = r.keys[r.sort.add(r.b, r.keys):]
				continue
			}
			if Type(r.in.get32(raw)) == TypeFinishedRound && !r.released && r.dir == nil {
				r.sort.finishRound()
				r.released, r.sort.canSpill = true, true
				continue
			}
		}
		r.keys, r.released = r.keys[1:], false
		return r.decode(raw, k.off), nil
	}
	r.raw = nil
	return nil, r.err
}

// fetch moves on to the next block, and reports whether there is one.
func (r *Reader) fetch() bool {
	if r.b != nil {
		r.b.release()
	}
	for {
		if r.b = r.scan.next(); r.b == nil {
			r.scanned = true
			return false
		}
		r.done = r.b.progress
		switch {
		case r.b.gap != nil:
			r.skipped.add(r.b.gap)
		case r.b.err != nil:
			r.damage = firstError(r.damage, r.b.err)
		default:
			r.keys = r.b.keys
			return true
		}
	}
}

func (r *Reader) end() {
	r.done = max(r.done, r.total)
	if r.dir != nil {
		r.damage = firstError(r.dir.missing(), r.damage)
	}
	r.err = cmp.Or(r.skipped.err(r.damage), io.EOF)
}

func (r *Reader) decode(raw []byte, off int64) Record {
	r.raw = raw
	rec, err := r.dec.decode(raw, off)
	switch typ := Type(r.in.get32(raw)); {
	case typ == TypeSample:
		r.meta.settled = true
	case !typ.fromKernel() && err == nil:
		if index, ok := rec.(*IDIndex); ok && r.dir != nil {
			r.dir.expect(index)
		}
		if err = r.meta.absorb(rec, raw); err != nil {
			err = &FormatError{off, err}
		}
	}
	if err != nil {
		r.damage = firstError(r.damage, err)
	}
	return rec
}

// All returns an iterator over the remaining records. It yields an error once,
// as its last item, and never [io.EOF].
func (r *Reader) All() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for {
			rec, err := r.Next()
			if err == io.EOF || !yield(rec, err) || err != nil {
				return
			}
		}
	}
}

// Raw returns the bytes of the record that Next last returned, uncompressed
// and with any payload. They are valid until the next call of Next.
func (r *Reader) Raw() []byte { return r.raw }

// Stats says how far a [Reader] has come.
type Stats struct {
	Bytes      int64 // of input consumed
	TotalBytes int64 // 0 if not known
	Late       int64 // records that were delivered after a record with a later time
	Skipped    int64 // bytes that [Options.SkipDamage] has passed over
}

// Stats returns the reader's progress.
func (r *Reader) Stats() Stats {
	return Stats{Bytes: r.done, TotalBytes: r.total, Late: r.sort.late, Skipped: r.skipped.bytes}
}

// Close ends the reader's goroutine and closes the files that it opened. It
// does not wait for input, and always returns nil.
func (r *Reader) Close() error {
	if r.scan != nil {
		r.scan.stop()
		r.scan = nil
	}
	r.sort.close()
	r.in.close()
	r.b, r.keys, r.err = nil, nil, errClosed
	return nil
}
