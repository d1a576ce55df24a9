package cpulist

import (
	"slices"
	"testing"
)

func TestParse(t *testing.T) {
	for list, want := range map[string][]int{
		"0":            {0},
		"8, 0-2,1\n":   {0, 1, 2, 8},
		"":             nil,
		"-1":           nil,
		"3-1":          nil,
		"1,,2":         nil,
		"0--1":         nil,
		"0-4000000000": nil,
	} {
		got, err := Parse(list)
		if !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("Parse(%q) = %v, %v; want %v", list, got, err, want)
		}
	}
}

func TestRangeHoldsAnyPID(t *testing.T) {
	if r, ok := ParseRange(" 7 - 2147483647"); !ok || r != (Range{7, 1<<31 - 1}) {
		t.Errorf("got %v, %v", r, ok)
	}
	if r, ok := ParseRange("2147483648"); ok {
		t.Errorf("a number of 32 bits gives %v", r)
	}
}
