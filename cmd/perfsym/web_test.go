package main

import (
	"bufio"
	"context"
	"io"
	"math"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
)

// startWeb serves a recording until the test ends, and returns the address.
func startWeb(t *testing.T, recording string) string {
	t.Helper()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir()) // for pprof's settings
	ctx, cancel := context.WithCancel(t.Context())
	r, w := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer w.Close()
		status <- run(ctx, []string{"web", "-q", recording}, nil, io.Discard, w)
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

func TestWebDrawsAFlameGraph(t *testing.T) {
	chromium := testenv.Tool(t, "chromium", "chromium-browser", "google-chrome")
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), "--window-size=1000,600",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root with it
	}
	page := testenv.Run(t, ".", chromium, append(args, "--dump-dom", startWeb(t, fixture.Program(t)))...)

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
