package otlp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const (
	protobufType = "application/x-protobuf"
	maxReply     = 64 << 10 // bytes

	firstPause = 250 * time.Millisecond
	lastPause  = 15 * time.Second
)

// A receiver is the other end of OTLP over HTTP.
type receiver struct {
	url     *url.URL
	header  http.Header
	client  *http.Client
	timeout time.Duration
	note    func(error) // is told of trouble that does not fail a request
}

func newReceiver(u *url.URL, o *ClientOptions, note func(error)) receiver {
	header := http.Header{"User-Agent": {"perfsym"}}
	for key, values := range o.Header {
		header[http.CanonicalHeaderKey(key)] = slices.Clone(values)
	}
	header.Set("Content-Type", protobufType)
	header.Set("Content-Encoding", "gzip")
	// A redirect would take the headers elsewhere, and most kinds drop the body.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return receiver{u, header, &http.Client{Transport: o.Transport, CheckRedirect: stay}, cmp.Or(o.Timeout, time.Minute), note}
}

// An outcome is the result of one try.
type outcome struct {
	err      error
	again    bool          // the protocol allows another try
	after    time.Duration // which the receiver wants no sooner than this
	rejected int64         // profiles of a request that was taken
}

// post tries to deliver a request until that succeeds, may not be repeated or
// has taken too long. It returns how many profiles the receiver refused.
func (r *receiver) post(ctx context.Context, body []byte) (rejected int64, err error) {
	deadline := time.Now().Add(r.timeout)
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		o := r.try(ctx, body, min(r.timeout/3, time.Until(deadline)))
		if o.err == nil {
			return o.rejected, nil
		}
		err = r.blame(o.err)
		// The jitter keeps a fleet from coming back all at once.
		wait := max(o.after, pause/2+rand.N(pause/2))
		if !o.again || wait >= time.Until(deadline) {
			return 0, err
		}
		r.note(err)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return 0, fmt.Errorf("%w; no more tries: %w", err, ctx.Err())
		}
	}
}

func (r *receiver) blame(err error) error { return fmt.Errorf("otlp: %s: %w", r.url.Redacted(), err) }

func (r *receiver) try(ctx context.Context, body []byte, limit time.Duration) outcome {
	bounded, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %v", limit.Round(time.Millisecond)))
	defer cancel()
	req, err := http.NewRequestWithContext(bounded, http.MethodPost, r.url.String(), bytes.NewReader(body))
	if err != nil {
		return outcome{err: err}
	}
	req.Header = r.header.Clone()
	resp, err := r.client.Do(req)
	if err != nil {
		return outcome{err: cmp.Or(ctx.Err(), errors.Unwrap(err), err), again: ctx.Err() == nil}
	}
	defer resp.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(resp.Body, maxReply)) // the status is what counts
	isProtobuf := strings.HasPrefix(resp.Header.Get("Content-Type"), protobufType)

	if resp.StatusCode/100 == 2 {
		var taken collectorpb.ExportProfilesServiceResponse
		if !isProtobuf || proto.Unmarshal(reply, &taken) != nil {
			return outcome{}
		}
		partial := taken.GetPartialSuccess()
		if partial.GetRejectedProfiles() > 0 || partial.GetErrorMessage() != "" {
			r.note(r.blame(fmt.Errorf("the receiver says %.200q", partial.GetErrorMessage())))
		}
		return outcome{rejected: max(partial.GetRejectedProfiles(), 0)}
	}

	if isProtobuf {
		reply = statusMessage(reply)
	}
	o := outcome{err: fmt.Errorf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode))}
	reply = bytes.TrimSpace(reply)
	if len(reply) > 0 {
		o.err = fmt.Errorf("%w: %.200q", o.err, reply)
	}
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		o.again, o.after = true, retryAfter(resp.Header.Get("Retry-After"))
	}
	return o
}

// retryAfter reads the header of that name, which has seconds or a date.
func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	return 0
}

// statusMessage returns the text in a google.rpc.Status, whose generated type
// would bring a module of its own.
func statusMessage(status []byte) []byte {
	const messageField = 2
	for {
		number, typ, size := protowire.ConsumeField(status)
		if size < 0 {
			return nil
		}
		if number == messageField && typ == protowire.BytesType {
			text, _ := protowire.ConsumeBytes(status[protowire.SizeTag(number):])
			return text
		}
		status = status[size:]
	}
}
