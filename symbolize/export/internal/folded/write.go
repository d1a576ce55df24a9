package folded

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"sync"

	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
	"github.com/perfsym/perfsym/symbolize/export/internal/keyset"
)

// sortNames returns the names in order, and the place there of each number.
func (f *folder) sortNames() (names [][]byte, rank []uint32) {
	order := make([]int, f.names.Len())
	byNumber := make([][]byte, f.names.Len())
	for n := range order {
		order[n] = n
		byNumber[n], _ = f.names.At(n)
	}
	slices.SortFunc(order, func(a, b int) int { return bytes.Compare(byNumber[a], byNumber[b]) })
	names, rank = make([][]byte, len(order)), make([]uint32, len(order))
	for i, n := range order {
		names[i], rank[n] = byNumber[n], uint32(i)
	}
	return names, rank
}

// A line is a stack, spelled as in [folder], and its weight.
type line struct {
	key []byte
	*weight
}

func compareLines(a, b line) int { return bytes.Compare(a.key, b.key) }

// write renumbers the stacks in place, so that they sort as bytes.
//
// Each box of a flame graph is a run of the sorted lines. The skew is the most by
// which any run's share of the samples differs from its share of the periods.
func (f *folder) write(w io.Writer, stacks *keyset.Set[weight], total weight) (skew float64, err error) {
	names, rank := f.sortNames()
	sorted := func(from, to int) []line {
		lines := make([]line, 0, to-from)
		for n := from; n < to; n++ {
			key, weight := stacks.At(n)
			lines = append(lines, line{key, weight})
			for ; len(key) > 0; key = key[4:] {
				binary.BigEndian.PutUint32(key, rank[binary.BigEndian.Uint32(key)])
			}
		}
		slices.SortFunc(lines, compareLines)
		return lines
	}
	// The halves are sorted at once, and merged as they are written.
	var a, b []line
	var wg sync.WaitGroup
	wg.Go(func() { a = sorted(0, stacks.Len()/2) })
	b = sorted(stacks.Len()/2, stacks.Len())
	wg.Wait()

	out := writer{Buffer: buffer.New(w), names: names}
	var drift, low, high float64
	for n := 0; len(a)+len(b) > 0 && out.Err() == nil; n++ {
		if n%touchGroup == 0 {
			out.touch(a)
			out.touch(b)
		}
		if len(a) == 0 || len(b) > 0 && compareLines(b[0], a[0]) < 0 {
			a, b = b, a
		}
		l := a[0]
		a = a[1:]
		if f.Period {
			out.write(l.key, l.period)
			continue
		}
		out.write(l.key, l.count)
		if total.period > 0 {
			drift += float64(l.count)/float64(total.count) - float64(l.period)/float64(total.period)
			low, high = min(low, drift), max(high, drift)
		}
	}
	return high - low, out.Flush()
}

// A writer writes sorted lines. Each starts much as the one before it, so
// that part is copied in one piece.
type writer struct {
	*buffer.Buffer
	names [][]byte

	key     []byte // of the last line
	text    []byte // its first names, each with a semicolon after it
	ends    []int  // where each of them ends in text
	touched byte   // keeps the compiler from dropping the loads of touch
}

// touchGroup is for how many lines memory is fetched at once.
const touchGroup = 32

// touch fetches the keys of the next lines, which lie scattered in memory.
func (w *writer) touch(lines []line) {
	var sum byte
	for _, l := range lines[:min(len(lines), touchGroup)] {
		sum += l.key[0] + l.key[len(l.key)-1] + byte(l.count)
	}
	w.touched = sum
}

func (w *writer) write(key []byte, count uint64) {
	kept, end := 0, 0
	for kept < min(len(w.ends), len(key)/4) && [4]byte(key[4*kept:]) == [4]byte(w.key[4*kept:]) {
		kept, end = kept+1, w.ends[kept]
	}
	w.key, w.text, w.ends = key, w.text[:end], w.ends[:kept]
	rest := key[4*kept:]
	for ; len(rest) > 0 && len(w.text) < buffer.Size; rest = rest[4:] {
		w.text = append(append(w.text, w.names[binary.BigEndian.Uint32(rest)]...), ';')
		w.ends = append(w.ends, len(w.text))
	}
	w.Spill()
	w.B = append(w.B, w.text...)
	for ; len(rest) > 0; rest = rest[4:] { // a deep stack of long names
		w.Spill()
		w.B = append(append(w.B, w.names[binary.BigEndian.Uint32(rest)]...), ';')
	}
	w.B[len(w.B)-1] = ' '
	w.B = append(strconv.AppendUint(w.B, count, 10), '\n')
}
