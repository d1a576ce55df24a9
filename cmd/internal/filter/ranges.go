package filter

import (
	"errors"
	"fmt"
	"math"
	"strconv"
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

// Times is a set of time ranges. As in perf, a range is "START,STOP", in seconds
// of the recording's clock; both ends belong to it, either may be empty, and
// spaces separate ranges. A time that starts with + counts from the first sample.
type Times []timeRange

type timeRange struct {
	start, stop instant
	text        string
}

type instant struct {
	nanos    uint64
	relative bool
}

// Set adds the ranges that text lists.
func (t *Times) Set(text string) error {
	items := strings.Fields(text)
	if len(items) == 0 {
		return errors.New("want START,STOP")
	}
	for _, item := range items {
		from, to, _ := strings.Cut(item, ",")
		start, ok1 := parseInstant(from, 0)
		stop, ok2 := parseInstant(to, math.MaxUint64)
		if !ok1 || !ok2 {
			return fmt.Errorf("%q is not START,STOP in seconds, such as 287.5,290 or +1,+2.5", item)
		}
		if start.relative == stop.relative && stop.nanos < start.nanos {
			return fmt.Errorf("%q stops before it starts", item)
		}
		*t = append(*t, timeRange{start, stop, item})
	}
	return nil
}

// parseInstant avoids floating point, which cannot hold every nanosecond.
func parseInstant(text string, ifEmpty uint64) (instant, bool) {
	if text == "" {
		return instant{nanos: ifEmpty}, true
	}
	text, relative := strings.CutPrefix(text, "+")
	whole, fraction, _ := strings.Cut(text, ".")
	if whole+fraction == "" || len(fraction) > 9 {
		return instant{}, false
	}
	nanos, err := strconv.ParseUint(whole+fraction+strings.Repeat("0", 9-len(fraction)), 10, 63)
	return instant{nanos, relative}, err == nil
}

// String returns the set in a form that Set takes.
func (t *Times) String() string {
	items := make([]string, len(*t))
	for i, r := range *t {
		items[i] = r.text
	}
	return strings.Join(items, " ")
}

// Type names the kind of value in a command's help.
func (*Times) Type() string { return "START,STOP" }

func (i instant) from(origin uint64) uint64 {
	if i.relative {
		return origin + i.nanos
	}
	return i.nanos
}

func (t Times) pass(time, origin uint64) bool {
	for i := range t {
		if t[i].start.from(origin) <= time && time <= t[i].stop.from(origin) {
			return true
		}
	}
	return len(t) == 0
}
