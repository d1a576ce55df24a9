package debuginfod

import (
	"bufio"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/perfsym/perfsym/buildid"
)

const (
	defaultTimeout = 90 * time.Second
	timeoutBytes   = 100 << 10
	reportEvery    = 200 * time.Millisecond
)

// A download gets one file into the cache.
type download struct {
	*Client
	cache   cache
	key     fileKey
	request buildid.Request
}

// An attempt is one request to one server.
type attempt struct {
	server string
	try    int    // from 0
	url    string // fit to print

	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	resp     *http.Response

	err       error
	transient bool // another try may succeed
	down      bool // the server stalled or did not answer
}

// run returns nil once the file is in the cache, and errNotFound if all servers
// lack it. Each round asks all that are left and reads from the first to say yes.
// If that one fails, those that were interrupted get another round.
func (d *download) run(ctx context.Context) error {
	var round []*attempt
	var failures []error
	for _, server := range d.URLs {
		round = append(round, &attempt{server: server})
	}
	for len(round) > 0 && ctx.Err() == nil {
		winner := d.race(ctx, round)
		if winner != nil {
			winner.err = d.receive(winner)
			winner.end()
			if winner.err == nil {
				return nil
			}
		}
		var next []*attempt
		for _, a := range round {
			switch {
			case ctx.Err() != nil || errors.Is(a.err, errNotFound):
			case errors.Is(a.err, errLost):
				next = append(next, &attempt{server: a.server, try: a.try})
			case a.transient && a.try < d.Retries:
				next = append(next, &attempt{server: a.server, try: a.try + 1})
			default:
				if a.down {
					d.markDown(a.server)
				}
				// Not %w: a local failure must not pass for a miss.
				failures = append(failures, errors.New(a.url+": "+a.err.Error()))
			}
		}
		round = next
	}
	return cmp.Or(context.Cause(ctx), errors.Join(failures...), errNotFound)
}

var errLost = errors.New("another server answered first")

// race sends the requests and returns the first that is granted, if any. All the
// others have ended, with an error, when it returns.
func (d *download) race(ctx context.Context, round []*attempt) (winner *attempt) {
	answers := make(chan *attempt)
	for _, a := range round {
		a.ctx, a.cancel = context.WithCancelCause(ctx)
		a.watchdog = time.AfterFunc(d.timeout(), func() { a.cancel(errStalled) })
		go func() {
			a.err = d.ask(a)
			answers <- a
		}()
	}
	for range round {
		a := <-answers
		if a.err == nil && winner == nil {
			winner = a
			for _, other := range round {
				if other != a {
					other.cancel(errLost)
				}
			}
			continue
		}
		a.err = cmp.Or(a.err, errLost)
		a.end()
	}
	return winner
}

func (a *attempt) end() {
	a.watchdog.Stop()
	if a.resp != nil {
		a.resp.Body.Close()
	}
	a.cancel(nil)
}

func (d *download) timeout() time.Duration {
	if d.Timeout < 0 {
		return math.MaxInt64
	}
	return cmp.Or(d.Timeout, defaultTimeout)
}

var errStalled = errors.New("server stalled")

// broken explains err, which came from the connection of a.
func (d *download) broken(a *attempt, err error) error {
	switch cause := context.Cause(a.ctx); {
	case errors.Is(cause, errLost):
		return errLost
	case errors.Is(cause, errStalled):
		a.down = true
		return fmt.Errorf("%w: less than 100 KiB in %v", errStalled, d.timeout())
	}
	a.transient, a.down = true, a.resp == nil
	if ue, ok := errors.AsType[*url.Error](err); ok {
		return ue.Err // the caller names the URL
	}
	return err
}

// ask sends the request of a and reads the answer's header.
func (d *download) ask(a *attempt) error {
	prefix := strings.TrimSuffix(strings.TrimRight(a.server, "/"), "/buildid")
	if !strings.Contains(prefix, "://") {
		prefix = "http://" + prefix
	}
	req, err := http.NewRequestWithContext(a.ctx, http.MethodGet, prefix+"/buildid/"+d.key.id.String()+"/"+d.key.kind, nil)
	if err != nil {
		a.url = prefix[strings.LastIndex(prefix, "@")+1:]
		return errors.New("not a valid URL")
	}
	a.url = req.URL.Redacted()
	if d.isDown(a.server) {
		return errors.New("not asked, since the server failed to answer a moment ago")
	}
	req.Header.Set("User-Agent", "perfsym")
	for key, values := range d.Header {
		req.Header[http.CanonicalHeaderKey(key)] = values
	}
	if d.MaxSize > 0 {
		req.Header.Set("X-Debuginfod-Maxsize", strconv.FormatInt(d.MaxSize, 10))
	}
	send := cmp.Or(d.HTTP, http.DefaultClient).Do
	if req.URL.Scheme == "file" {
		send = http.NewFileTransport(http.Dir("/")).RoundTrip
	}
	resp, err := send(req)
	if err != nil {
		return d.broken(a, err)
	}
	a.resp = resp
	switch code := resp.StatusCode; {
	case code == http.StatusOK:
		return nil
	case code == http.StatusNotFound:
		return errNotFound
	case code == http.StatusNotAcceptable && d.MaxSize > 0:
		return d.errTooLarge()
	default:
		a.transient = code >= 500
		return fmt.Errorf("status %d %s", code, http.StatusText(code))
	}
}

func (d *download) errTooLarge() error {
	return fmt.Errorf("file is larger than the limit of %d bytes", d.MaxSize)
}

// receive reads the body of a's answer into the cache.
func (d *download) receive(a *attempt) error {
	p := Progress{Request: d.request, URL: a.url, TotalBytes: max(a.resp.ContentLength, 0)}
	if n, err := strconv.ParseInt(a.resp.Header.Get("X-Debuginfod-Size"), 10, 64); err == nil && n > 0 {
		p.TotalBytes = n // also right if the body is compressed
	}
	if d.MaxSize > 0 && p.TotalBytes > d.MaxSize {
		return d.errTooLarge()
	}
	d.report(p)
	err := d.cache.store(d.key, func(f *os.File) error {
		if err := d.copy(f, a, &p); err != nil {
			return err
		}
		return verify(f, d.key.id)
	})
	p.Done = true
	d.report(p)
	return err
}

func (d *download) copy(w io.Writer, a *attempt, p *Progress) error {
	body := bufio.NewReader(a.resp.Body)
	if magic, err := body.Peek(len(elf.ELFMAG)); err != nil && err != io.EOF {
		return d.broken(a, err)
	} else if string(magic) != elf.ELFMAG {
		return errors.New("not an ELF file")
	}
	buf := make([]byte, 64<<10)
	fed, reported := int64(0), time.Now()
	for {
		n, err := body.Read(buf)
		p.Bytes += int64(n)
		if d.MaxSize > 0 && p.Bytes > d.MaxSize {
			return d.errTooLarge()
		}
		if p.TotalBytes > 0 && (p.Bytes > p.TotalBytes || err == io.EOF && p.Bytes < p.TotalBytes) {
			return fmt.Errorf("server announced %d bytes and sent %d", p.TotalBytes, p.Bytes)
		}
		if _, err := w.Write(buf[:n]); err != nil {
			return err
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return d.broken(a, err)
		}
		if p.Bytes-fed >= timeoutBytes {
			fed = p.Bytes
			a.watchdog.Reset(d.timeout())
		}
		if time.Since(reported) >= reportEvery {
			reported = time.Now()
			d.report(*p)
		}
	}
}
