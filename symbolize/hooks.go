package symbolize

import (
	"context"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/bridge"
)

// Other packages of the module need a few things from this one that are not part
// of its API. They call them through these variables.
func init() {
	batch.FromSamples = func(src batch.Described) batch.Source { return toRows(src.(Source)) }
	batch.ToSamples = func(rows batch.Source) batch.Described { return &rowSource{rows: rows} }
	bridge.Object = func(ctx context.Context, sym bridge.Symbolizer, m *maps.Map) (*object.File, error) {
		s := sym.(*Symbolizer)
		if err := s.usable(ctx); err != nil {
			return nil, err
		}
		return native{files: s.bareFiles()}.object(ctx, -1, m), s.usable(ctx)
	}
}
