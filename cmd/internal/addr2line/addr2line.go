// Package addr2line answers queries in the format of GNU addr2line.
package addr2line

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"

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
	answer := func(addrs []uint64) error {
		frames, err := resolve(ctx, s, o.Exe, l.place(addrs))
		if err != nil {
			return err
		}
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
		return answer(parsed)
	}
	in := bufio.NewReaderSize(stdin, 256<<10)
	var batch []uint64
	for {
		var err error
		batch, err = readBatch(in, batch[:0], p.parse)
		if err := answer(batch); err != nil {
			return err
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// maxBatch bounds the addresses that are in hand at once.
const maxBatch = 1 << 14

// readBatch waits for one line, and takes those with it that have arrived too.
func readBatch(in *bufio.Reader, batch []uint64, parse func([]byte) uint64) ([]uint64, error) {
	for {
		line, err := in.ReadSlice('\n')
		if len(line) > 0 {
			batch = append(batch, parse(line))
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = in.ReadSlice('\n')
		}
		rest, _ := in.Peek(in.Buffered())
		if err != nil || len(batch) == maxBatch || !slices.Contains(rest, '\n') {
			return batch, err
		}
	}
}

// minShare is the fewest addresses that are worth a goroutine.
const minShare = 64

// resolve names addrs. It visits them in order of address, which keeps each
// unit of debug information in one core's cache.
func resolve(ctx context.Context, s *symbolize.Symbolizer, exe string, addrs []uint64) ([]*symbolize.Frame, error) {
	order := make([]int, len(addrs))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(addrs[i], addrs[j]) })
	sorted, frames := make([]symbolize.Frame, len(addrs)), make([]*symbolize.Frame, len(addrs))
	for rank, i := range order {
		sorted[rank].Addr, frames[i] = addrs[i], &sorted[rank]
	}

	// More shares than cores even out those that hold large units.
	workers := runtime.GOMAXPROCS(0)
	shares := make(chan []symbolize.Frame, 8*workers+1)
	for share := range slices.Chunk(sorted, max(minShare, len(sorted)/(8*workers)+1)) {
		shares <- share
	}
	close(shares)
	errs := make([]error, min(workers, len(shares)))
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			for share := range shares {
				errs[i] = cmp.Or(errs[i], s.File(ctx, exe, share))
			}
		})
	}
	wg.Wait()
	return frames, cmp.Or(errs...)
}
