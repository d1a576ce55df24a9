package symbolize_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/internal/running"
)

// usePerfClock starts the records of h anew, with no time of day and with a clock
// that is ahead of CLOCK_MONOTONIC_RAW. A later sleep makes it seem far ahead.
func (h *history) usePerfClock(ahead time.Duration) {
	var raw unix.Timespec
	h.check(unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, &raw))
	h.begun, h.records = time.Now().Add(time.Hour-time.Duration(raw.Nano())-ahead), nil
	h.info.Clock, h.info.Release = perfdata.Clock{}, running.Release()
	h.info.Events[0].Attr.Flags &^= perfdata.AttrUseClockID
}

func TestOverwriteRightAfterTheLastSample(t *testing.T) {
	t.Parallel()
	builds := threeBuilds(t)
	for ahead, readings := range map[time.Duration][]string{time.Second: readings, time.Hour: {"name"}} {
		for _, ids := range []string{"header", "none"} {
			for _, how := range []string{"cp", "cp -p"} {
				t.Run(fmt.Sprint(how, ", IDs in ", ids, ", clock ahead by ", ahead), func(t *testing.T) {
					t.Parallel()
					h := newHistory(t, ids, builds)
					if stampOf(t, h.path).Born.IsZero() {
						t.Skip("the file system keeps no times of birth")
					}
					h.usePerfClock(ahead)
					h.step("idle") // so that the program is not changed while it is new
					h.run()
					h.put(how, 1)
					h.end()
					for _, reading := range readings {
						if names, warnings := namesOf(t, h.out.Name(), reading, symbolize.Options{}); len(warnings) == 0 {
							t.Errorf("read by %s: names %q with no warning, but f0 ran", reading, names)
						}
					}
				})
			}
		}
	}
}

func TestRecordingWithARoundedTime(t *testing.T) {
	t.Parallel()
	for ids, want := range map[string]string{"none": "f0", "header": "f1"} {
		h := newHistory(t, ids, threeBuilds(t))
		h.info.Clock = perfdata.Clock{}
		h.run()
		if ids == "header" {
			h.put("install", 1)
		}
		h.end()
		// zip may round it to before the program was built.
		rounded := stampOf(t, h.path).Born.Truncate(time.Second)
		if rounded.IsZero() {
			t.Skip("the file system keeps no times of birth")
		}
		unpacked := putFile(t, h.dir, "unpacked", testenv.ReadFile(t, h.out.Name()))
		h.check(os.Chtimes(unpacked, time.Time{}, rounded))
		names, warnings := namesOf(t, unpacked, "name", symbolize.Options{})
		if !slices.Equal(names, []string{want}) || (len(warnings) == 0) != (want == "f0") {
			t.Errorf("IDs in %s: names %q with warnings %q, and f0 ran", ids, names, warnings)
		}
	}
}

func TestProgramFromTheFuture(t *testing.T) {
	t.Parallel()
	h := newHistory(t, "none", threeBuilds(t))
	date := func() {
		h.check(os.Chtimes(h.path, time.Time{}, time.Now().Add(time.Hour)))
		h.step("dated")
	}
	date()
	h.run()
	h.end()
	if names, warnings := namesOf(t, h.out.Name(), "name", symbolize.Options{}); !slices.Equal(names, []string{"f0"}) || warnings != nil {
		t.Errorf("unchanged: names %q with warnings %q", names, warnings)
	}
	h.put("cp", 1)
	date()
	if names, _ := namesOf(t, h.out.Name(), "name", symbolize.Options{}); !slices.Equal(names, []string{""}) {
		t.Errorf("overwritten: names %q", names)
	}
}

func TestPerfMapWithinTheClocksMargin(t *testing.T) {
	t.Parallel()
	h := newHistory(t, "none", threeBuilds(t))
	if stampOf(t, h.path).Born.IsZero() {
		t.Skip("the file system keeps no times of birth")
	}
	h.usePerfClock(0)
	h.runJIT(true)
	h.end()
	if names, warnings := namesOf(t, h.out.Name(), "name", symbolize.Options{}); !slices.Equal(names, h.truth) || warnings != nil {
		t.Errorf("the process's own map: names %q with warnings %q", names, warnings)
	}
	h.check(os.Chtimes(h.perfMap(), time.Time{}, stampOf(t, h.out.Name()).Born.Add(-100*time.Millisecond)))
	if names, _ := namesOf(t, h.out.Name(), "name", symbolize.Options{}); !slices.Equal(names, []string{""}) {
		t.Errorf("a map that is older than the recording: names %q", names)
	}
}

func TestProgramBuiltWhilePerfRecorded(t *testing.T) {
	t.Parallel()
	h := newHistory(t, "none", threeBuilds(t))
	born := stampOf(t, h.out.Name()).Born
	if born.IsZero() {
		t.Skip("the file system keeps no times of birth")
	}
	h.usePerfClock(0)
	h.sample(1, 0, "")
	h.put("ld", 1)
	// The file's birth bounds the map only to within the time that the recorder took to start.
	time.Sleep(time.Since(born))
	h.run()
	h.end()
	names, warnings := namesOf(t, h.out.Name(), "name", symbolize.Options{})
	if !slices.Equal(names, []string{"", "f1"}) || strings.Contains(fmt.Sprint(warnings), h.path) {
		t.Errorf("names %q with warnings %q", names, warnings)
	}
}
