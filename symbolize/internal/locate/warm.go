package locate

import (
	"context"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
)

// Bounds on the work done ahead of need.
const (
	maxWarmFiles = 64
	maxWarmBytes = 32 << 20 // of decompressed debug information
)

// Warm loads into the store the files that the recording's table of build IDs
// lists, if they are few. perf lists those that have samples, and a short
// recording otherwise spends a third of its time waiting for them one after
// another. It changes no result, and is meant for another core than the reader's.
func (f *Files) Warm(ctx context.Context) {
	ids := f.Facts.Info().BuildIDs
	if len(ids) > maxWarmFiles {
		return
	}
	budget := uint64(maxWarmBytes)
	// They stand in the order of their first maps. The reader begins with the
	// program, and libraries are the ones with compressed debug files.
	var libraries, programs []perfdata.BuildID
	for _, id := range ids {
		if strings.Contains(id.Path, ".so") {
			libraries = append(libraries, id)
		} else {
			programs = append(programs, id)
		}
	}
	for _, id := range slices.Concat(libraries, programs) {
		if id.Mode != perfdata.ModeUser || maps.KindOf(id.Path) != maps.File || ctx.Err() != nil {
			continue
		}
		b := f.Binary(ctx, f.Bind(ctx, -1, &maps.Map{DSO: &maps.DSO{Path: id.Path, BuildID: id.ID}}))
		if b == nil || !f.supply(ctx, b, object.NeedSymbol, 0) {
			continue
		}
		_, err := b.Stripped() // reads the symbols
		if err == nil && !f.Store.NoLines && f.WithLines(ctx, b) != nil {
			budget -= b.WarmLines(ctx, budget)
		}
	}
}
