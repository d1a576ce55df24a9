package intern

import (
	"slices"
	"testing"
)

func TestNumbersFollowFirstUse(t *testing.T) {
	var table Table[string]
	var got []uint32
	for _, s := range []string{"b", "", "b", "a", ""} {
		got = append(got, table.Add(s))
	}
	if !slices.Equal(got, []uint32{0, 1, 0, 2, 1}) || !slices.Equal(table.List, []string{"b", "", "a"}) {
		t.Errorf("got the numbers %v for the list %q", got, table.List)
	}
}
