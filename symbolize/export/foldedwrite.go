package export

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"sync"
)

// sortNames returns the names in order, and the place there of each number.
func (f *folder) sortNames() (names [][]byte, rank []uint32) {
	order := make([]int, f.names.len)
	byNumber := make([][]byte, f.names.len)
	for n := range order {
		order[n] = n
		byNumber[n], _ = f.names.at(n)
	}
	slices.SortFunc(order, func(a, b int) int { return bytes.Compare(byNumber[a], byNumber[b]) })
	names, rank = make([][]byte, len(order)), make([]uint32, len(order))
	for i, n := range order {
		names[i], rank[n] = byNumber[n], uint32(i)
	}
	return names, rank
}

// A foldedLine is a stack, spelled as in [folder], and its count.
type foldedLine struct {
	key   []byte
	count uint64
}

func compareLines(a, b foldedLine) int { return bytes.Compare(a.key, b.key) }

// write renumbers the stacks in place, so that they sort as bytes.
func (f *folder) write(w io.Writer, stacks *keySet[uint64]) error {
	names, rank := f.sortNames()
	sorted := func(from, to int) []foldedLine {
		lines := make([]foldedLine, 0, to-from)
		for n := from; n < to; n++ {
			key, count := stacks.at(n)
			lines = append(lines, foldedLine{key, *count})
			for ; len(key) > 0; key = key[4:] {
				binary.BigEndian.PutUint32(key, rank[binary.BigEndian.Uint32(key)])
			}
		}
		slices.SortFunc(lines, compareLines)
		return lines
	}
	// The halves are sorted at once, and merged as they are written.
	var a, b []foldedLine
	var wg sync.WaitGroup
	wg.Go(func() { a = sorted(0, stacks.len/2) })
	b = sorted(stacks.len/2, stacks.len)
	wg.Wait()

	out := foldedWriter{buffer: buffer{w: w}, names: names}
	for n := 0; len(a)+len(b) > 0 && out.err == nil; n++ {
		if n%touchGroup == 0 {
			out.touch(a)
			out.touch(b)
		}
		if len(a) == 0 || len(b) > 0 && compareLines(b[0], a[0]) < 0 {
			a, b = b, a
		}
		out.write(a[0])
		a = a[1:]
	}
	return out.flush()
}

// A foldedWriter writes sorted lines. Each starts much as the one before it, so
// that part is copied in one piece.
type foldedWriter struct {
	buffer
	names [][]byte

	key     []byte // of the last line
	text    []byte // its first names, each with a semicolon after it
	ends    []int  // where each of them ends in text
	touched byte   // keeps the compiler from dropping the loads of touch
}

// touch fetches the keys of the next lines, which lie scattered in memory.
func (w *foldedWriter) touch(lines []foldedLine) {
	var sum byte
	for _, l := range lines[:min(len(lines), touchGroup)] {
		sum += l.key[0] + l.key[len(l.key)-1]
	}
	w.touched = sum
}

func (w *foldedWriter) write(l foldedLine) {
	kept, end := 0, 0
	for kept < min(len(w.ends), len(l.key)/4) && [4]byte(l.key[4*kept:]) == [4]byte(w.key[4*kept:]) {
		kept, end = kept+1, w.ends[kept]
	}
	w.key, w.text, w.ends = l.key, w.text[:end], w.ends[:kept]
	rest := l.key[4*kept:]
	for ; len(rest) > 0 && len(w.text) < bufferSize; rest = rest[4:] {
		w.text = append(append(w.text, w.names[binary.BigEndian.Uint32(rest)]...), ';')
		w.ends = append(w.ends, len(w.text))
	}
	w.spill()
	w.b = append(w.b, w.text...)
	for ; len(rest) > 0; rest = rest[4:] { // a deep stack of long names
		w.spill()
		w.b = append(append(w.b, w.names[binary.BigEndian.Uint32(rest)]...), ';')
	}
	w.b[len(w.b)-1] = ' '
	w.b = append(strconv.AppendUint(w.b, l.count, 10), '\n')
}
