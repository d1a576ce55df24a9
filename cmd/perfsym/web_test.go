package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"math"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/perfdata"
)

// startWeb serves a recording until the test ends, and returns the address.
func startWeb(t *testing.T, args ...string) string {
	t.Helper()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir()) // for pprof's settings
	ctx, cancel := context.WithCancel(t.Context())
	r, w := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer w.Close()
		status <- run(ctx, append([]string{"web", "-q"}, args...), nil, io.Discard, w)
	}()
	t.Cleanup(func() {
		cancel()
		if s := <-status; s != 0 {
			t.Errorf("web ended with status %d", s)
		}
	})
	line, _ := bufio.NewReader(r).ReadString('\n')
	r.Close()
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(line)
	if url == "" {
		t.Fatalf("web said %q", line)
	}
	return url
}

func TestWebPages(t *testing.T) {
	url := startWeb(t, fixture.Program(t))
	for _, test := range []struct {
		path, host string
		status     int
		want       string
	}{
		{"/top", "", http.StatusOK, `"Name":"lex","InlineLabel":"","Flat":3000`},
		{"/source?f=lex", "localhost:9", http.StatusOK, "skip the blanks"},
		{"/nothing", "", http.StatusNotFound, ""},
		{"/top", "rebound.example", http.StatusForbidden, "localhost"},
	} {
		req, err := http.NewRequest(http.MethodGet, url+test.path, nil)
		if err != nil {
			t.Fatal(err)
		}
		req.Host, req.Close = test.host, true
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if err != nil || resp.StatusCode != test.status || !strings.Contains(string(body), test.want) {
			t.Errorf("%s for host %q: status %d and error %v, want %d and a page with %q", test.path, test.host, resp.StatusCode, err, test.status, test.want)
		}
	}
}

// browse returns a page as it is once its scripts have run in a window of the given width.
func browse(t *testing.T, url string, width int) string {
	t.Helper()
	chromium := testenv.Tool(t, "chromium", "chromium-browser", "google-chrome")
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), fmt.Sprintf("--window-size=%d,300", width),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root with it
	}
	return testenv.Run(t, ".", chromium, append(args, "--dump-dom", url)...)
}

func TestWebDrawsAFlameGraph(t *testing.T) {
	page := browse(t, startWeb(t, fixture.Program(t)), 1000)

	// The boxes exist only once the page's script has run.
	widths := make(map[string]float64)
	for _, m := range regexp.MustCompile(`<div class="boxbg[^>]*width: ([\d.]+)px[^>]*>(?:<div[^>]*>)+(\w+)<`).FindAllStringSubmatch(page, -1) {
		width, _ := strconv.ParseFloat(m[1], 64)
		widths[m[2]] += width
	}
	for name, share := range map[string]float64{"cc": 0.6, "ld": 0.4, "main": 1, "parse": 0.8, "lex": 0.6, "emit": 0.2} {
		if got := widths[name] / widths["root"]; !(math.Abs(got-share) < 0.02) {
			t.Errorf("%s has %.2f of the graph's width, want %.2f; the boxes are %v", name, got, share, widths)
		}
	}
}

// savedSelfTimes saves a flame graph, points at each of its boxes in a browser,
// and returns the page and the milliseconds of self time that it shows by name.
func savedSelfTimes(t *testing.T, args ...string) (page string, times map[string]float64) {
	t.Helper()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	const point = `<script>document.querySelectorAll(".boxbg").forEach(b => b.dispatchEvent(new Event("mouseenter")))</script>`
	saved := succeed(t, append([]string{"web", "-o", "-"}, args...)...).stdout
	// The window has room for a box for each of 4,000 samples.
	page = browse(t, "file://"+tempFile(t, "flame.html", []byte(saved+point)), 16100)
	times = make(map[string]float64)
	for _, m := range regexp.MustCompile(`title="[^"│]* │ self (-?[\d.]+\w*) │ (?:[^"│]*🠆[^"│]* │ )?([^"]*)"`).FindAllStringSubmatch(page, -1) {
		self, err := time.ParseDuration(m[1])
		if err != nil {
			t.Fatal(err)
		}
		times[html.UnescapeString(m[2])] += float64(self) / float64(time.Millisecond)
	}
	return page, times
}

func TestFlameGraphHasTheSelfTimesOfReport(t *testing.T) {
	for name, record := range realPrograms {
		t.Run(name, func(t *testing.T) {
			recording := record(t)
			_, got := savedSelfTimes(t, "--no-inline", recording)
			// The page rounds a box of over a second to three digits.
			if diff := cmp.Diff(selfSamples(t, recording), got, cmpopts.EquateApprox(0.005, 0)); diff != "" {
				t.Errorf("milliseconds (-report +page):\n%s", diff)
			}
		})
	}
}

