package otlp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/proto"

	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/symbolize"
)

// requestLimits keep a request within the strictest defaults of the receivers,
// which are Pyroscope's: bursts of 2 MB, and 16,000 samples in a profile.
var requestLimits = limits{bytes: 1_800_000, samples: 16_000}

// ClientOptions configure a [Client]. Nil and zero mean the defaults.
type ClientOptions struct {
	_ [0]func()

	// Header is added to each request, as for a token or a tenant.
	Header http.Header
	// Transport makes the requests. Nil means [http.DefaultTransport].
	Transport http.RoundTripper
	// Timeout is how long one request is tried before it is dropped. The default
	// is a minute. A single try may take a third of it.
	Timeout time.Duration
	// QueueBytes bounds the compressed requests that wait after
	// [Client.Enqueue]. The default is 32 MiB.
	QueueBytes int
}

// A Client sends profiles to one receiver, by OTLP over HTTP. It splits them
// into requests of under 2 MB, and repeats a request where the protocol allows.
// It is safe for many goroutines, and must be closed.
type Client struct {
	receiver receiver
	room     int

	abort   context.CancelCauseFunc // ends the sender's work at once
	stopped chan struct{}           // closed when the sender has ended

	mu      sync.Mutex
	changed sync.Cond // the queue has grown, or closed is set
	queue   []request
	queued  int // bytes
	closed  bool
	stats   Stats
}

// A request is an encoded and compressed message.
type request struct {
	body    []byte
	samples int64
}

// Stats say what has become of the samples that a [Client] was given.
type Stats struct {
	_ [0]func()

	Sent    int64 // samples in requests that the receiver took
	Dropped int64 // samples in requests that were given up, or found no room
	// Rejected counts the profiles that the receiver refused in requests that it
	// took. It does not say which, so their samples count as sent.
	Rejected int64
	// Err is the latest trouble, even if a later try succeeded; or nil.
	Err error
}

// headerKey matches a token of RFC 9110.
var headerKey = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// NewClient returns a Client for the receiver at an http or https URL. A URL
// with no path gets the protocol's, /v1development/profiles. There is no default.
func NewClient(endpoint string, o *ClientOptions) (*Client, error) {
	o = cmp.Or(o, new(ClientOptions))
	u, err := url.Parse(endpoint)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		// The endpoint may hold a password, so the error does not quote it.
		return nil, errors.New("otlp: the endpoint must be a URL that starts with http:// or https:// and a host")
	case o.Timeout < 0 || o.QueueBytes < 0:
		return nil, errors.New("otlp: neither Timeout nor QueueBytes may be negative")
	case u.Path == "" || u.Path == "/":
		u.Path = "/v1development/profiles"
	}
	for key, values := range o.Header {
		if !headerKey.MatchString(key) || strings.ContainsFunc(strings.Join(values, ""), unicode.IsControl) {
			return nil, fmt.Errorf("otlp: the header %.40q has a character that HTTP does not allow", key)
		}
	}
	c := &Client{room: cmp.Or(o.QueueBytes, 32<<20), stopped: make(chan struct{})}
	c.receiver = newReceiver(u, o, c.note)
	c.changed.L = &c.mu
	ctx, abort := context.WithCancelCause(context.Background())
	c.abort = abort
	go c.drain(ctx)
	return c, nil
}

// Send reads src to its end, and waits for the receiver to take each request.
// It stops at the first one that it has to drop. It is for a recording that can
// wait, such as a file.
func (c *Client) Send(ctx context.Context, src symbolize.Source, o *Options) error {
	if err := nilarg.Check("otlp.Client.Send", ctx, src); err != nil {
		return err
	}
	return c.export(src, o, func(r request) error { return c.deliver(ctx, r) })
}

// Enqueue reads src to its end, and leaves its requests to be sent in the
// background. It never waits for the receiver, so it suits a live stream. When
// the queue is full, the oldest requests are dropped. That is no error; see
// [Client.Stats].
func (c *Client) Enqueue(src symbolize.Source, o *Options) error {
	if err := nilarg.Check("otlp.Client.Enqueue", src); err != nil {
		return err
	}
	return c.export(src, o, c.push)
}

var errClosed = fmt.Errorf("otlp: %w", fs.ErrClosed)

// export makes requests of the samples of src, and gives each to use.
func (c *Client) export(src symbolize.Source, o *Options, use func(request) error) error {
	c.mu.Lock()
	usable := c.stopped != nil && !c.closed
	c.mu.Unlock()
	if !usable {
		return errClosed
	}
	return gather(src, o, requestLimits, func(m *message) error {
		// By its ID a receiver can tell a profile that a second try brings again.
		for _, p := range m.data.ResourceProfiles[0].ScopeProfiles[0].Profiles {
			p.ProfileId = make([]byte, 16)
			rand.Read(p.ProfileId)
		}
		// A request has the same bytes as a ProfilesData.
		encoded, err := proto.Marshal(m.data)
		if err != nil {
			return fmt.Errorf("otlp: %w", err)
		}
		var body bytes.Buffer
		z := gzip.NewWriter(&body)
		_, err = z.Write(encoded)
		if err := cmp.Or(err, z.Close()); err != nil {
			return fmt.Errorf("otlp: %w", err)
		}
		return use(request{bytes.Clone(body.Bytes()), m.samples})
	})
}

// deliver sends r, and counts the outcome.
func (c *Client) deliver(ctx context.Context, r request) error {
	rejected, err := c.receiver.post(ctx, r.body)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.stats.Dropped, c.stats.Err = c.stats.Dropped+r.samples, err
		return err
	}
	c.stats.Sent += r.samples
	c.stats.Rejected += rejected
	return nil
}

func (c *Client) note(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.Err = err
}

// Stats returns the counts so far. It may be called after Close.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats
}

// Close sends what is queued until ctx ends, and drops the rest. It returns an
// error if c has ever dropped a sample, or the receiver has refused a profile.
func (c *Client) Close(ctx context.Context) error {
	if c.stopped == nil {
		return nil
	}
	if err := nilarg.Check("otlp.Client.Close", ctx); err != nil {
		return err
	}
	c.mu.Lock()
	c.closed = true
	c.changed.Signal()
	c.mu.Unlock()
	defer c.abort(nil)
	defer context.AfterFunc(ctx, func() { c.abort(context.Cause(ctx)) })()
	<-c.stopped

	switch s := c.Stats(); {
	case s.Dropped > 0:
		return fmt.Errorf("%d of %d samples were dropped: %w", s.Dropped, s.Dropped+s.Sent, s.Err)
	case s.Rejected > 0:
		return fmt.Errorf("%d profiles were refused: %w", s.Rejected, s.Err)
	}
	return nil
}
