// Package cpulist parses Linux's notation for sets of small numbers.
package cpulist

import (
	"fmt"
	"strconv"
	"strings"
)

// limit is well above the kernel's largest NR_CPUS.
const limit = 1 << 16

// Parse returns the numbers in a list such as "0-3,8", in ascending order and
// each once. An empty list is an error.
func Parse(list string) ([]int, error) {
	var in []bool
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.Atoi(strings.TrimSpace(from))
		last, err2 := strconv.Atoi(strings.TrimSpace(to))
		if err1 != nil || err2 != nil || first > last || last >= limit {
			return nil, fmt.Errorf("%q is not a number below %d or a range such as 0-3", part, limit)
		}
		in = append(in, make([]bool, max(0, last+1-len(in)))...)
		for n := first; n <= last; n++ {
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
