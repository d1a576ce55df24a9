// Package addr2line answers queries in the format of GNU addr2line.
package addr2line

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/perfsym/perfsym/symbolize"
)

// Options are the flags of GNU addr2line.
type Options struct {
	Exe       string // -e
	Addresses bool   // -a
	Functions bool   // -f
	Inlines   bool   // -i
	Demangle  Style  // -C
	Section   string // -j
	Basenames bool   // -s
	Pretty    bool   // -p
}

// Run writes to w an answer for each of addrs or, if there are none, for each
// line of stdin. It never waits for input while an answer is unwritten, so it
// can serve as a co-process. The symbolize options say where debug files are.
func Run(ctx context.Context, w io.Writer, stdin io.Reader, addrs []string, o Options, so symbolize.Options) error {
	so.NoDemangle = true // addr2line has a style of its own
	s := symbolize.NewSymbolizer(&so)
	defer s.Close()
	if err := s.File(ctx, o.Exe, nil); err != nil {
		return err
	}
	l, err := readLayout(o.Exe, o.Section)
	if err != nil {
		return err
	}
	p := newPrinter(o, l.narrow)
	out := bufio.NewWriterSize(w, 64<<10)
	write := func(addrs []uint64, frames []*symbolize.Frame) error {
		for i, f := range frames {
			if _, err := out.Write(p.append(out.AvailableBuffer(), addrs[i], f)); err != nil {
				return err
			}
		}
		return out.Flush()
	}
	if len(addrs) > 0 {
		var parsed []uint64
		for _, a := range addrs {
			parsed = append(parsed, p.parse([]byte(a)))
		}
		frames, err := resolve(ctx, s, o.Exe, l.place(parsed))
		if err != nil {
			return err
		}
		return write(parsed, frames)
	}

	// While more queries are at hand, the answers to the last are written on another core.
	// The channel gets the result of each write, and the next one waits for it.
	in, written := bufio.NewReaderSize(stdin, 1<<20), make(chan error, 1)
	written <- nil
	for {
		batch, readErr := readBatch(in, p.parse)
		frames, err := resolve(ctx, s, o.Exe, l.place(batch))
		err = cmp.Or(<-written, err)
		if err != nil {
			return err
		}
		if readErr == nil && hasLine(in) {
			go func() { written <- write(batch, frames) }()
			continue
		}
		if err := write(batch, frames); err != nil || readErr == io.EOF {
			return err
		} else if readErr != nil {
			return readErr
		}
		written <- nil
	}
}

// maxBatch bounds the addresses that are in hand at once.
const maxBatch = 1 << 14

// readBatch waits for one line, and takes those with it that have arrived too.
func readBatch(in *bufio.Reader, parse func([]byte) uint64) (batch []uint64, _ error) {
	for {
		line, err := in.ReadSlice('\n')
		if len(line) > 0 {
			batch = append(batch, parse(line))
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = in.ReadSlice('\n')
		}
		if err != nil || len(batch) == maxBatch || !hasLine(in) {
			return batch, err
		}
	}
}

// hasLine reports whether a whole line can be read without waiting.
func hasLine(in *bufio.Reader) bool {
	rest, _ := in.Peek(in.Buffered())
	return slices.Contains(rest, '\n')
}

// resolve names addrs. It visits them in order of address, which keeps each
// unit of debug information in the processor's cache.
func resolve(ctx context.Context, s *symbolize.Symbolizer, exe string, addrs []uint64) ([]*symbolize.Frame, error) {
	type query struct {
		addr  uint64
		index int
	}
	order := make([]query, len(addrs))
	for i, addr := range addrs {
		order[i] = query{addr, i}
	}
	slices.SortFunc(order, func(a, b query) int { return cmp.Compare(a.addr, b.addr) })
	sorted, frames := make([]symbolize.Frame, len(addrs)), make([]*symbolize.Frame, len(addrs))
	for rank, q := range order {
		sorted[rank].Addr, frames[q.index] = q.addr, &sorted[rank]
	}
	return frames, s.File(ctx, exe, sorted)
}
