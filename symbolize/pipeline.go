package symbolize

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/recording"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/stream"
)

// A pipeline turns the records of a recording into batches of named samples. Its
// fields stand in the order in which a sample meets them.
type pipeline struct {
	ctx           context.Context
	warn          miss.Warn
	countWarnings func()
	err           error

	archive  *archive.Reader // nil unless the recording is in one
	times    *evidence.Recording
	in       *recording.Input
	data     *perfdata.Reader
	stream   *stream.Records
	records  stream.Source   // stream, or what looks ahead in it
	hold     *replay.Hold    // the stage that waits for jitdumps; nil unless the stream is live
	state    *replay.State   // the threads, maps and JIT code as of the latest record
	callers  *callers.Finder // nil if only the sampled addresses are wanted
	leaf     [1]callers.PC   // the chain without it
	table    frameTable
	want     batch.Details // of the batch at hand
	mapping  mapEvidence
	counters stream.Counters
	latest   named
	waiting  waiting
	cutting  cutting
	details  details
	traced   bool                  // some sample came from a trace
	onRecord func(perfdata.Record) // may be nil

	early earlyEnds
	tally
}

// named is the latest sample, and the rows that it has yet to give: one, or one
// for each counter of a group.
type named struct {
	record   *perfdata.Sample
	recorded bool // record is one of the recording
	wait     batch.Wait
	mode     perfdata.Mode
	traced   bool // it is from a trace, and op is its operation
	op       batch.SPE
	thread   *maps.Thread
	time     uint64
	stack
	truncated bool
	shares    []stream.Share
	own       [1]stream.Share
}

// A tally counts what has been given out, and reports progress.
type tally struct {
	samples, frames int64
	steps           uint // counts the records read
	progress        func(Progress)
	reported        time.Time
}

// Info implements [batch.Source].
func (p *pipeline) Info() *perfdata.Info {
	return p.cutting.describe(p.waiting.describe(p.data.Info()))
}

// Lost implements [batch.Source].
func (p *pipeline) Lost() int64 { return p.stream.Lost() }

// Read implements [batch.Source].
func (p *pipeline) Read(b *batch.Batch, n int) error {
	if len(p.latest.shares) == 0 {
		p.table.shed(p.state.JIT)
		p.table.renew()
	}
	p.want = b.Want
	for b.Reset(); p.err == nil && !b.Full(n); {
		if len(p.latest.shares) > 0 {
			p.addRow(b)
		} else if p.table.Full() {
			break
		} else {
			p.step(b)
		}
	}
	b.Table = *p.table.Table()
	return p.err
}

// step takes in one record. If b wants such, it gets a side row for it.
func (p *pipeline) step(b *batch.Batch) {
	rec, err := p.read()
	if err != nil {
		if errors.Is(err, stream.ErrCut) {
			p.err = io.EOF
		} else if !p.endWaits(err) {
			p.err = p.finish(err)
		}
		return
	}
	switch rec := rec.(type) {
	case *perfdata.Sample:
		p.name(rec)
	case *stream.SPESample:
		p.setLatest(p.task(&rec.Sample), &rec.Sample, []callers.PC{callers.Sampled(&rec.Sample)}, true)
		p.latest.op = batch.SPE{Record: rec.Op, SourceName: rec.SourceName}
		p.latest.traced, p.latest.recorded, p.traced = true, false, true
	default:
		p.apply(rec)
		if p.onRecord != nil {
			p.onRecord(rec)
		}
		if b.Want&batch.Records != 0 {
			p.addSideRow(b, rec)
		}
		p.noteSwitch(rec)
	}
}

// apply takes in a record that is no sample.
func (p *pipeline) apply(rec perfdata.Record) {
	p.mapping.note(rec, &p.table.gaps)
	if _, ok := rec.(*perfdata.Switch); !ok {
		p.table.places.forget()
	}
	if replay.OfGuest(rec) {
		return
	}
	native := p.table.native
	switch rec := rec.(type) {
	case *perfdata.Mmap:
		if rec.Mode == perfdata.ModeKernel {
			native.kernel.Mmap(p.ctx, rec)
		}
	case *perfdata.Comm:
		if rec.Exec {
			p.table.places.release()
		}
	case *perfdata.Ksymbol:
		native.kernel.Ksymbol(rec)
	case *perfdata.BuildIDRecord:
		native.files.Facts.AddBuildID(perfdata.BuildID{Mode: rec.Mode, ID: rec.ID, Path: rec.Path})
	case *perfdata.Cgroup:
		p.details.addCgroup(rec)
	case *perfdata.Exit:
		p.counters.Exit(rec.TID)
		if p.waiting.summed {
			return // its waits come at the very end
		}
	}
	p.state.Apply(rec)
}

// name makes s the latest sample.
func (p *pipeline) name(s *perfdata.Sample) {
	if p.waiting.summed && events.IsPerfOffCPU(s.Event) {
		p.namePerfWait(s)
		return
	}
	task := p.task(s)
	chain, whole := p.addresses(task, s)
	if p.waiting.event != nil {
		p.waiting.tracker.Sample(s, chain, whole)
	}
	p.setLatest(task, s, chain, whole)
	if p.callers != nil {
		p.early.note(p.table.Table(), s, p.latest.frames)
	}
}

