package stream

import (
	"errors"
	"fmt"
	"strings"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// unread lists the features in which other producers keep what samples need, and
// which nothing here decodes.
var unread = [...]struct {
	feature        perfdata.Feature
	producer, what string
}{
	{134, "simpleperf", "first maps"}, // FEAT_INIT_MAP
	{192, "hiperf", "symbols"},        // HIPERF_FILES_SYMBOL
	{197, "hiperf", "stacks"},         // HIPERF_FILES_UNISTACK_TABLE
}

// warnUnread gives one warning for all such features of info.
func warnUnread(info *perfdata.Info, warn miss.Warn) {
	var producer string
	var parts []string
	for _, u := range unread {
		if len(info.Features[u.feature]) > 0 {
			producer, parts = u.producer, append(parts, fmt.Sprintf("its %s in header feature %d", u.what, u.feature))
		}
	}
	if parts != nil {
		warn(miss.WarnFile, "", fmt.Errorf("this recording by %s keeps %s, which perfsym does not read, so names or callers may be missing; %[1]s report shows them",
			producer, strings.Join(parts, " and ")))
	}
}

var errStat = errors.New(`this is a file of "perf stat record", which holds totals and no samples; ` +
	`read it with "perf stat report", or record samples with "perf record"`)
