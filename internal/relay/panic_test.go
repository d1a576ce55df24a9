package relay_test

import (
	"testing"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/symbolize"
)

func TestPanicOfTheSinkReachesTheCaller(t *testing.T) {
	r, err := symbolize.Open(t.Context(), fixture.Program(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer func() {
		if got := recover(); got != "mine" {
			t.Errorf("recovered %v", got)
		}
	}()
	t.Log(relay.Run(relay.Batches(r), relay.Sink{Use: func(*batch.Batch) error { panic("mine") }}))
}