// task returns the thread of a sample, with its JIT code brought up to date.
func (p *pipeline) task(s *perfdata.Sample) *replay.Task {
	if p.times.Begun == 0 {
		p.times.Begun = s.Time
	}
	task := p.state.TaskOf(&s.RecordHeader)
	if s.Mode == perfdata.ModeUser {
		p.state.Running(task)
	}
	if task.JIT.Advance(s.Time) {
		p.table.places.forget()
	}
	return task
}

// addresses returns the addresses of s, and whether they are its whole stack.
func (p *pipeline) addresses(task *replay.Task, s *perfdata.Sample) (chain []callers.PC, whole bool) {
	if p.callers == nil {
		p.leaf[0] = callers.Sampled(s)
		return p.leaf[:], true
	}
	return p.callers.Find(p.ctx, task, s)
}

// setLatest names the addresses of s. Only a wait can have none.
func (p *pipeline) setLatest(task *replay.Task, s *perfdata.Sample, chain []callers.PC, whole bool) {
	l := &p.latest
	if len(chain) > 0 {
		known := len(p.table.gapOf)
		p.table.lookup(p.ctx, &l.stack, moment{task, s.Time, p.want.Moves(len(chain)), p.want&batch.Blank != 0}, chain)
		if p.hold != nil { // in a file, forked workers may well need them again
			task.JIT.Frames += len(p.table.gapOf) - known
		}
	} else {
		p.table.noStack(&l.stack)
	}
	l.record, l.thread, l.time, l.mode, l.truncated = s, task.Thread, s.Time, callers.Sampled(s).Mode, !whole
	l.recorded, l.traced, l.wait = true, false, 0

	var split bool
	l.shares, split = p.counters.Split(s, p.data.Info)
	if !split {
		l.own[0] = stream.Share{Event: s.Event, Period: s.Period}
		l.shares = l.own[:]
	}
}

// moment returns that of the latest sample.
func (p *pipeline) moment() moment {
	l := &p.latest
	return moment{Task: p.state.TaskOf(&perfdata.RecordHeader{Mode: l.mode, PID: l.thread.PID, TID: l.thread.TID}), time: l.time}
}

// addRow adds to b the next row of the latest sample.
func (p *pipeline) addRow(b *batch.Batch) {
	l := &p.latest
	share := l.shares[0]
	l.shares = l.shares[1:]
	r := b.Add(l.frames)
	r.Time, r.Period, r.CPU, r.Truncated, r.Wait = l.time, share.Period, int32(l.record.CPU), l.truncated, l.wait
	r.Event, r.Thread = p.table.Event(p.waiting.eventOf(share.Event)), p.table.Thread(l.thread)
	b.Record = nil
	if l.recorded {
		b.Record = l.record
	}
	if b.Want&batch.OfSamples != 0 || l.traced {
		p.addDetail(b)
	}
	p.samples++
	p.frames += int64(len(l.frames))
	for _, gap := range l.gaps {
		p.table.gaps.list[gap].Frames++
	}
}

// progressInterval is the least time between two reports of progress.
const progressInterval = 200 * time.Millisecond

// read returns the next record, and reports progress now and then.
func (p *pipeline) read() (perfdata.Record, error) {
	if err := p.ctx.Err(); err != nil {
		return nil, err
	}
	if p.waiting.end != nil {
		return nil, p.waiting.end
	}
	p.steps++
	if p.steps%256 == 0 && p.progress != nil && time.Since(p.reported) >= progressInterval {
		p.report()
	}
	return p.records.Next()
}

func (p *pipeline) report() {
	p.reported = time.Now()
	stats := p.data.Stats()
	p.progress(Progress{Bytes: stats.Bytes, TotalBytes: stats.TotalBytes, Samples: p.samples, Lost: p.Lost()})
}

// finish gives the last warnings and returns the error that ends the samples.
func (p *pipeline) finish(err error) error {
	if ctxErr := p.ctx.Err(); ctxErr != nil {
		return ctxErr
	}
	if p.in.Survives(err) {
		p.warn(miss.WarnDamage, "", err)
		p.mapping.damaged, err = true, io.EOF
	}
	if p.archive != nil && p.archive.Err() != nil {
		p.warn(miss.WarnDamage, "", p.archive.Err())
	}
	p.state.JIT.Finish()
	p.table.warnInterpreter(p.data.Info().Cmdline)
	p.warnWaits()
	if p.callers != nil {
		p.callers.Finish()
		p.early.warn(p.warn)
	}
	if n := p.Lost(); n > 0 {
		p.warn(miss.WarnLost, "", fmt.Errorf("the kernel dropped %d samples or other records; record with a larger ring (-m) or a lower frequency (-F)", n))
	}
	if n := p.data.Stats().Late; n > 0 {
		p.warn(miss.WarnOrder, "", fmt.Errorf("%d records came too late to be put in time order", n))
	}
	p.countWarnings()
	if p.progress != nil {
		p.report()
	}
	return err
}
