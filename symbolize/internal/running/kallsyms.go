package running

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/symbolize/internal/kallsyms"
)

// KallsymsPath is where the kernel lists its symbols.
const KallsymsPath = "/proc/kallsyms"

// KallsymsLife is how long that list is taken to hold. Modules and BPF programs
// come and go.
const KallsymsLife = 5 * time.Second

// Kallsyms holds the running kernel's symbols for many users, because the kernel
// takes longer to print them than we do to parse them. It is safe for many
// goroutines, and its zero value is ready for use.
type Kallsyms struct {
	mu      sync.Mutex
	latest  *reading
	readers sync.WaitGroup
}

// A reading is the list as of one time. Its fields are set when done is closed.
type reading struct {
	done  chan struct{}
	table *kallsyms.Table
	err   error
	ended time.Time
}

func (r *reading) stale() bool {
	select {
	case <-r.done:
		return time.Since(r.ended) > KallsymsLife
	default:
		return false
	}
}

// Prefetch starts to read the symbols on another core, unless they are at hand.
func (k *Kallsyms) Prefetch() { k.current() }

func (k *Kallsyms) current() *reading {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.latest == nil || k.latest.stale() {
		r := &reading{done: make(chan struct{})}
		k.latest = r
		k.readers.Go(func() {
			defer close(r.done)
			r.table, r.err = readKallsyms()
			r.ended = time.Now()
		})
	}
	return k.latest
}

// Table returns the symbols.
func (k *Kallsyms) Table(ctx context.Context) (*kallsyms.Table, error) {
	r := k.current()
	select {
	case <-r.done:
		return r.table, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Wait returns when no reading is under way.
func (k *Kallsyms) Wait() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.readers.Wait()
}

// readKallsyms parses the symbols on one core while the kernel prints them on
// another. Most recordings start in the kernel, so their first sample waits for this.
func readKallsyms() (*kallsyms.Table, error) {
	f, err := rootfs.Open(rootfs.Host, KallsymsPath)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r, w := io.Pipe()
	var printing sync.WaitGroup
	defer printing.Wait()
	defer r.Close()
	const chunk = 256 << 10
	printing.Go(func() {
		buffered := bufio.NewWriterSize(w, chunk)
		_, err := io.Copy(buffered, struct{ io.Reader }{f}) // its WriteTo would bypass the buffer
		w.CloseWithError(cmp.Or(err, buffered.Flush()))
	})
	return kallsyms.Parse(bufio.NewReaderSize(r, chunk)) // takes each chunk at once
}