func TestOddNamesStayTextInThePages(t *testing.T) {
	recording := oddRecording(t)
	saved, got := savedSelfTimes(t, recording)
	if diff := cmp.Diff(map[string]float64{oddText: 0.001}, got); diff != "" {
		t.Errorf("milliseconds (-want +got):\n%s", diff)
	}
	for _, page := range []string{saved, browse(t, startWeb(t, recording), 4000)} {
		markup := regexp.MustCompile(`="[^"]*"`).ReplaceAllString(page, "") // a browser need not escape < in an attribute
		if strings.Contains(markup, "<img") || !strings.Contains(markup, ">&lt;/script&gt;&lt;img") {
			t.Errorf("the name is not text in this page:\n%s", page)
		}
	}
}

// flameStacks fetches a flame graph, and returns the page and the weight of each
// stack. A box goes by its shortest label.
func flameStacks(t *testing.T, url string) (page string, stacks map[string]int) {
	t.Helper()
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	page = string(body)
	var graph struct {
		Sources []struct{ Display []string }
		Stacks  []struct {
			Value   int
			Sources []int
		}
	}
	_, args, _ := strings.Cut(page, "    stackViewer(")
	if err := json.NewDecoder(strings.NewReader(args)).Decode(&graph); err != nil {
		t.Fatalf("%v in %s", err, page)
	}
	stacks = make(map[string]int)
	for _, s := range graph.Stacks {
		var names []string
		for _, n := range s.Sources[1:] {
			labels := graph.Sources[n].Display
			names = append(names, labels[len(labels)-1])
		}
		stacks[strings.Join(names, ";")] += s.Value
	}
	return page, stacks
}

// twoThreads records two threads of one name. The first has one sample in a
// function at line n of app.js, and the second has n.
func twoThreads(t *testing.T, comm string, n int) string {
	t.Helper()
	dump := tempFile(t, "jit-10.dump", fixture.Dump(t, jitdump.Header{PID: 10},
		fixture.Lines(0x1000, "/"+comm+"/app.js", 0, 8), fixture.Load(4, 0x1000, 16, fmt.Sprintf("JS:*work /srv/app.js:%d:2", n))))
	second := fixture.Fork(4, 10, 10)
	second.TID = 11
	recs := []perfdata.Record{fixture.Exec(1, 10, comm), fixture.Mmap(2, 10, 0x1000, 0x1000, "//anon"), fixture.Marker(3, 10, dump), second}
	for i := range 1 + n {
		s := fixture.Sample(5, 10, 0x1004)
		s.TID += min(i, 1)
		recs = append(recs, s)
	}
	return tempFile(t, "perf.data", fixture.Recording(t, fixture.Info(true), recs...))
}

func TestWebThreadsAndBase(t *testing.T) {
	const comm = "a,b.(c)"
	recording := twoThreads(t, comm, 3)
	for _, test := range []struct {
		name string
		args []string
		pick string // from the menu
		want map[string]int
	}{
		{"by name", nil, "", map[string]int{comm + ";work": 4000}},
		{"picked", nil, comm + " 11 (75.0%)", map[string]int{comm + ";work": 3000}},
		{"each", []string{"--threads"}, "", map[string]int{comm + " 10;work": 1000, comm + " 11;work": 3000}},
		{"base", []string{"--base", twoThreads(t, "old", 5)}, "", map[string]int{"work": -2000}},
	} {
		t.Run(test.name, func(t *testing.T) {
			url := startWeb(t, append(test.args, recording)...) + "/flamegraph"
			page, got := flameStacks(t, url)
			if test.pick != "" {
				link := regexp.MustCompile(`<a href="([^"]*)">` + regexp.QuoteMeta(test.pick)).FindStringSubmatch(page)
				if link == nil {
					t.Fatalf("the menu lacks %q", test.pick)
				}
				_, got = flameStacks(t, url+html.UnescapeString(link[1]))
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if n := strings.Count(page, `"FullName":"JS:*work`); n != 1 {
				t.Errorf("the function has %d boxes, want 1 even if it has moved", n)
			}
		})
	}
}

func TestWebRefusesABaseOfAnotherEvent(t *testing.T) {
	info := fixture.Info(true)
	info.Events[0].Name, info.Events[0].Attr.Config = "page-faults", 2
	base := tempFile(t, "base.data", fixture.Recording(t, info, fixture.Sample(5, 10, 0x1004)))
	o := execute(t.Context(), nil, "web", "-o", "-", "--base", base, fixture.Program(t))
	if o.status != 1 || o.stdout != "" || !strings.Contains(o.stderr, "the base counts page-faults and the recording cpu-clock") {
		t.Errorf("got %+v", o)
	}
}

func TestWebTakesABaseOfTheSameEventByAnotherName(t *testing.T) {
	recording := func(event string, samples int) string {
		info := fixture.Info(true)
		info.Events[0].Name = event
		var recs []perfdata.Record
		for i := range samples {
			recs = append(recs, fixture.Sample(uint64(5+i), 10, 0x1004))
		}
		return tempFile(t, "perf.data", fixture.Recording(t, info, recs...))
	}
	_, got := flameStacks(t, startWeb(t, "--base", recording("cpu-clock:ppp", 1), recording("cpu-clock", 3))+"/flamegraph")
	if diff := cmp.Diff(map[string]int{"[unknown]": 2000}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
