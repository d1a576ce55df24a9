// Package folded writes the folded stacks that flame graph tools read.
package folded

import (
	"cmp"
	"encoding/binary"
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
	f.frames.Render = f.appendFrame
	if err := relay.Run(src, relay.Sink{Use: f.add}); err != nil {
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
// first, in four big-endian bytes each.
type folder struct {
	Options
	events events.Table
	stacks []keyset.Set[weight] // by event
	totals []weight             // likewise
	names  keyset.Set[struct{}]
	frames textcache.Cache

	// These hold the numbers of names, plus one.
	threads, symbols, funcs batch.Memo[uint32]
	bySymbol, byFunc        []uint32 // for the batch at hand

	key, name []byte
}

func (f *folder) add(b *batch.Batch) error {
	f.frames.Use(b)
	f.bySymbol, f.byFunc = f.symbols.Symbols(b), f.funcs.Funcs(b)
	byThread, key := f.threads.Threads(b), f.key
	for i := range b.Rows {
		row := &b.Rows[i]
		key = f.appendName(key[:0], &byThread[row.Thread], b.Threads[row.Thread].Comm)
		for _, id := range slices.Backward(b.Stack(row)) {
			key = append(key, f.frames.Get(id)...)
		}
		event := f.events.Number(b.Events[row.Event])
		if event == len(f.stacks) {
			f.stacks, f.totals = append(f.stacks, keyset.Set[weight]{}), append(f.totals, weight{})
		}
		_, w := f.stacks[event].Add(key)
		w.add(row.Period)
		f.totals[event].add(row.Period)
	}
	f.key = key
	return nil
}

func (f *folder) appendFrame(b []byte, t *batch.Table, frame batch.Frame) []byte {
	if frame.Symbol != nil {
		b = f.appendName(b, &f.bySymbol[frame.SymbolID], frame.Symbol.Name)
	} else {
		b = f.appendName(b, new(uint32), frames.Label(&frame))
	}
	inlined, _ := frames.Split(t, &frame, f.NoInline)
	for _, l := range slices.Backward(inlined) {
		b = f.appendName(b, &f.byFunc[l.Func], t.Funcs[l.Func].Name)
	}
	return b
}

// appendName appends the number of a name, and keeps it in memo for next time.
func (f *folder) appendName(b []byte, memo *uint32, name string) []byte {
	if *memo == 0 {
		f.name = escape.Append(f.name[:0], strings.ReplaceAll(cmp.Or(name, frames.Unknown), ";", ":"))
		n, _ := f.names.Add(f.name)
		*memo = uint32(n + 1)
	}
	return binary.BigEndian.AppendUint32(b, *memo-1)
}
