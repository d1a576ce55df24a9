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
	"os"
	"time"

	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/stream"
)

// A Reader yields the samples of a recording. It serves one goroutine.
type Reader struct {
	ctx      context.Context
	data     *perfdata.Reader
	records  recordSource
	sym      *Symbolizer
	ownsSym  bool
	warner   warner
	progress func(Progress)

	stopWarming func()

	state  *replay.State
	frames frameCache
	stacks stackCache
	user   userStacks
	stream *stream.Records
	spe    SPE

	sample   Sample
	chain    []pc // of the sample being built
	counters stream.Counters
	shares   []stream.Share // of sample, not yet given out

	steps    uint // counts the records read
	reported time.Time
	samples  int64
	err      error
}

// A recordSource yields records in time order.
type recordSource interface {
	Next() (perfdata.Record, error)
}

// An opener reads a recording from its start, as often as it is called.
type opener func(*perfdata.Options) (*perfdata.Reader, error)

// Open opens the recording in a file or a directory, in any form that
// [perfdata.Open] reads, or in an archive from [WriteArchive]. The context
// covers the Reader's life.
func Open(ctx context.Context, name string, o *Options) (*Reader, error) {
	if a, err := archive.Open(ctx, name); err != nil {
		return nil, err
	} else if a != nil {
		return openArchive(ctx, a, o)
	}
	data, err := perfdata.Open(name, nil)
	if err != nil {
		return nil, err
	}
	var c jit.Config
	var reopen opener
	if fi, err := os.Stat(name); err == nil && (fi.IsDir() || fi.Mode().IsRegular()) {
		reopen = func(o *perfdata.Options) (*perfdata.Reader, error) { return perfdata.Open(name, o) }
	} else {
		c.Live = data.Info().Pipe
	}
	r, err := newReader(ctx, data, reopen, c, o)
	if err == nil {
		r.frames.host.recordedIn(name)
	}
	return r, err
}

// NewReader reads a recording from r, which may be a stream that is still being
// recorded: jitdumps and perf maps are then read on as they grow. The context
// covers the Reader's life. Cancelling it interrupts a blocked read only if r
// has a SetReadDeadline method that works, as pipes and connections do.
// An archive on a stream is first copied to a temporary file.
func NewReader(ctx context.Context, r io.Reader, o *Options) (*Reader, error) {
	var reopen opener
	if rest := remainder(r); rest != nil && archive.Is(rest) {
		a, err := archive.NewReader(ctx, rest, rest.Size())
		if err != nil {
			return nil, err
		}
		return openArchive(ctx, a, o)
	} else if rest != nil {
		reopen = func(o *perfdata.Options) (*perfdata.Reader, error) {
			return perfdata.NewReader(io.NewSectionReader(rest, 0, rest.Size()), o)
		}
	} else if !canSeek(r) {
		if conn, ok := r.(deadlineReader); ok {
			r = interruptible{ctx, conn}
		}
		a, other, err := archive.FromStream(ctx, r)
		if err != nil {
			return nil, err
		} else if a != nil {
			return openArchive(ctx, a, o)
		}
		r = other
	}
	data, err := perfdata.NewReader(r, nil)
	if err != nil {
		return nil, err
	}
	return newReader(ctx, data, reopen, jit.Config{Live: reopen == nil && data.Info().Pipe}, o)
}

// newReader reads data. If that is a stream, reopen is nil.
func newReader(ctx context.Context, data *perfdata.Reader, reopen opener, c jit.Config, o *Options) (*Reader, error) {
	if o == nil {
		o = new(Options)
	}
	r := &Reader{ctx: ctx, data: data, sym: o.Symbolizer, progress: o.Progress}
	r.warner.warn = o.Warn
	if r.sym == nil {
		r.sym, r.ownsSym = NewSymbolizer(o), true
	}
	if err := r.sym.usable(context.WithoutCancel(ctx)); err != nil {
		data.Close()
		return nil, err
	}
	if c.Warn = r.warner.warnOf; c.Root == nil {
		c.Root, c.Dirs = r.sym.opts.Root, r.sym.opts.JITDirs
	}
	if reopen != nil {
		c.Survey = replay.Survey(func() (*perfdata.Reader, error) { return reopen(nil) })
	}
	c.NoLines, c.MergeTiers = r.sym.opts.NoLines, r.sym.opts.MergeTiers
	r.state = replay.New(data.Info, c)
	r.stream = stream.New(ctx, data, stream.Config{Reopen: reopen, Live: c.Live, Callers: !r.sym.opts.NoCallers, Warn: c.Warn})
	if r.records = r.stream; !r.sym.opts.NoCallers {
		r.records = r.user.init(r, r.records, c.Live)
	}
	r.stopWarming = r.sym.warm(ctx, data.Info())
	r.frames.init(r.sym.newHost(ctx, data.Info, &r.warner), &r.sym.opts, r.state.Machine.Kernel(), &r.warner)
	return r, nil
}

// Info describes the recording. A pipe may tell more as it is read, so ask again.
func (r *Reader) Info() *perfdata.Info { return r.data.Info() }

