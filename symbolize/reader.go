// Package symbolize reads a perf recording and names the addresses of its
// samples: native, kernel and JIT code alike.
//
// [Open] returns a [Reader], which replays the records in time order and yields
// a [Sample] with a stack of named frames for each. A [Symbolizer] names
// addresses that come without a recording. Package export turns samples into
// profiles and text.
//
// A wrong name is worse than none. No file of another build is used, and each
// frame without a name has a [Reason]. The package runs no other program, and
// uses the network only through a Finder that the caller supplies. It does not
// name the code of virtual machines, and of the hardware traces it decodes
// only Arm SPE.
package symbolize

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"sync"

	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/internal/recording"
	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// A Reader yields the samples of a recording. It serves one goroutine.
type Reader struct {
	samples pipeline  // makes batches of samples
	one     rowSource // makes a Sample from each of their rows
	release func() error
}

// Open opens the recording in a file or a directory, in any form that
// [perfdata.Open] reads, or in an archive from [WriteArchive]. The context
// covers the Reader's life.
func Open(ctx context.Context, name string, o *Options) (*Reader, error) {
	if err := nilarg.Check("symbolize.Open", ctx); err != nil {
		return nil, err
	}
	in, err := recording.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	return newReader(ctx, in, o, nil)
}

// NewReader reads a recording from r, which may be a stream that is still being
// recorded: jitdumps and perf maps are then read on as they grow. The context
// covers the Reader's life. Cancelling it interrupts a blocked read only if r
// has a SetReadDeadline method that works, as pipes and connections do.
// An archive on a stream is first copied to a temporary file.
func NewReader(ctx context.Context, r io.Reader, o *Options) (*Reader, error) {
	if err := nilarg.Check("symbolize.NewReader", ctx, r); err != nil {
		return nil, err
	}
	in, err := recording.FromReader(ctx, r)
	if err != nil {
		return nil, err
	}
	return newReader(ctx, in, o, nil)
}

// newReader reads in, which it takes over. While an archive is written, jitFiles
// is the tree in which JIT files are sought, and otherwise nil.
func newReader(ctx context.Context, in *recording.Input, o *Options, jitFiles *copyingTree) (*Reader, error) {
	in.SkipDamage = o != nil && o.SkipDamage
	data, err := in.Records(nil)
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	if o == nil {
		o = new(Options)
	}
	sym, shared := o.Symbolizer, o.Symbolizer != nil && in.Archive == nil
	if in.Archive != nil {
		sym = forArchive(in.Archive, o)
	} else if !shared {
		sym = NewSymbolizer(o)
	}
	r := new(Reader)
	stopWarming := sym.warm(ctx, data.Info())
	r.release = func() error {
		stopWarming()
		r.samples.close()
		err := data.Close()
		if !shared {
			err = errors.Join(err, sym.Close())
		}
		return errors.Join(err, in.Close())
	}
	r.samples.init(ctx, in, data, sym, o, jitFiles)
	r.one.rows = &r.samples
	records.SetPreview(data, func(addrs []uint64) {
		r.samples.table.index.expect(addrs)
		r.one.expect(&r.samples.table.index, addrs)
	})
	if err := sym.usable(context.WithoutCancel(ctx)); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// warm starts to load, on another core, the files that a recording is likely to
// need. The returned function stops the work and waits for it.
func (s *Symbolizer) warm(ctx context.Context, info *perfdata.Info) (stop func()) {
	// A caller's Root or Finder may be slow or remote, and is asked only for
	// files that do have samples.
	if !s.plainFiles || s.opts.MemoryLimit > 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	facts := &locate.Facts{Info: func() *perfdata.Info { return info }}
	files := s.newFiles(locate.Disk(s.opts.Root, facts, &s.running), facts, miss.Ignore)
	var work sync.WaitGroup
	work.Go(func() { files.Warm(ctx) })
	return func() {
		cancel()
		work.Wait()
	}
}

// Info describes the recording. A pipe may tell more as it is read, so ask again.
func (r *Reader) Info() *perfdata.Info {
	if r.unmade() {
		return new(perfdata.Info)
	}
	return r.samples.Info()
}

// unmade reports whether r is the zero Reader.
func (r *Reader) unmade() bool { return r.one.rows == nil }

var errUnmade = nilarg.Unmade("symbolize.Reader")

// Next returns the next sample, which is valid until the next call. After the
// last one it returns [io.EOF]. A recording that is cut short ends in a warning
// and io.EOF; other damage ends in a [*perfdata.FormatError], but see
// [Options.SkipDamage]. Errors stick.
func (r *Reader) Next() (*Sample, error) {
	if r.unmade() {
		return nil, errUnmade
	}
	return r.one.Next()
}

// All yields the remaining samples. It yields an error at most once, as its
// last value, and never [io.EOF].
func (r *Reader) All() iter.Seq2[*Sample, error] {
	return func(yield func(*Sample, error) bool) {
		for {
			s, err := r.Next()
			if err == io.EOF || !yield(s, err) || err != nil {
				return
			}
		}
	}
}

// Close releases the files that r opened. Samples' stacks and frames stay valid.
func (r *Reader) Close() error {
	release := r.release
	if release == nil {
		return nil
	}
	closed := fmt.Errorf("symbolize: %w", fs.ErrClosed)
	r.release, r.samples.err, r.one.err = nil, closed, closed
	return release()
}
