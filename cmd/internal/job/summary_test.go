package job

import (
	"strings"
	"testing"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

func TestSummaryAddsUpGaps(t *testing.T) {
	of := func(named int64, gaps ...symbolize.Gap) result {
		return result{
			info: new(perfdata.Info), events: []*perfdata.Event{{Name: "cycles"}}, counts: []int64{40},
			summary: symbolize.Summary{Samples: 50, Lost: 1, Frames: 1000, Named: named, Gaps: gaps},
		}
	}
	gap := func(path string, frames int64) symbolize.Gap {
		return symbolize.Gap{Path: path, Reason: symbolize.NoFile, Frames: frames, Advice: "find it"}
	}
	var got strings.Builder
	j := &Job{Console: console.New("p", &got)}
	j.summarize([]result{
		of(500, gap("/a", 300), gap("/b", 200)),
		{}, // of a recording that did not open
		of(756, gap("/b", 200), gap("/c", 20), gap("", 11), gap("/d", 10), gap("/e", 2), gap("/f", 1)),
	})
	const want = `p: 100 samples (80 selected), 2 lost; 62.8% of frames named
   20.0%  /b: find it
   15.0%  /a: find it
    1.0%  /c: find it
    0.6%  find it
    0.5%  /d: find it
    0.1%  2 smaller gaps; "perfsym script --json" gives each frame's reason
`
	if got.String() != want {
		t.Errorf("got:\n%swant:\n%s", &got, want)
	}
	if few, most := share(1, 1e6), share(1e6-1, 1e6); few != "<0.1%" || most != "99.9%" {
		t.Errorf("one in a million is %s, and the rest %s", few, most)
	}
}
