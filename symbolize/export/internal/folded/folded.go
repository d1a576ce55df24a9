// Package folded writes the folded stacks that flame graph tools read.
package folded

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/symbolize/export/internal/keyset"
	"github.com/perfsym/perfsym/symbolize/export/internal/textcache"
)

// Options configure [Write].
type Options struct {
	NoInline bool        // leave inlined calls out
	Period   bool        // sum the samples' periods instead of counting the samples
	Warn     func(error) // not nil
}

// Write reads all of src, and writes the stacks of its default event.
func Write(w io.Writer, src batch.Source, o Options) error {
	f := &folder{Options: o}
	f.inlined.Render = f.appendInlined
	if err := relay.Run(src, relay.Sink{Want: batch.NoAddresses, Use: f.add}); err != nil {
		return err
	}
	if len(f.stacks) == 0 {
		return nil
	}
	n := f.events.Order(src.Info())[0]
	event := f.events.First[n]
	f.Period = f.Period || events.IsWait(event)
	skew, err := f.write(w, &f.stacks[n], f.totals[n])
	if err == nil && !f.Period && skew >= maxSkew {
		o.Warn(fmt.Errorf("the periods of %s are uneven, so these counts of samples put shares off by up to %.0f percentage points; "+
			"weigh them with FoldedOptions.Period", events.Name(event), 100*skew))
	}
	return err
}

// maxSkew is by how much a share of the samples may differ from that of the
// periods before the counts mislead.
const maxSkew = 0.05

type weight struct{ count, period uint64 }

func (w *weight) add(period uint64) {
	w.count++
	w.period += period
}

// A folder counts stacks. It spells a stack as the numbers of its names, root
// first; see appendNumber.
type folder struct {
	Options
	events events.Table
	stacks []keyset.Set[weight] // by event
	totals []weight             // likewise
	names  keyset.Set[struct{}]

	// These hold the numbers of names, plus one. A frame has that of its function,
	// with a bit set if calls are inlined there.
	threads, frames, symbols, funcs batch.Memo[uint32]
	bySymbol, byFunc                []uint32 // for the batch at hand
	inlined                         textcache.Cache

	keys keyset.Group
	name []byte
}

const hasInlined = 1 << 31

func (f *folder) add(b *batch.Batch) error {
	if !f.NoInline {
		f.inlined.Use(b)
	}
	f.bySymbol, f.byFunc = f.symbols.Symbols(b), f.funcs.Funcs(b)
	for rest := b.Rows; len(rest) > 0; {
		n := 1
		for n < min(len(rest), keyset.GroupLen) && rest[n].Event == rest[0].Event {
			n++
		}
		f.addGroup(b, rest[:n])
		rest = rest[n:]
	}
	return nil
}

// addGroup counts some rows of b that are of one event.
func (f *folder) addGroup(b *batch.Batch, rows []batch.Row) {
	byThread, byFrame := f.threads.Threads(b), f.frames.Frames(b)
	for i := range rows {
		row := &rows[i]
		key := appendNumber(f.keys.B, f.number(&byThread[row.Thread], b.Threads[row.Thread].Comm))
		for _, id := range slices.Backward(b.Stack(row)) {
			if byFrame[id] == 0 {
				byFrame[id] = f.frame(b, id)
			}
			key = appendNumber(key, byFrame[id]&^hasInlined-1)
			if byFrame[id]&hasInlined != 0 {
				key = append(key, f.inlined.Get(id)...)
			}
		}
		f.keys.B = key
		f.keys.End()
	}
	event := f.events.Number(b.Events[rows[0].Event])
	if event == len(f.stacks) {
		f.stacks, f.totals = append(f.stacks, keyset.Set[weight]{}), append(f.totals, weight{})
	}
	f.stacks[event].AddGroup(&f.keys, func(i, _ int, w *weight) {
		w.add(rows[i].Period)
		f.totals[event].add(rows[i].Period)
	})
}

// frame returns the value for f.frames.
func (f *folder) frame(b *batch.Batch, id batch.FrameID) uint32 {
	frame, memo := b.Frame(id), new(uint32)
	if frame.Symbol != nil {
		memo = &f.bySymbol[frame.SymbolID]
	}
	v := f.number(memo, frames.Label(&frame)) + 1
	if len(frame.Lines) > 1 && !f.NoInline {
		v |= hasInlined
	}
	return v
}

func (f *folder) appendInlined(b []byte, t *batch.Table, frame batch.Frame) []byte {
	inlined, _ := frames.Split(t, &frame, false)
	for _, l := range slices.Backward(inlined) {
		b = appendNumber(b, f.number(&f.byFunc[l.Func], t.Funcs[l.Func].Name))
	}
	return b
}

// number returns the number of a name, and keeps it in memo for next time.
func (f *folder) number(memo *uint32, name string) uint32 {
	if *memo == 0 {
		f.name = escape.Append(f.name[:0], strings.ReplaceAll(cmp.Or(name, frames.Unknown), ";", ":"))
		n, _ := f.names.Add(f.name)
		*memo = uint32(n + 1)
	}
	return *memo - 1
}
