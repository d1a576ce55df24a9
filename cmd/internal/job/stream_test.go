package job

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestInterruptedStream(t *testing.T) {
	const never = time.Hour
	for _, test := range []struct {
		name           string
		interrupt, end time.Duration
		readErr, err   error // of the reading, and later of the stream's context
	}{
		{"the recorder ends on the same interrupt", time.Second, 2 * time.Second, nil, nil},
		{"the writer stalls", time.Second, never, context.Canceled, context.Canceled},
		{"the interrupt comes after the end", 2 * time.Second, time.Second, nil, context.Canceled},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			stdin, recorder := io.Pipe()
			defer recorder.Close()
			s := OpenStream(ctx, "-", stdin)
			defer s.Close()
			go io.WriteString(recorder, "records") //nolint:errcheck // what was read is checked
			time.AfterFunc(test.interrupt, interrupt)
			time.AfterFunc(test.end, func() { recorder.Close() })

			start := time.Now()
			got, err := io.ReadAll(s)
			if string(got) != "records" || !errors.Is(err, test.readErr) || time.Since(start) > test.interrupt+grace {
				t.Errorf("%s: read %q with error %v in %v", test.name, got, err, time.Since(start))
			}
			time.Sleep(time.Minute)
			if err := s.Context().Err(); !errors.Is(err, test.err) {
				t.Errorf("%s: the context has error %v, want %v", test.name, err, test.err)
			}
		})
	}
}
