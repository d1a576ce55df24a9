package causes

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestManyOfOneCauseAreCounted(t *testing.T) {
	var c Counter[int]
	shown := 0
	for i := range 2 * 500 { // each comes twice
		if c.Add(i%500, fmt.Sprintf("/my dir/lib%c%d.so: no file with build ID %x1 was found", 'a'+i%500%26, i%500, i%500)) {
			shown++
		}
	}
	other := c.Add(-1, "/lib/a.so: the file has changed")
	var rest []int
	for range 2 {
		c.Flush(func(example, n int) { rest = append(rest, example, n) })
	}
	if shown != Listed || !other || !slices.Equal(rest, []int{Listed, 500 - Listed}) {
		t.Errorf("showed %d, another cause: %v; flushed %v", shown, other, rest)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	var c Counter[int]
	letters := strings.NewReplacer("0", "a", "1", "b")
	shown := 0
	for i := range 2 * maxSeen {
		if c.Add(i, letters.Replace(fmt.Sprintf("%b", i))) {
			shown++
		}
	}
	if len(c.seen) > maxSeen || len(c.causes) > maxCauses+1 || shown != maxCauses+Listed {
		t.Errorf("%d warnings and %d causes are kept, and %d were shown", len(c.seen), len(c.causes), shown)
	}
}
