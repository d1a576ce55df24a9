package callers

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/stream"
	"github.com/perfsym/perfsym/symbolize/internal/unwind"
)

// ahead is a stream.Source that unwinds stacks ahead of the Finder, on all cores.
//
// It collects samples up to the next record or JIT load, so that all of them
// see the address spaces as they are. The workers change nothing and load
// nothing. A stack that needs a new table is left for the Finder to unwind in
// its turn, so files are opened and warnings given in the order of the samples,
// whatever the number of cores.
type ahead struct {
	finder *Finder
	state  *replay.State
	src    stream.Source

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

// Ahead returns the records of src, whose stack dumps it unwinds in batches on all
// cores before [Finder.Find] asks. That holds samples back until more come, so
// it is not for a live stream.
func (f *Finder) Ahead(src stream.Source, state *replay.State) stream.Source {
	f.ahead = ahead{finder: f, state: state, src: src}
	return &f.ahead
}

// Next returns the next record.
func (a *ahead) Next() (perfdata.Record, error) {
	if a.pos < a.n {
		a.pos++
		return &a.jobs[a.pos-1].sample, nil
	}
	a.n, a.pos = 0, 0
	rec, err := a.held, a.heldErr
	a.held, a.heldErr = nil, nil
	if rec == nil && err == nil {
		rec, err = a.src.Next()
	}
	if s, ok := rec.(*perfdata.Sample); !ok || a.depth < minDepth || !a.add(s) {
		return rec, err
	}
	for a.n < maxBatch {
		rec, err := a.src.Next()
		if s, ok := rec.(*perfdata.Sample); !ok || !a.add(s) {
			a.held, a.heldErr = rec, err
			break
		}
	}
	a.run()
	return a.Next()
}

// add copies s into the batch, unless the address space changes before it.
func (a *ahead) add(s *perfdata.Sample) bool {
	task := a.state.TaskOf(&s.RecordHeader)
	if task.JIT.Due(s.Time) {
		return false
	}
	if a.n == len(a.jobs) {
		a.jobs = append(a.jobs, new(unwindJob))
	}
	j := a.jobs[a.n]
	a.n++
	j.task, j.done = *task, false
	if !hasDump(s) || a.finder.unwindArch(s) == nil || task.JIT.Untimed() {
		j.task.Space = nil // not for the workers
	}
	records.CopySample(&j.sample, s)
	return true
}

// run unwinds the batch. No goroutine outlives it.
func (a *ahead) run() {
	u := a.finder
	if u.arch == nil {
		return
	}
	var next atomic.Int64
	var wg sync.WaitGroup
	work := func(w *walker) {
		for i := next.Add(1); i <= int64(a.n); i = next.Add(1) {
			if j := a.jobs[i-1]; j.task.Space != nil {
				j.frames, j.end = w.unwind(j.frames[:0], &j.task, &j.sample)
				j.done = !w.missed
			}
		}
	}
	for i := 1; i < min(runtime.GOMAXPROCS(0), a.n/jobsPerWorker); i++ {
		w := u.walker(i, nil)
		wg.Go(func() { work(w) })
	}
	work(u.walker(0, nil))
	wg.Wait()
}

// note takes in the depth of a stack.
func (a *ahead) note(frames int) { a.depth += (float32(frames) - a.depth) / 16 }

// result returns the frames of s, if it has just come from a with them.
func (a *ahead) result(s *perfdata.Sample) ([]unwind.Frame, unwind.End, bool) {
	if a.pos == 0 {
		return nil, 0, false
	}
	j := a.jobs[a.pos-1]
	return j.frames, j.end, j.done && s == &j.sample
}
