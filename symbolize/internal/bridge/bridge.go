// Package bridge lets the public package unwind use the files that a
// symbolize.Symbolizer has loaded, which its API does not give out.
package bridge

import (
	"context"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/maps"
)

// A Symbolizer is a *symbolize.Symbolizer, which cannot be named here.
type Symbolizer interface{ Close() error }

// Object returns the program or library behind m, with its debug file, or nil if
// none is found. Package symbolize sets it.
var Object func(ctx context.Context, sym Symbolizer, m *maps.Map) (*object.File, error)
