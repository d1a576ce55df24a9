package timeline

import (
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/symbolize"
)

// Package export tests the content.
func TestWarnsPastTheLimit(t *testing.T) {
	encode := func(limit int64) (size int64, warning string) {
		r, err := symbolize.Open(t.Context(), fixture.Program(t), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		var out strings.Builder
		tl, err := Gather(relay.Batches(r), Options{Warn: func(err error) { warning = err.Error() }})
		if err == nil {
			err = tl.Encode(&out, limit)
		}
		if err != nil {
			t.Fatal(err)
		}
		return int64(out.Len()), warning
	}
	size, warning := encode(MaxSize)
	if warning != "" {
		t.Errorf("a small timeline gives the warning %q", warning)
	}
	if got, warning := encode(size / 2); got < size*9/10 || !strings.Contains(warning, "filter") {
		t.Errorf("past the limit, got %d of %d bytes and the warning %q, want them all and advice", got, size, warning)
	}
}
