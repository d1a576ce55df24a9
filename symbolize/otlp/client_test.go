package otlp_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/protobuf/proto"

	"github.com/perfsym/perfsym/internal/fixture/otlptest"
	"github.com/perfsym/perfsym/symbolize/otlp"
)

func newClient(t *testing.T, endpoint string, o *otlp.ClientOptions) *otlp.Client {
	t.Helper()
	c, err := otlp.NewClient(endpoint, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close(t.Context()) })
	return c
}

func TestRequestsAreSplit(t *testing.T) {
	for name, c := range map[string]struct{ samples, nameLen, requests int }{
		"small": {16_000, 1, 1}, "many samples": {16_001, 1, 2}, "long names": {4000, 1000, 3},
	} {
		rec := otlptest.NewReceiver(t, nil)
		client := newClient(t, rec.URL, &otlp.ClientOptions{Header: http.Header{"x-scope-orgid": {"7"}}})
		if err := client.Send(t.Context(), distinct(c.samples, c.nameLen), nil); err != nil {
			t.Fatal(err)
		}
		requests, profiles := rec.Taken()
		if total := otlptest.Total(profiles); len(requests) != c.requests || total != int64(c.samples) || client.Stats().Sent != total {
			t.Errorf("%s: %d samples came in %d requests; %+v", name, total, len(requests), client.Stats())
		}
		for _, r := range requests {
			if r.Size > 2e6 || r.Path != "/v1development/profiles" || r.Header.Get("X-Scope-OrgID") != "7" {
				t.Errorf("%s: %d bytes to %s with %v", name, r.Size, r.Path, r.Header)
			}
		}
	}
}

func TestWhichAnswersAreTriedAgain(t *testing.T) {
	const hangUp = 0
	for status, again := range map[int]bool{
		429: true, 502: true, 503: true, 504: true, hangUp: true, 302: false, 400: false, 401: false, 413: false, 500: false,
	} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			t.Parallel()
			rec := otlptest.NewReceiver(t, func(try int, w http.ResponseWriter, _ *http.Request) bool {
				switch {
				case try > 0:
					return true
				case status == hangUp:
					panic(http.ErrAbortHandler)
				}
				w.Header().Set("Location", "/elsewhere")
				w.Header().Set("Content-Type", "application/x-protobuf")
				w.WriteHeader(status)
				_, _ = io.WriteString(w, "\x08\x03\x12\x07because") // a google.rpc.Status
				return false
			})
			c := newClient(t, rec.URL, nil)
			err := c.Send(t.Context(), distinct(3, 1), nil)
			s := c.Stats()
			if again && (err != nil || rec.Tries() != 2 || s.Sent != 3 || s.Dropped != 0) ||
				!again && (err == nil || !strings.HasSuffix(err.Error(), `: "because"`) || rec.Tries() != 1 || s.Dropped != 3) {
				t.Errorf("%d tries, %+v, error %v", rec.Tries(), s, err)
			}
		})
	}
}

func TestPartialSuccessIsNotSentAgain(t *testing.T) {
	rec := otlptest.NewReceiver(t, func(_ int, w http.ResponseWriter, _ *http.Request) bool {
		reply, _ := proto.Marshal(&collectorpb.ExportProfilesServiceResponse{
			PartialSuccess: &collectorpb.ExportProfilesPartialSuccess{RejectedProfiles: 1, ErrorMessage: "too old"},
		})
		w.Header().Set("Content-Type", "application/x-protobuf")
		_, _ = w.Write(reply)
		return true
	})
	c := newClient(t, rec.URL, nil)
	if err := c.Send(t.Context(), distinct(3, 1), nil); err != nil {
		t.Fatal(err)
	}
	if err := c.Close(t.Context()); err == nil || !strings.Contains(err.Error(), "too old") || rec.Tries() != 1 || c.Stats().Rejected != 1 {
		t.Errorf("%d tries, %+v, error %v", rec.Tries(), c.Stats(), err)
	}
}

func TestStalledReceiverCostsTheOldestRequests(t *testing.T) {
	stalled, release := make(chan struct{}), make(chan struct{})
	rec := otlptest.NewReceiver(t, func(try int, _ http.ResponseWriter, _ *http.Request) bool {
		if try == 0 {
			close(stalled)
			<-release
		}
		return true
	})
	c := newClient(t, rec.URL, &otlp.ClientOptions{QueueBytes: 1, Timeout: time.Hour})
	for _, n := range []int{1, 2, 4, 8} {
		if err := c.Enqueue(distinct(n, 1), nil); err != nil {
			t.Error(err)
		}
		<-stalled
	}
	close(release)
	err := c.Close(t.Context())
	if _, profiles := rec.Taken(); otlptest.Total(profiles) != 1+8 || err == nil || !strings.HasPrefix(err.Error(), "6 of 15 samples were dropped") {
		t.Errorf("%d samples came; error %v", otlptest.Total(profiles), err)
	}
	if err := c.Enqueue(distinct(1, 1), nil); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestCloseGivesUpWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	rec := otlptest.NewReceiver(t, func(_ int, _ http.ResponseWriter, r *http.Request) bool {
		cancel()
		<-r.Context().Done()
		return false
	})
	c := newClient(t, rec.URL, &otlp.ClientOptions{Timeout: time.Hour})
	if err := errors.Join(c.Enqueue(distinct(1, 1), nil), c.Enqueue(distinct(2, 1), nil)); err != nil {
		t.Fatal(err)
	}
	if err := c.Close(ctx); !errors.Is(err, context.Canceled) || c.Stats().Dropped != 3 {
		t.Errorf("%+v, error %v", c.Stats(), err)
	}
}

// A transport answers without a network, so that synctest's clock can be used.
type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestPausesBetweenTries(t *testing.T) {
	busy := func(after func() string) transport {
		return func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {after()}}, Body: http.NoBody}, nil
		}
	}
	for name, c := range map[string]struct {
		answer      transport
		least, most int // tries in the minute
	}{
		"backoff":  {busy(func() string { return "" }), 9, 13},
		"seconds":  {busy(func() string { return "25" }), 3, 3},
		"date":     {busy(func() string { return time.Now().Add(25 * time.Second).UTC().Format(http.TimeFormat) }), 3, 3},
		"too long": {busy(func() string { return "3600" }), 1, 1},
		"stall": {func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}, 3, 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, tries := time.Now(), 0
			client := newClient(t, "http://user:secret@127.0.0.1", &otlp.ClientOptions{Transport: transport(func(r *http.Request) (*http.Response, error) {
				tries++
				return c.answer(r)
			})})
			err := client.Send(t.Context(), distinct(1, 1), nil)
			if err == nil || strings.Contains(err.Error(), "secret") || tries < c.least || tries > c.most || time.Since(start) > time.Minute {
				t.Errorf("%s: %d tries in %v; error %v", name, tries, time.Since(start), err)
			}
		})
	}
}

func TestThereIsNoDefaultEndpoint(t *testing.T) {
	for _, endpoint := range []string{"", "localhost:4318", "http://", "http://:4318", "grpc://host", "http://a b"} {
		if _, err := otlp.NewClient(endpoint, nil); err == nil {
			t.Errorf("%q is taken", endpoint)
		}
	}
}
