package stream

import (
	"testing"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/perfdata"
)

func TestCountersForgetAThreadThatHasExited(t *testing.T) {
	info := fx.Info(true)
	event := info.Events[0]
	event.Attr.ReadFormat, event.Attr.Flags = perfdata.FormatID, event.Attr.Flags|perfdata.AttrInherit
	var c Counters
	growth := func(tid int, value uint64) uint64 {
		s := fx.Sample(1, tid, 0)
		s.Event, s.Read.Counters = event, []perfdata.Counter{{ID: event.IDs[0], Value: value}}
		shares, _ := c.Split(s, func() *perfdata.Info { return info })
		return shares[0].Period
	}
	growth(1, 10)
	growth(2, 10)
	c.Exit(1)
	if reused, alive := growth(1, 30), growth(2, 30); reused != 30 || alive != 20 {
		t.Errorf("a new thread with the ID grew by %d and a living one by %d, want 30 and 20", reused, alive)
	}
}
