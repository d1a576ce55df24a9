package filter

import (
	"fmt"
	"strings"

	"github.com/perfsym/perfsym/internal/cpulist"
)

// Numbers is a set of integers, written like "0,2-5".
type Numbers []cpulist.Range

// Set adds the numbers that text lists.
func (n *Numbers) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		r, ok := cpulist.ParseRange(item)
		if !ok {
			return fmt.Errorf("%q is neither a number nor a range such as 2-5", item)
		}
		*n = append(*n, r)
	}
	return nil
}

// String returns the set in a form that Set takes.
func (n *Numbers) String() string {
	items := make([]string, len(*n))
	for i, r := range *n {
		items[i] = fmt.Sprintf("%d-%d", r.First, r.Last)
	}
	return strings.Join(items, ",")
}

// Type names the kind of value in a command's help.
func (*Numbers) Type() string { return "LIST" }

func (n Numbers) pass(i int) bool {
	for _, r := range n {
		if r.First <= i && i <= r.Last {
			return true
		}
	}
	return len(n) == 0
}
