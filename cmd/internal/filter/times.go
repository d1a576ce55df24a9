package filter

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/internal/batch"
)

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

// sorted returns the ranges in the order in which they start.
func (t Times) sorted(origin uint64) Times {
	return slices.SortedFunc(slices.Values(t), func(a, b timeRange) int { return cmp.Compare(a.start.from(origin), b.start.from(origin)) })
}

// begin returns when the wait r began, or the time of any other sample.
func begin(r *batch.Row) uint64 {
	if r.Wait == 0 {
		return r.Time
	}
	return r.Time - min(r.Period, r.Time)
}

// pass reports whether r lies in t, which must be sorted. It cuts a wait down to
// the part that does.
func (t Times) pass(r *batch.Row, origin uint64) bool {
	if r.Wait != 0 && len(t) > 0 {
		return t.cut(r, origin)
	}
	for i := range t {
		if t[i].start.from(origin) <= r.Time && r.Time <= t[i].stop.from(origin) {
			return true
		}
	}
	return len(t) == 0
}

func (t Times) cut(wait *batch.Row, origin uint64) bool {
	counted, length := begin(wait), uint64(0)
	for i := range t {
		if from, to := max(counted, t[i].start.from(origin)), min(wait.Time, t[i].stop.from(origin)); from < to {
			counted, length = to, length+to-from
		}
	}
	wait.Time, wait.Period = counted, length
	return length > 0
}
