package otlp_test

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/perfsym/perfsym/internal/fixture/otlptest"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize/otlp"
)

// collectorConfig has a collector log what it gets, and pass it on.
const collectorConfig = `
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
exporters:
  debug: {use_internal_logger: false}
  otlp_http: {endpoint: %q, sending_queue: {enabled: false}}
service:
  pipelines:
    profiles: {receivers: [otlp], exporters: [debug, otlp_http]}
`

// startCollector builds the collector in testdata and starts it on loopback. It
// returns its URL, and a function that stops it and returns its log.
func startCollector(t *testing.T, next string) (url string, stop func() []byte) {
	const source = "testdata/collector"
	goTool, dir := testenv.Tool(t, "go"), t.TempDir()
	t.Setenv("GOPROXY", "off")
	t.Setenv("CGO_ENABLED", "0")
	list := exec.Command(goTool, "list", "-deps")
	list.Dir = source
	if list.Run() != nil {
		testenv.Missing(t, "the collector's modules are not at hand; run go mod download in %s", source)
	}
	program, config := filepath.Join(dir, "collector.exe"), filepath.Join(dir, "config.yaml")
	testenv.Run(t, source, goTool, "build", "-trimpath", "-ldflags=-s -w", "-o", program)

	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	if err := os.WriteFile(config, fmt.Appendf(nil, collectorConfig, free.Addr(), next), 0o666); err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	cmd := exec.Command(program, "--config=file:"+config, "--feature-gates=service.profilesSupport")
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() []byte {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return log.Bytes()
	}
	t.Cleanup(func() { stop() })
	return "http://" + free.Addr().String(), stop
}

// The collector takes indexes that are out of range, so the receiver behind it
// checks them, in what the collector has decoded and encoded again.
func TestCollectorGetsEverySample(t *testing.T) {
	behind := otlptest.NewReceiver(t, nil)
	url, stop := startCollector(t, behind.URL)

	// The client's own retries wait for the collector to listen.
	const n = 40_000
	c := newClient(t, url, nil)
	err := c.Send(t.Context(), distinct(n, 60), &otlp.Options{Service: "shop"})
	for w, windowErr := range recording(t, 100e9).Windows(time.Second) {
		if windowErr != nil {
			t.Fatal(windowErr)
		}
		if err == nil {
			err = c.Enqueue(w, nil)
		}
	}
	if err == nil {
		err = c.Close(t.Context())
	}
	log := stop()
	if err != nil {
		t.Fatalf("%v\n%s", err, log)
	}

	var logged int
	for _, m := range regexp.MustCompile(`"sample records": (\d+)`).FindAllSubmatch(log, -1) {
		count, _ := strconv.Atoi(string(m[1]))
		logged += count
	}
	_, profiles := behind.Taken()
	if total := otlptest.Total(profiles); logged != n+2 || total != n+2 {
		t.Fatalf("the collector logged %d samples and passed on %d, want %d\n%s", logged, total, n+2, log)
	}
	var next int
	for _, p := range profiles {
		if next == n {
			break // the rest are the windows
		}
		for _, s := range p.Samples {
			want := fmt.Sprintf("f%060d :0 %#x /bin/app process.executable.build_id.gnu=abcd profile.frame.type=native", next, 0x1000+next)
			if next++; s.Stack[0] != want {
				t.Fatalf("got %s\nwant %s", s.Stack[0], want)
			}
		}
	}
}
