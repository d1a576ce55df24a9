package stream

import "github.com/perfsym/perfsym/perfdata"

// Counters splits the samples that carry counter values, as those of a group's
// leader do. The zero Counters is ready for the first sample of a recording.
type Counters struct {
	events map[uint64]*perfdata.Event // by ID
	last   map[uint64]uint64          // by ID
	// An inherited counter has a value for each thread.
	byThread map[int]map[uint64]uint64
	shares   []Share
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
		c.events, c.last, c.byThread = make(map[uint64]*perfdata.Event), make(map[uint64]uint64), make(map[int]map[uint64]uint64)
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
		last := c.last
		if event.Attr.Flags&perfdata.AttrInherit != 0 {
			if c.byThread[s.TID] == nil {
				c.byThread[s.TID] = make(map[uint64]uint64)
			}
			last = c.byThread[s.TID]
		}
		by := v.Value - last[v.ID]
		if v.Value < last[v.ID] {
			by = v.Value // another thread has taken the TID
		}
		last[v.ID] = v.Value
		if by != 0 {
			c.shares = append(c.shares, Share{event, by})
		}
	}
	return c.shares, true
}

// Exit forgets the counters of a thread that has ended. The kernel stops them
// before it reports that.
func (c *Counters) Exit(tid int) { delete(c.byThread, tid) }
