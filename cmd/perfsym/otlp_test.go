package main

import (
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/otlptest"
	"github.com/perfsym/perfsym/perfdata"
)

func TestOTLPFileEndsWhenTheRecordingWasWritten(t *testing.T) {
	in := tempFile(t, "perf.data", nil)
	f, err := os.Create(in)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	info := fixture.Info(false)
	info.FirstSample, info.LastSample = 5e9, 7e9
	w, err := perfdata.NewWriter(f, info, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{
		w.Write(fixture.Sample(5e9, 10, 0x10)), w.Write(fixture.Sample(7e9, 10, 0x10)), w.Close(), os.Chtimes(in, time.Time{}, time.Unix(1000, 0)),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	profiles, err := otlptest.Decode([]byte(succeed(t, "otlp", in, "--service", "shop").stdout))
	if err != nil || len(profiles) != 1 || otlptest.Total(profiles) != 2 || profiles[0].Start != 998e9 ||
		!strings.HasPrefix(profiles[0].Attributes, "service.name=shop ") {
		t.Errorf("error %v, profiles %+v", err, profiles)
	}
}

func TestOTLPSendsFilteredWindows(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20YQ==, tenant=1")
	rec := otlptest.NewReceiver(t, nil)
	o := succeed(t, "otlp", fixture.Program(t), "--endpoint", rec.URL, "--every", "2s", "--comm", "cc", "--header", "Tenant: 2")
	requests, profiles := rec.Taken()
	var counts []int64
	for i := range profiles {
		counts = append(counts, otlptest.Total(profiles[i:i+1]))
	}
	// The first record is just after 0 s, and cc has samples at 1 s, 2 s and 3 s.
	if !slices.Equal(counts, []int64{2, 1, 0}) || profiles[1].Start != profiles[0].Start+2e9 || !strings.Contains(o.stderr, "sent 3 samples") {
		t.Errorf("profiles %+v\n%s", profiles, o.stderr)
	}
	if h := requests[0].Header; h.Get("Authorization") != "Basic YQ==" || h.Get("Tenant") != "2" {
		t.Errorf("headers %v", h)
	}
}

func TestOTLPReadsAPipeWhileTheReceiverStalls(t *testing.T) {
	read := make(chan struct{})
	rec := otlptest.NewReceiver(t, func(try int, w http.ResponseWriter, _ *http.Request) bool {
		<-read
		if try == 0 {
			w.WriteHeader(http.StatusBadRequest)
		}
		return try > 0
	})
	var recs []perfdata.Record
	for i := range uint64(50_000) { // far more than any buffer holds
		recs = append(recs, fixture.Sample(1e9+i*uint64(time.Hour/10_000), 10, 0x10), new(perfdata.FinishedRound))
	}
	data := fixture.Recording(t, fixture.Info(false), recs...)
	in, out := io.Pipe()
	go func() {
		_, err := out.Write(data)
		out.CloseWithError(err)
		close(read)
	}()
	// A pipe's windows also end by the clock, which these are too long for.
	o := execute(t.Context(), in, "otlp", "-", "--endpoint", rec.URL, "--every", "1h", "--timeout", "1h")
	if _, profiles := rec.Taken(); o.status != 1 || otlptest.Total(profiles) != 40_000 || !strings.Contains(o.stderr, "10000 of 50000 samples were dropped") {
		t.Errorf("status %d, %d samples came\n%s", o.status, otlptest.Total(profiles), o.stderr)
	}
}

func TestOTLPUsage(t *testing.T) {
	rec := otlptest.NewReceiver(t, nil)
	for _, args := range [][]string{
		{"--every", "1s"}, {"--endpoint", ""}, {"--endpoint", rec.URL, "-o", "x"}, {"--endpoint", rec.URL, "--every", "0s"},
		{"--endpoint", rec.URL, "--header", "secret"}, {"--endpoint", rec.URL, "--header", "a b=secret"},
	} {
		if o := execute(t.Context(), nil, append([]string{"otlp", fixture.Program(t)}, args...)...); o.status != 2 || strings.Contains(o.stderr, "secret") {
			t.Errorf("%q: status %d\n%s", args, o.status, o.stderr)
		}
	}
}
