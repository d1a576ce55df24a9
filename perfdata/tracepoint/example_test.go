package tracepoint_test

import (
	"fmt"
	"log"

	"github.com/perfsym/perfsym/perfdata"
)

// This prints the task that each switch went to, in a recording made by
// "perf record -e sched:sched_switch".
func Example() {
	r, err := perfdata.Open("perf.data", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	for rec, err := range r.All() {
		if err != nil {
			log.Print(err)
			break
		}
		if s, ok := rec.(*perfdata.Sample); ok && s.Event.Name == "sched:sched_switch" {
			f := s.Event.Format
			fmt.Println(f.Field("next_comm").Value(s.Raw), f.Field("next_pid").Value(s.Raw).Int())
		}
	}
}
