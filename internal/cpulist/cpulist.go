// Package cpulist parses Linux's notation for sets of small numbers.
package cpulist

import (
	"fmt"
	"strconv"
	"strings"
)

// limit is well above the kernel's largest NR_CPUS.
const limit = 1 << 16

// A Range is the numbers from First to Last, both included.
type Range struct{ First, Last int }

// ParseRange parses one item of a list, such as "8" or "0-3". It accepts
// numbers below 1<<31.
func ParseRange(item string) (r Range, ok bool) {
	from, to, isRange := strings.Cut(item, "-")
	if !isRange {
		to = from
	}
	first, err1 := strconv.ParseInt(strings.TrimSpace(from), 10, 32)
	last, err2 := strconv.ParseInt(strings.TrimSpace(to), 10, 32)
	return Range{int(first), int(last)}, err1 == nil && err2 == nil && first <= last
}

// Parse returns the numbers in a list such as "0-3,8", in ascending order and
// each once. An empty list is an error.
func Parse(list string) ([]int, error) {
	var in []bool
	for item := range strings.SplitSeq(list, ",") {
		r, ok := ParseRange(item)
		if !ok || r.Last >= limit {
			return nil, fmt.Errorf("%q is not a number below %d or a range such as 0-3", item, limit)
		}
		in = append(in, make([]bool, max(0, r.Last+1-len(in)))...)
		for n := r.First; n <= r.Last; n++ {
			in[n] = true
		}
	}
	var numbers []int
	for n, ok := range in {
		if ok {
			numbers = append(numbers, n)
		}
	}
	return numbers, nil
}
