package job

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestPipeWriterWaitsUntilInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		pager, stdout := io.Pipe()
		defer pager.Close()
		go func() {
			for _, pause := range []time.Duration{time.Hour, time.Second} {
				time.Sleep(pause)
				if _, err := pager.Read(make([]byte, 1)); err != nil {
					t.Error(err)
				}
				interrupt()
			}
		}()
		w := PipeWriter(ctx, stdout)
		// Slow before the interrupt, still reading after it, then stalled.
		for i, want := range []error{nil, nil, context.Canceled, context.Canceled} {
			if _, err := w.Write([]byte{'x'}); !errors.Is(err, want) {
				t.Errorf("write %d: got error %v, want %v", i, err, want)
			}
		}
	})
}
