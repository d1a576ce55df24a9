package symbolize

import "github.com/perfsym/perfsym/perfdata"

// counters split a sample that carries counter values, as those of a group's
// leader do, into one sample for each counter that has grown.
type counters struct {
	events  map[uint64]*perfdata.Event // by ID
	last    map[counterKey]uint64
	pending []growth
	done    int // how many of pending have been given out
}

type counterKey struct {
	id  uint64
	tid int // an inherited counter has a value for each thread
}

type growth struct {
	event *perfdata.Event
	by    uint64
}

// load takes the counter values of s, and reports whether it has any.
func (c *counters) load(s *perfdata.Sample, data *perfdata.Reader) bool {
	if len(s.Read.Counters) == 0 || s.Event.Attr.ReadFormat&perfdata.FormatID == 0 {
		return false
	}
	if c.events == nil {
		c.events, c.last = make(map[uint64]*perfdata.Event), make(map[counterKey]uint64)
		for _, e := range data.Info().Events {
			for _, id := range e.IDs {
				c.events[id] = e
			}
		}
	}
	c.pending, c.done = c.pending[:0], 0
	for _, v := range s.Read.Counters {
		event := c.events[v.ID]
		if event == nil {
			continue
		}
		key := counterKey{id: v.ID}
		if event.Attr.Flags&perfdata.AttrInherit != 0 {
			key.tid = s.TID
		}
		by := v.Value - c.last[key]
		if v.Value < c.last[key] {
			by = v.Value // another thread has taken the TID
		}
		if c.last[key] = v.Value; by != 0 {
			c.pending = append(c.pending, growth{event, by})
		}
	}
	return true
}

// next makes s the sample of the next counter, if one is left.
func (c *counters) next(s *Sample) bool {
	if c.done == len(c.pending) {
		return false
	}
	s.Event, s.Period = c.pending[c.done].event, c.pending[c.done].by
	c.done++
	return true
}

// losses counts what the kernel dropped.
type losses struct {
	records uint64 // for want of room in the ring
	summed  uint64 // the same losses again, as perf sums them up at the end
	samples uint64 // by the sampling hardware
}

func (l *losses) add(rec perfdata.Record) {
	switch rec := rec.(type) {
	case *perfdata.Lost:
		l.records += rec.Count
	case *perfdata.LostSamples:
		switch {
		case rec.Filtered:
		case rec.Time == 0:
			l.summed += rec.Count
		default:
			l.samples += rec.Count
		}
	}
}

func (l *losses) total() int64 { return int64(max(l.records, l.summed) + l.samples) }
