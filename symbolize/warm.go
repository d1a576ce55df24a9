package symbolize

import (
	"context"
	"slices"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
)

// Bounds on the work done ahead of need.
const (
	maxWarmFiles = 16
	maxWarmBytes = 32 << 20 // of decompressed debug information
)

// warm starts to load, on another core, the files that the recording's table of
// build IDs lists. perf lists those that have samples, and a short recording
// otherwise spends a third of its time waiting for them one after another.
//
// It changes no result. The returned function stops the work and waits for it.
func (s *Symbolizer) warm(ctx context.Context, info *perfdata.Info) (stop func()) {
	// A caller's Root or Finder may be slow or remote, and is asked only for
	// files that do have samples.
	if !s.plainFiles || s.opts.MemoryLimit > 0 || len(info.BuildIDs) > maxWarmFiles {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	// Its searches are local and short. Cancelling one would spoil the file.
	h := s.newHost(context.WithoutCancel(ctx), func() *perfdata.Info { return info }, new(warner))
	done := make(chan struct{})
	s.work.Go(func() {
		defer close(done)
		budget := uint64(maxWarmBytes)
		// Libraries come last, and are the ones with compressed debug files.
		for _, id := range slices.Backward(info.BuildIDs) {
			if id.Mode != perfdata.ModeUser || maps.KindOf(id.Path) != maps.File || ctx.Err() != nil {
				continue
			}
			b := h.binary(h.bind(-1, &maps.Map{DSO: &maps.DSO{Path: id.Path, BuildID: id.ID}}))
			if b == nil {
				continue
			}
			obj := b.withLines()
			if _, err := obj.Stripped(); err == nil && !s.opts.NoLines { // that reads the symbols
				budget -= obj.WarmLines(ctx, budget)
			}
		}
	})
	return func() {
		cancel()
		<-done
	}
}
