package export

import (
	"encoding/binary"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/internal/ptrmap"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// FoldedOptions configure [Folded]. Nil and zero mean the defaults.
type FoldedOptions struct {
	_ [0]func()

	NoInline bool // leave inlined calls out
	Period   bool // sum the samples' periods instead of counting the samples
}

// Folded writes a line for each distinct stack of src, as flame graph tools
// read them, sorted by their names from the left:
//
//	comm;root;...;leaf COUNT
//
// A frame without a name shows its file, as in "[libc.so.6]". A semicolon
// inside a name becomes a colon.
//
// The counts are of one event: the first in the recording that has samples and
// is not a dummy. For another, wrap src in a filter.
func Folded(w io.Writer, src symbolize.Source, o *FoldedOptions) error {
	f := new(folder)
	if o != nil {
		f.FoldedOptions = *o
	}
	f.frames.render = f.appendFrame
	if err := relay.Run(src, relay.Sink{Use: f.add}); err != nil {
		return err
	}
	if len(f.stacks) == 0 {
		return nil
	}
	return f.write(w, &f.stacks[f.events.Order(src.Info())[0]])
}

// A folder counts stacks. It spells a stack as the numbers of its names, root
// first, in four big-endian bytes each.
type folder struct {
	FoldedOptions
	events  events.Table
	stacks  []keySet[uint64] // by event
	names   keySet[struct{}]
	frames  frameCache
	threads ptrmap.Map[maps.Thread, uint32]
	symbols ptrmap.Map[objfile.Symbol, uint32]

	key, name []byte
}

func (f *folder) add(samples []relay.Sample) error {
	key := f.key
	for i := range samples {
		if i%touchGroup == 0 {
			f.frames.touch(samples[i:min(i+touchGroup, len(samples))])
		}
		s := &samples[i]
		comm, ok := f.threads.Get(s.Thread)
		if !ok {
			comm = f.number(s.Thread.Comm)
			f.threads.Put(s.Thread, comm)
		}
		key = binary.BigEndian.AppendUint32(key[:0], comm)
		for _, frame := range slices.Backward(s.Stack.Frames) {
			key = append(key, f.frames.get(frame)...)
		}
		event := f.events.Number(s.Event)
		if event == len(f.stacks) {
			f.stacks = append(f.stacks, keySet[uint64]{})
		}
		_, count := f.stacks[event].add(key)
		if f.Period {
			*count += s.Period
		} else {
			*count++
		}
	}
	f.key = key
	return nil
}

func (f *folder) appendFrame(b []byte, frame *symbolize.Frame) []byte {
	b = binary.BigEndian.AppendUint32(b, f.enclosing(frame))
	inlined, _ := frames.Split(frame, f.NoInline)
	for _, l := range slices.Backward(inlined) {
		b = binary.BigEndian.AppendUint32(b, f.number(l.Func))
	}
	return b
}

// enclosing returns the number of the name of a frame's function, or else of
// its file.
func (f *folder) enclosing(frame *symbolize.Frame) uint32 {
	if sym := frame.Symbol; sym != nil {
		n, ok := f.symbols.Get(sym)
		if !ok {
			n = f.number(sym.Name)
			f.symbols.Put(sym, n)
		}
		return n
	}
	name := frames.Unknown
	if frame.Map != nil && frame.Map.DSO.Path != "" {
		if name = path.Base(frames.File(frame)); !strings.HasPrefix(name, "[") {
			name = "[" + name + "]"
		}
	}
	return f.number(name)
}

// number returns the number of a name.
func (f *folder) number(name string) uint32 {
	if name == "" {
		name = frames.Unknown
	}
	f.name = escape.Append(f.name[:0], strings.ReplaceAll(name, ";", ":"))
	n, _ := f.names.add(f.name)
	return uint32(n)
}
