// Package annotate shows where samples fall inside functions, instruction by
// instruction.
//
// It decodes x86-64 and arm64: native code from its file, JIT code from its
// jitdump, and the kernel from a vmlinux. An instruction that it cannot name
// keeps its bytes and its true length. A sample counts where the processor
// reported it, which without a precise event is often just after the
// instruction that was slow.
package annotate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A Func is a function with samples of its own.
type Func struct {
	_ [0]func()

	// Symbol is made up for a function that has bounds and no name, as in a
	// stripped program. Its Name is then a label such as "[git+0x2ab160]".
	Symbol  *objfile.Symbol
	DSO     *maps.DSO
	Event   *perfdata.Event
	Samples int64
	Share   float64 // of all the event's samples or, for an event of waits, its time; from 0 to 1

	// Insts holds all instructions, in address order. If Err says why the
	// code cannot be shown, it holds only the sampled addresses.
	Insts []Inst
	Err   error

	// Sources has the text of the source files that Insts name, by path, if
	// [Options.Sources] is set. It lacks those that [symbolize.Code.Source] does not give.
	Sources map[string][]byte
}

// An Inst is a machine instruction.
type Inst struct {
	Addr    uint64 // at link time; for JIT code, at run time
	Bytes   []byte
	Text    string // in GNU syntax; empty if the instruction is unknown
	Target  string // where a direct call or jump leads, as "name" or "name+0x1c"; empty if unknown
	Samples int64
	Lines   []objfile.Line // the innermost inlined call first, the function last
}

// Options configure [Funcs]. Nil and zero mean the defaults.
type Options struct {
	_ [0]func()

	// Symbol chooses the functions with this name, demangled or not. If no
	// sampled function has it, those whose names contain it are chosen. Empty
	// means all.
	Symbol string
	// Top is the most functions to return. Zero means all.
	Top int
	// Source, if set, is a filter around the Reader, from which to take the
	// samples. It must not read ahead.
	Source symbolize.Source
	// Sources, if set, is the tree from which to read source files.
	Sources fs.FS
}

// ErrNoSamples is the cause when no sample fell in the function asked for.
var ErrNoSamples = errors.New("no samples")

// Funcs reads the remaining samples of r and returns the functions in which they
// fell, hottest first. The counts are of one event: the first in the recording
// that has samples and is not a dummy. For another, give a filter as
// [Options.Source].
func Funcs(r *symbolize.Reader, o *Options) ([]*Func, error) {
	if err := nilarg.Check("annotate.Funcs", r); err != nil {
		return nil, err
	}
	if o == nil {
		o = new(Options)
	}
	src := relay.Batches(cmp.Or[symbolize.Source](o.Source, r))
	var (
		table   events.Table
		byEvent []*tally
		b       batch.Batch
		err     error
	)
	for err == nil {
		// One at a time, since r gives code as of its latest sample.
		err = src.Read(&b, 1)
		for i := range b.Rows {
			event := b.Events[b.Rows[i].Event]
			n := table.Number(event)
			if n == len(byEvent) {
				byEvent = append(byEvent, &tally{event: event, funcs: make(map[funcKey]*counts)})
			}
			var weight uint64 = 1
			if events.IsWait(event) {
				weight = b.Rows[i].Period
			}
			byEvent[n].add(r, &b.Table, b.Frame(b.Stack(&b.Rows[i])[0]), weight, o.Symbol)
		}
	}
	if err != io.EOF {
		return nil, err
	}

	t := new(tally)
	if len(byEvent) > 0 {
		t = byEvent[table.Order(src.Info())[0]]
	}
	chosen := t.hottest(o.Symbol)
	if len(chosen) == 0 && o.Symbol != "" {
		return nil, fmt.Errorf("%w fell in a function with %q in its name; an inlined function counts for its caller", ErrNoSamples, o.Symbol)
	}
	if o.Top > 0 {
		chosen = chosen[:min(len(chosen), o.Top)]
	}
	funcs, sources := make([]*Func, len(chosen)), sources{o.Sources, make(map[string][]byte)}
	for i, c := range chosen {
		f := &Func{Symbol: c.symbol, DSO: c.dso, Event: t.event, Samples: c.samples, Share: float64(c.weight) / float64(max(t.weight, 1))}
		f.Insts, f.Err = c.instructions()
		if o.Sources != nil && c.code != nil {
			f.Sources = sources.of(c.code, f.Insts)
		}
		funcs[i] = f
	}
	return funcs, nil
}

// A tally counts the samples of one event.
type tally struct {
	event  *perfdata.Event
	weight uint64 // the number of samples, or the nanoseconds of waits
	funcs  map[funcKey]*counts
	order  []*counts // as first seen
}

// A funcKey identifies a function across processes.
type funcKey struct {
	dso  maps.DSO
	addr uint64
	// JIT code reuses addresses. A jitdump has each function at its own
	// offset, and a perf map gives only the name.
	offset uint64
	name   string
}

// counts are the samples of one function.
type counts struct {
	symbol  *objfile.Symbol
	dso     *maps.DSO
	code    *symbolize.Code
	err     error // why code is nil
	samples int64
	weight  uint64
	sites   map[uint64]*Inst // by offset
}

func (t *tally) add(r *symbolize.Reader, table *batch.Table, leaf batch.Frame, weight uint64, name string) {
	t.weight += weight
	sym := leaf.Symbol
	if leaf.Start != 0 {
		sym = t.label(&leaf)
	}
	if sym == nil || !strings.Contains(sym.Name, name) && sym.Mangled != name {
		return
	}
	key := funcKey{dso: *leaf.Map.DSO, addr: sym.Addr}
	if key.dso.Kind == maps.JIT {
		key.offset, key.name = leaf.Map.Offset, sym.Name
	}
	c := t.funcs[key]
	if c == nil {
		c = &counts{symbol: sym, dso: leaf.Map.DSO, sites: make(map[uint64]*Inst)}
		c.code, c.err = r.Code(&symbolize.Frame{
			Addr: leaf.Addr, Map: leaf.Map, Symbol: leaf.Symbol, Start: leaf.Start, Offset: leaf.Offset, Mode: leaf.Mode, Caller: leaf.Caller,
		})
		if leaf.Start != 0 && c.err == nil {
			sym.Size = uint64(len(c.code.Bytes))
		}
		t.funcs[key], t.order = c, append(t.order, c)
	}
	site := c.sites[leaf.Offset]
	if site == nil {
		site = &Inst{Addr: sym.Addr + leaf.Offset}
		for _, l := range leaf.Lines {
			site.Lines = append(site.Lines, table.Position(l))
		}
		c.sites[leaf.Offset] = site
	}
	site.Samples++
	c.samples++
	c.weight += weight
}

// label returns the symbol that stands for the unnamed function of f.
func (t *tally) label(f *batch.Frame) *objfile.Symbol {
	if c := t.funcs[funcKey{dso: *f.Map.DSO, addr: f.Start}]; c != nil {
		return c.symbol
	}
	name := frames.Label(f)
	return &objfile.Symbol{Name: name, Mangled: name, Addr: f.Start}
}

// hottest returns the functions with just the given name, or else all, in order.
func (t *tally) hottest(name string) []*counts {
	slices.SortStableFunc(t.order, func(a, b *counts) int { return cmp.Compare(b.weight, a.weight) })
	exact := slices.DeleteFunc(slices.Clone(t.order), func(c *counts) bool {
		return c.symbol.Name != name && c.symbol.Mangled != name
	})
	if len(exact) > 0 && name != "" {
		return exact
	}
	return t.order
}
