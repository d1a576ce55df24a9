package symbolize

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/unwind"
)

// A batch is a recordSource that unwinds stacks ahead of the Reader, on all cores.
//
// It collects samples up to the next record or JIT load, so that all of them
// see the address spaces as they are. The workers change nothing and load
// nothing. A stack that needs a new table is left for the Reader to unwind in
// its turn, so files are opened and warnings given in the order of the samples,
// whatever the number of cores.
type lookahead struct {
	r   *Reader
	src recordSource

	depth float32 // a moving average of the frames in a dump

	jobs   []*unwindJob
	n, pos int // jobs in use, and given out

	// What ended the batch. It stays valid because src is not asked again
	// until it has been given out.
	held    perfdata.Record
	heldErr error
}

type unwindJob struct {
	sample perfdata.Sample
	task   replay.Task
	frames []unwind.Frame
	end    unwind.End
	done   bool
}

const (
	maxBatch = 128
	// minDepth is the mean number of frames from which a batch pays. Copying
	// a dump into it takes about as long as unwinding 16.
	minDepth = 24
	// jobsPerWorker is the least work that pays for waking another core.
	jobsPerWorker = 16
)

// Next returns the next record.
func (b *lookahead) Next() (perfdata.Record, error) {
	if b.pos < b.n {
		b.pos++
		return &b.jobs[b.pos-1].sample, nil
	}
	b.n, b.pos = 0, 0
	rec, err := b.held, b.heldErr
	if b.held, b.heldErr = nil, nil; rec == nil && err == nil {
		rec, err = b.src.Next()
	}
	if s, ok := rec.(*perfdata.Sample); !ok || b.depth < minDepth || !b.add(s) {
		return rec, err
	}
	for b.n < maxBatch {
		rec, err := b.src.Next()
		if s, ok := rec.(*perfdata.Sample); !ok || !b.add(s) {
			b.held, b.heldErr = rec, err
			break
		}
	}
	b.run()
	return b.Next()
}

// add copies s into the batch, unless the address space changes before it.
func (b *lookahead) add(s *perfdata.Sample) bool {
	task := b.r.state.Task(s.PID, s.TID)
	if task.JIT.Due(s.Time) {
		return false
	}
	if b.n == len(b.jobs) {
		b.jobs = append(b.jobs, new(unwindJob))
	}
	j := b.jobs[b.n]
	b.n++
	j.task, j.done = *task, false
	if !hasDump(s) || b.r.unwindArch(s) == nil || task.JIT.Untimed() {
		j.task.Space = nil // not for the workers
	}
	copySample(&j.sample, s)
	return true
}

// copySample is [perfdata.Clone] into the memory that dst has.
func copySample(dst, src *perfdata.Sample) {
	old := *dst
	*dst = *src
	dst.Read.Counters = append(old.Read.Counters[:0], src.Read.Counters...)
	dst.Callchain = append(old.Callchain[:0], src.Callchain...)
	dst.Raw = append(old.Raw[:0], src.Raw...)
	dst.Branches = append(old.Branches[:0], src.Branches...)
	dst.UserRegs.Values = append(old.UserRegs.Values[:0], src.UserRegs.Values...)
	dst.UserStack = append(old.UserStack[:0], src.UserStack...)
	dst.IntrRegs.Values = append(old.IntrRegs.Values[:0], src.IntrRegs.Values...)
	dst.Aux = append(old.Aux[:0], src.Aux...)
}

// run unwinds the batch. No goroutine outlives it.
func (b *lookahead) run() {
	u := &b.r.user
	if u.arch == nil {
		return
	}
	var next atomic.Int64
	var wg sync.WaitGroup
	work := func(w *walker) {
		for i := next.Add(1); i <= int64(b.n); i = next.Add(1) {
			if j := b.jobs[i-1]; j.task.Space != nil {
				j.frames, j.end = w.unwind(j.frames[:0], &j.task, &j.sample)
				j.done = !w.missed
			}
		}
	}
	for i := 1; i < min(runtime.GOMAXPROCS(0), b.n/jobsPerWorker); i++ {
		w := u.walker(i, nil)
		wg.Go(func() { work(w) })
	}
	work(u.walker(0, nil))
	wg.Wait()
}

// note takes in the depth of a stack.
func (b *lookahead) note(frames int) { b.depth += (float32(frames) - b.depth) / 16 }

// result returns the frames of s, if it has just come from b with them.
func (b *lookahead) result(s *perfdata.Sample) ([]unwind.Frame, unwind.End, bool) {
	if b.pos == 0 {
		return nil, 0, false
	}
	j := b.jobs[b.pos-1]
	return j.frames, j.end, j.done && s == &j.sample
}