// Next returns the next sample, which is valid until the next call. After the
// last one it returns [io.EOF]. A recording that is cut short ends in a warning
// and io.EOF; other damage ends in a [*perfdata.FormatError]. Errors stick.
func (r *Reader) Next() (*Sample, error) {
	for r.err == nil {
		if len(r.shares) > 0 {
			r.sample.Event, r.sample.Period, r.shares = r.shares[0].Event, r.shares[0].Period, r.shares[1:]
			r.samples++
			return &r.sample, nil
		}
		rec, err := r.read()
		if err != nil {
			r.err = r.finish(err)
		} else if op, ok := rec.(*stream.SPESample); ok {
			r.symbolizeSPE(op)
			r.samples++
			return &r.sample, nil
		} else if raw, ok := rec.(*perfdata.Sample); !ok {
			r.apply(rec)
		} else {
			r.symbolize(raw)
			if r.shares, ok = r.counters.Split(raw, r.data.Info); !ok {
				r.samples++
				return &r.sample, nil
			}
		}
	}
	return nil, r.err
}

// All yields the remaining samples. It yields an error at most once, as its
// last value, and never [io.EOF].
func (r *Reader) All() iter.Seq2[*Sample, error] {
	return func(yield func(*Sample, error) bool) {
		for {
			s, err := r.Next()
			if errors.Is(err, io.EOF) || !yield(s, err) || err != nil {
				return
			}
		}
	}
}

// Close releases the files that r opened. Samples' stacks and frames stay valid.
func (r *Reader) Close() error {
	if errors.Is(r.err, fs.ErrClosed) {
		return nil
	}
	r.err = fmt.Errorf("symbolize: %w", fs.ErrClosed)
	r.stopWarming()
	r.state.JIT.Close()
	r.stream.Close()
	err := r.data.Close()
	if r.ownsSym {
		err = errors.Join(err, r.sym.Close())
	}
	return err
}

// progressInterval is the least time between two reports of progress.
const progressInterval = 200 * time.Millisecond

// read returns the next record, and reports progress now and then.
func (r *Reader) read() (perfdata.Record, error) {
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	if r.steps++; r.steps%256 == 0 && r.progress != nil && time.Since(r.reported) >= progressInterval {
		r.report()
	}
	return r.records.Next()
}

func (r *Reader) report() {
	r.reported = time.Now()
	stats := r.data.Stats()
	r.progress(Progress{Bytes: stats.Bytes, TotalBytes: stats.TotalBytes, Samples: r.samples, Lost: r.stream.Lost()})
}

// apply takes in a record that is not a sample.
func (r *Reader) apply(rec perfdata.Record) {
	switch rec := rec.(type) {
	case *perfdata.Mmap:
		if rec.Mode == perfdata.ModeKernel {
			r.frames.host.apply(rec, r.frames.kernel)
		}
	case *perfdata.Ksymbol, *perfdata.BuildIDRecord:
		r.frames.host.apply(rec, r.frames.kernel)
	}
	r.state.Apply(rec)
}

// symbolize makes r.sample from a record.
func (r *Reader) symbolize(raw *perfdata.Sample) {
	task := r.task(&raw.RecordHeader)
	chain, whole := r.chain[:0], true
	if r.sym.opts.NoCallers {
		chain = append(chain, sampledPC(raw))
	} else if chain, whole = appendChain(chain, raw); !whole {
		r.warner.add(WarnStack, "", errJunkChain)
	} else {
		chain, whole = r.addUserStack(task, raw, chain)
	}
	r.chain = chain
	s := &r.sample
	s.Event, s.CPU, s.Time, s.Period, s.Raw, s.SPE = raw.Event, raw.CPU, raw.Time, raw.Period, raw, nil
	r.setStack(task, chain, !whole)
}

// symbolizeSPE makes r.sample from an SPE record, which has no call stack.
func (r *Reader) symbolizeSPE(s *stream.SPESample) {
	task := r.task(&s.RecordHeader)
	r.chain, r.spe = append(r.chain[:0], pc{addr: s.IP, mode: s.Mode}), SPE{s.Op, s.SourceName}
	r.sample = Sample{Event: s.Event, CPU: s.CPU, Time: s.Time, Period: s.Period, SPE: &r.spe}
	r.setStack(task, r.chain, false)
}

// task returns the context of a sample, with its JIT code brought up to date.
func (r *Reader) task(h *perfdata.RecordHeader) *replay.Task {
	task := r.state.Task(h.PID, h.TID)
	if h.Mode == perfdata.ModeUser {
		r.state.Running(task)
	}
	task.JIT.Advance(h.Time)
	return task
}

// setStack gives r.sample, whose time must be set, its thread and its frames.
func (r *Reader) setStack(task *replay.Task, chain []pc, truncated bool) {
	s := &r.sample
	frames, hash := r.frames.lookup(task, s.Time, chain)
	s.Thread, s.Stack = task.Thread, r.stacks.intern(frames, hash, truncated)
	s.Leaf = frames[0]
}

// finish gives the last warnings and returns the error that ends the samples.
func (r *Reader) finish(err error) error {
	if ctxErr := r.ctx.Err(); ctxErr != nil {
		return ctxErr
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		r.warner.add(WarnDamage, "", err)
		err = io.EOF
	}
	r.state.JIT.Finish()
	r.user.finish(&r.warner)
	if n := r.stream.Lost(); n > 0 {
		r.warner.add(WarnLost, "", fmt.Errorf("the kernel dropped %d samples or other records; record with a larger ring (-m) or a lower frequency (-F)", n))
	}
	if n := r.data.Stats().Late; n > 0 {
		r.warner.add(WarnOrder, "", fmt.Errorf("%d records came too late to be put in time order", n))
	}
	if r.progress != nil {
		r.report()
	}
	return err
}
