package symbolize

import (
	"context"
	"slices"
	"time"

	"github.com/perfsym/perfsym/internal/recording"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/kernel"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/stream"
)

// init builds the stages of p and connects them.
func (p *pipeline) init(ctx context.Context, in *recording.Input, data *perfdata.Reader, sym *Symbolizer, o *Options, jitFiles *copyingTree) {
	p.ctx, p.in, p.data, p.progress = ctx, in, data, o.Progress
	p.waiting, p.onRecord = newWaiting(o, data.Info()), o.Record
	live := !in.Rereadable() && data.Info().Pipe
	p.setWarn(o.Warn, live)

	times := &evidence.Recording{Info: data.Info, File: in.Stamp, Opened: time.Now(), TrustFiles: sym.opts.TrustFiles}
	facts := &locate.Facts{Info: data.Info, Dir: in.Dir, Times: times}
	origin := locate.Disk(sym.opts.Root, facts, &sym.running)
	if in.Archive != nil {
		origin = locate.Archive(in.Archive)
	}
	files := sym.newFiles(origin, facts, p.warn)
	files.KeepAll = jitFiles != nil
	p.table = frameTable{native: native{files, kernel.New(sym.kernel, files)}, warn: p.warn, advice: jitAdvice{live: live}}

	stages := stream.Config{Live: live, Callers: !sym.opts.NoCallers, Warn: p.warn}
	code := jit.Config{Root: sym.opts.Root, Dirs: sym.opts.JITDirs, NoLines: sym.opts.NoLines, MergeTiers: sym.opts.MergeTiers, Live: live, Warn: p.warn}
	code.Times, code.Here = times, func(name string) bool {
		return origin.Kinship(ctx).Files && (jitFiles == nil || !jitFiles.supplied(name))
	}
	if in.Rereadable() {
		again := replay.Reopener(in.Records)
		stages.Reopen, times.Scan, code.Survey = again, again.Scan(ctx), again.Survey(ctx)
	}
	p.table.renew()
	p.stream = stream.New(ctx, data, stages)
	p.records = p.stream
	if jitFiles != nil {
		// An injector may later be asked for jitdumps that have no samples.
		code.Root, code.Dirs, code.OpenAll = jitFiles, nil, true
	}
	p.state = replay.New(data.Info, code)
	if live {
		p.hold = p.state.NewHold(p.records, data)
		p.records = p.hold
	}
	p.state.Identify, p.times, p.archive = files.Identify, times, in.Archive

	if stages.Callers {
		p.callers = &callers.Finder{Config: callers.Config{Info: data.Info, Files: p.table.native.object, Code: &p.table, Warn: p.warn, MemoryLimit: sym.opts.MemoryLimit}}
		p.table.finder = p.callers
		hasDumps := func(e *perfdata.Event) bool { return e.Attr.SampleType&perfdata.SampleStackUser != 0 }
		if !live && slices.ContainsFunc(data.Info().Events, hasDumps) {
			p.records = p.callers.Ahead(p.records, p.state)
		}
	}
}

func (p *pipeline) close() {
	p.state.JIT.Close()
	p.stream.Close()
}

// setWarn makes p tell warn, which may be nil, of each distinct warning once. Of
// many with one cause, most are only counted until the end. A live stream may
// have no end, so none of its warnings is held back.
func (p *pipeline) setWarn(warn func(Warning), live bool) {
	p.warn, p.countWarnings = warnOnce(warn), func() {}
	if warn != nil && !live {
		p.warn, p.countWarnings = miss.Counted(func(kind miss.Kind, path string, err error) { warn(Warning{WarningKind(kind), path, err}) })
	}
}
