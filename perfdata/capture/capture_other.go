//go:build !linux

package capture

import (
	"context"
	"errors"
	"fmt"
	"runtime"
)

func start(context.Context, *Options) (*Stream, error) {
	return nil, fmt.Errorf("capture: recording needs Linux, not %s: %w", runtime.GOOS, errors.ErrUnsupported)
}
