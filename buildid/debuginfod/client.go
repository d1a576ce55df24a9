// Package debuginfod fetches executables and debug files by build ID from
// debuginfod servers. It follows the protocol and the environment variables of
// elfutils, and shares its cache with gdb and other users of elfutils.
//
// Whatever comes from a server or from the cache must be a whole ELF file with
// the ID that was asked for. That catches mistakes, not forgery: a server can put
// any ID on any file, and IMA signatures are not checked.
//
// # Limits
//
// As in elfutils, the size and the duration of a download have no limit unless
// [Client.MaxSize] and [Client.MaxTime] set one. A server that stalls or cannot
// be reached is left alone for five minutes, so that it delays a run once and not
// for each file. Source files and single sections are not fetched. Unused files
// are removed from the cache only on Linux.
package debuginfod

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/idpad"
	"github.com/perfsym/perfsym/internal/nilarg"
)

// A Client is a [buildid.Finder] that asks debuginfod servers. It is safe for
// many goroutines. Do not change or copy it after its first use.
type Client struct {
	URLs     []string     // the servers, which are asked at once; with none, only the cache is used
	CacheDir string       // if empty, the user's debuginfod_client directory
	HTTP     *http.Client // if nil, http.DefaultClient
	Header   http.Header  // added to each request

	// Timeout is how long a server may take for each 100 KiB, the first
	// included. Zero means 90 seconds, and a negative value no limit.
	Timeout time.Duration

	MaxTime time.Duration // for one Find; zero means no limit
	MaxSize int64         // of one file, in bytes; zero means no limit
	Retries int           // further tries of a server after a 5xx status or a broken connection

	// Progress, if not nil, is called when a download starts, a few times a
	// second while it runs, and when it ends. Calls come one at a time.
	Progress func(Progress)

	cleanOnce  sync.Once
	progressMu sync.Mutex

	mu     sync.Mutex
	busy   map[fileKey]chan struct{} // closed when the Find of that file ends
	resume map[string]time.Time      // when a server that was down may be asked again
}

// Progress is the state of a download.
type Progress struct {
	Request    buildid.Request
	URL        string // without any password
	Bytes      int64
	TotalBytes int64 // zero if the server does not say
	Done       bool  // the last call for this download, whether or not it succeeded
}

// A fileKey names a file as the protocol and the cache do.
type fileKey struct {
	id   buildid.ID
	kind string
}

var kinds = map[buildid.Kind]string{
	buildid.Executable: "executable",
	buildid.VDSO:       "executable",
	buildid.Debug:      "debuginfo",
}

// Find implements [buildid.Finder]; the file is an [*os.File] in the cache. An ID
// that perf has padded with zeros is asked for at its true length.
//
// The error matches [fs.ErrNotExist] if every server says that it lacks the file.
// The cache remembers that answer, by default for ten minutes. Any other error
// names each server and what went wrong with it.
func (c *Client) Find(ctx context.Context, q buildid.Request) (fs.File, error) {
	if err := nilarg.Check("debuginfod.Client.Find", ctx); err != nil {
		return nil, err
	}
	f, err := c.find(ctx, q)
	if err != nil {
		return nil, fmt.Errorf("debuginfod: build ID %v: %w", q.ID, err)
	}
	return f, nil
}

func (c *Client) find(ctx context.Context, q buildid.Request) (*os.File, error) {
	kind := kinds[q.Kind]
	if kind == "" || q.ID == "" || len(q.ID) > maxID {
		return nil, fs.ErrNotExist
	}
	if c.MaxTime > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.MaxTime,
			fmt.Errorf("no file within the limit of %v: %w", c.MaxTime, context.DeadlineExceeded))
		defer cancel()
	}
	release, err := c.acquire(ctx, fileKey{q.ID, kind})
	if err != nil {
		return nil, err
	}
	defer release()
	dir, err := findCache(c.CacheDir)
	if err != nil {
		return nil, err
	}

	var wanted []fileKey
	for _, id := range idpad.Candidates(q.ID) {
		key := fileKey{id, kind}
		if f := dir.open(key); f != nil {
			return f, nil
		}
		if len(c.URLs) > 0 && !dir.missedLately(key) {
			wanted = append(wanted, key)
		}
	}
	err = fs.ErrNotExist
	for _, key := range wanted {
		c.cleanOnce.Do(dir.clean)
		d := download{Client: c, cache: dir, key: key, request: q}
		switch failure := d.run(ctx); {
		case failure == nil:
			return os.Open(dir.path(key))
		case errors.Is(failure, errNotFound):
			dir.noteMiss(key)
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, fs.ErrNotExist):
			err = failure
		}
	}
	return nil, err
}

// maxID is the longest ID that elfutils accepts.
const maxID = 64

var errNotFound = errors.New("not found")

// acquire waits until no other goroutine is after the same file, so that it is
// fetched once.
func (c *Client) acquire(ctx context.Context, key fileKey) (release func(), err error) {
	for ctx.Err() == nil {
		c.mu.Lock()
		done, busy := c.busy[key]
		if !busy {
			if c.busy == nil {
				c.busy = make(map[fileKey]chan struct{})
			}
			done = make(chan struct{})
			c.busy[key] = done
			c.mu.Unlock()
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.busy, key)
				close(done)
			}, nil
		}
		c.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

const downTime = 5 * time.Minute

func (c *Client) markDown(server string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.resume == nil {
		c.resume = make(map[string]time.Time)
	}
	c.resume[server] = time.Now().Add(downTime)
}

func (c *Client) isDown(server string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Before(c.resume[server])
}

func (c *Client) report(p Progress) {
	if c.Progress != nil {
		c.progressMu.Lock()
		defer c.progressMu.Unlock()
		c.Progress(p)
	}
}
