package stream

import "github.com/perfsym/perfsym/perfdata"

// Counters splits the samples that carry counter values, as those of a group's
// leader do. The zero Counters is ready for the first sample of a recording.
type Counters struct {
	events map[uint64]*perfdata.Event // by ID
	last   map[counterKey]uint64
	shares []Share
}

type counterKey struct {
	id  uint64
	tid int // an inherited counter has a value for each thread
}

// A Share is the growth of one counter since its last sample.
type Share struct {
	Event  *perfdata.Event
	Period uint64
}

// Split returns a share for each counter of s that has grown, which may be none.
// The shares stand in for s, and are valid until the next call. If s carries no
// counters, ok is false.
func (c *Counters) Split(s *perfdata.Sample, info func() *perfdata.Info) (shares []Share, ok bool) {
	if len(s.Read.Counters) == 0 || s.Event.Attr.ReadFormat&perfdata.FormatID == 0 {
		return nil, false
	}
	if c.events == nil {
		c.events, c.last = make(map[uint64]*perfdata.Event), make(map[counterKey]uint64)
		for _, e := range info().Events {
			for _, id := range e.IDs {
				c.events[id] = e
			}
		}
	}
	c.shares = c.shares[:0]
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
		c.last[key] = v.Value
		if by != 0 {
			c.shares = append(c.shares, Share{event, by})
		}
	}
	return c.shares, true
}
