package scriptfields

import (
	"strings"
	"testing"

	"github.com/perfsym/perfsym/perfdata"
	tp "github.com/perfsym/perfsym/perfdata/tracepoint"
)

// The expected sets are those that perf 6.1 prints.
func TestLists(t *testing.T) {
	const start = Comm | TID | CPU | Time | Event | Trace
	clock := &perfdata.Event{Attr: perfdata.Attr{Type: perfdata.EventSoftware}}
	trace := &perfdata.Event{Attr: perfdata.Attr{Type: perfdata.EventTracepoint}, Format: new(tp.Format)}
	for lists, want := range map[string][2]Set{
		"":                      {start | Period | Code, start | Code},
		"+pid,-period":          {start | PID | Code, start | PID},
		"sw:+pid,-iregs":        {start | PID | Period | Code, start | Code},
		"comm,ip +pid":          {Comm | IP | PID, Comm | IP | PID},
		"comm pid":              {PID, PID},
		"ip trace:time,trace":   {IP, Time | Trace},
		"sw: hw:sym":            {0, start | Code},
		"-comm +comm +pid -pid": {start | Period | Code, start},
	} {
		c, err := Parse(strings.Fields(lists))
		if got := [2]Set{c.Of(clock, true), c.Of(trace, true)}; err != nil || got != want {
			t.Errorf("%q: got %b and %v, want %b", lists, got, err, want)
		}
	}
}

func TestBadLists(t *testing.T) {
	for list, want := range map[string]string{
		"":          "empty",
		"comm,+pid": "either each field",
		"+":         `no field ""`,
		"com":       "the fields are comm, pid",
		"+iregs":    "perf's field iregs is not supported",
		"soft:comm": "hw, sw, trace",
	} {
		if _, err := Parse([]string{list}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", list, err, want)
		}
	}
}
