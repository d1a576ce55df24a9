package textcache

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/perfsym/perfsym/internal/batch"
)

func TestTextIsRightWhileTheCacheStartsOver(t *testing.T) {
	const count = 600 // frames, whose text is twice what a small cache holds
	text := func(addr uint64) []byte {
		if addr == 0 {
			return make([]byte, chunkSize) // too long to keep
		}
		return bytes.Repeat(fmt.Appendf(nil, "%7d", addr), 2000)
	}
	table := batch.NewBuilder()
	for addr := range uint64(count) {
		table.AddFrame(batch.Site{Addr: addr}, nil)
	}
	renders := 0
	c := Cache{Small: true, Render: func(b []byte, _ *batch.Table, f batch.Frame) []byte {
		renders++
		return append(b, text(f.Addr)...)
	}}
	c.Use(&batch.Batch{Table: *table.Table()})
	for i := range 4 * count {
		id := batch.FrameID(i / 2 % count)
		if !bytes.Equal(c.Get(id), text(uint64(id))) {
			t.Fatalf("call %d gives the wrong text for frame %d", i, id)
		}
	}
	// Each frame is asked for twice in a row, and is forgotten by the next round.
	if want := 2 * (count + 1); renders != want {
		t.Errorf("rendered %d times, want %d", renders, want)
	}
}
