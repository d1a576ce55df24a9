package job

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perfsym/perfsym/cmd/internal/console"
)

func TestInterruptedStream(t *testing.T) {
	const never, sec = time.Hour, time.Second
	next := nextInterrupt
	defer func() { nextInterrupt = next }()
	for _, test := range []struct {
		name                  string
		sent                  string
		interrupt, again, end time.Duration
		took                  time.Duration
		readErr, cut, err     error // of the reading, of the stream, and later of its context
		said                  []string
	}{
		{"the recorder ends on the same interrupt", "records", sec, never, 2 * sec, 2 * sec, nil, nil, nil, nil},
		{"the program is slow to stop", "records", sec, never, 5 * sec, 5 * sec, nil, nil, nil, []string{"waiting up to 10s"}},
		{"the pipe stays open", "records", sec, never, never, 11 * sec, nil, context.Canceled, nil, []string{"waiting", "still open"}},
		{"a second interrupt", "records", sec, sec, never, 2 * sec, nil, context.Canceled, nil, []string{"still open"}},
		{"nothing ever came", "", sec, never, never, 3 * sec, context.Canceled, nil, context.Canceled, nil},
		{"the interrupt comes after the end", "records", 2 * sec, never, sec, sec, nil, nil, context.Canceled, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			nextInterrupt = func(ctx context.Context) (context.Context, context.CancelFunc) {
				return context.WithTimeout(ctx, test.again)
			}
			ctx, interrupt := context.WithCancel(t.Context())
			stdin, recorder := io.Pipe()
			defer recorder.Close()
			var messages strings.Builder
			s := AwaitStream(ctx, "-", stdin, console.New("perfsym", &messages))
			defer s.Close()
			go io.WriteString(recorder, test.sent) //nolint:errcheck // what was read is checked
			time.AfterFunc(test.interrupt, interrupt)
			time.AfterFunc(test.end, func() { recorder.Close() })

			start := time.Now()
			got, err := io.ReadAll(s)
			if string(got) != test.sent || !errors.Is(err, test.readErr) || !errors.Is(s.Err(), test.cut) || time.Since(start) != test.took {
				t.Errorf("%s: read %q with errors %v and %v in %v", test.name, got, err, s.Err(), time.Since(start))
			}
			time.Sleep(time.Minute)
			synctest.Wait()
			if err := s.Context().Err(); !errors.Is(err, test.err) {
				t.Errorf("%s: the context has error %v, want %v", test.name, err, test.err)
			}
			said := messages.String()
			for _, text := range test.said {
				if !strings.Contains(said, text) {
					t.Errorf("%s: the messages lack %q", test.name, text)
				}
			}
			if strings.Count(said, "\n") != len(test.said) {
				t.Errorf("%s: said %q", test.name, said)
			}
		})
	}
}
