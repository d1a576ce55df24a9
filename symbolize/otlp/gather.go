package otlp

import (
	"cmp"
	"time"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// limits say when a message is full.
type limits struct {
	bytes   int // encoded; the last sample may go beyond it
	samples int // after merging
}

// A gatherer deals the samples of a source out to messages.
type gatherer struct {
	src    batch.Source
	opts   *Options
	limits limits
	emit   func(*message) error

	open *message
	full []*message // they wait for the end of their window

	emitted bool
	lost    int64  // in the messages emitted
	shift   uint64 // from the recording's clock to Unix time; 0 until it is needed
}

// gather reads all of src, and calls emit with at least one message.
func gather(src symbolize.Source, o *Options, l limits, emit func(*message) error) error {
	o = cmp.Or(o, new(Options))
	g := &gatherer{src: relay.Batches(src), opts: o, limits: l, emit: emit, open: newMessage(o)}
	if err := (relay.Hooks{Labels: o.Labels, Values: o.Values}).Run(g.src, sampleKeys, g.add); err != nil {
		return err
	}
	g.full = append(g.full, g.open)
	return g.flush()
}

func (g *gatherer) add(b *batch.Batch, tags relay.Tags) error {
	for rows := b.Rows; ; {
		rows = g.open.add(b, rows, tags, g.limits)
		if len(rows) == 0 {
			return nil
		}
		g.full, g.open = append(g.full, g.open), newMessage(g.opts)
		if g.src.Info().Interval != nil {
			continue
		}
		if err := g.flush(); err != nil {
			return err
		}
	}
}

// flush emits the full messages. Each loss is counted in only one of them.
func (g *gatherer) flush() error {
	info := g.src.Info()
	for _, m := range g.full {
		h := header{info: info, lost: g.src.Lost(), allEvents: !g.emitted}
		if in := info.Interval; in != nil {
			h.start, h.length, h.lost = uint64(in.Start.UnixNano()), uint64(in.Length), in.Lost
		} else {
			h.start, h.length = g.wallTime(info, m), m.last-m.first+1
		}
		g.emitted, g.lost, h.lost = true, h.lost, h.lost-g.lost
		m.finish(h)
		if err := g.emit(m); err != nil {
			return err
		}
	}
	g.full = nil
	return nil
}

// wallTime returns the Unix time of the first sample of m.
func (g *gatherer) wallTime(info *perfdata.Info, m *message) uint64 {
	c := info.Clock
	if c.Wall == 0 {
		c.Wall, c.Time = uint64(time.Now().UnixNano()), max(records.LastSample(info), m.last)
	}
	if m.first == 0 {
		return c.Wall
	}
	g.shift = cmp.Or(g.shift, c.Wall-c.Time)
	return m.first + g.shift
}
