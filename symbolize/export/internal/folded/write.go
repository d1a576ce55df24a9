package folded

import (
	"io"
	"slices"
	"strconv"

	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
	"github.com/perfsym/perfsym/symbolize/export/internal/keyset"
)

// write writes the stacks in order.
//
// Each box of a flame graph is a run of the sorted lines. The skew is the most by
// which any run's share of the samples differs from its share of the periods.
func (f *folder) write(w io.Writer, stacks *keyset.Set[weight], total weight) (skew float64, err error) {
	lines, names := sortStacks(stacks, &f.names)
	out := writer{Buffer: buffer.New(w), names: names}
	var drift, low, high float64
	for group := range slices.Chunk(lines, keyset.GroupLen) {
		if out.Err() != nil {
			break
		}
		out.touch(stacks, group)
		for _, l := range group {
			key, weight := stacks.At(int(l.number))
			if f.Period {
				out.write(key, weight.period)
				continue
			}
			out.write(key, weight.count)
			if total.period > 0 {
				drift += float64(weight.count)/float64(total.count) - float64(weight.period)/float64(total.period)
				low, high = min(low, drift), max(high, drift)
			}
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
	ends    []end  // one for each of them
	touched byte   // keeps the compiler from dropping the loads of touch
}

// An end is where a name ends in the key and in the text.
type end struct{ key, text int }

// touch fetches the keys of the next lines, which lie scattered in memory.
func (w *writer) touch(stacks *keyset.Set[weight], lines []line) {
	var sum byte
	for _, l := range lines {
		key, _ := stacks.At(int(l.number))
		sum += key[len(key)-1]
	}
	w.touched = sum
}

func (w *writer) write(key []byte, count uint64) {
	same := 0
	for same+8 <= min(len(key), len(w.key)) && [8]byte(key[same:]) == [8]byte(w.key[same:]) {
		same += 8
	}
	var kept end
	for n := len(w.ends); n > 0; n-- {
		if w.ends[n-1].key <= same {
			kept = w.ends[n-1]
			break
		}
		w.ends = w.ends[:n-1]
	}
	w.key, w.text = key, w.text[:kept.text]
	var n uint32
	rest := key[kept.key:]
	for len(rest) > 0 && len(w.text) < buffer.Size {
		n, rest = cutNumber(rest)
		w.text = append(append(w.text, w.names[n]...), ';')
		w.ends = append(w.ends, end{len(key) - len(rest), len(w.text)})
	}
	w.Spill()
	w.B = append(w.B, w.text...)
	for len(rest) > 0 { // a deep stack of long names
		n, rest = cutNumber(rest)
		w.Spill()
		w.B = append(append(w.B, w.names[n]...), ';')
	}
	w.B[len(w.B)-1] = ' '
	w.B = append(strconv.AppendUint(w.B, count, 10), '\n')
}
