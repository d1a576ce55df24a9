package symbolize

import (
	"bufio"
	"cmp"
	"context"
	endian "encoding/binary"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/kallsyms"
)

const runningKallsyms = "/proc/kallsyms"

// runningID returns the build ID of the running kernel, if it shows one.
var runningID = sync.OnceValue(func() buildid.ID { return notesID("/sys/kernel/notes") })

// runningRelease returns what uname -r would; "" off Linux.
var runningRelease = sync.OnceValue(func() string {
	text, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	return strings.TrimSpace(string(text))
})

// runningModuleID returns the build ID of a module that is loaded now.
func runningModuleID(name string) buildid.ID {
	return notesID("/sys/module/" + name + "/notes/.note.gnu.build-id")
}

func notesID(name string) buildid.ID {
	notes, _ := os.ReadFile(name)
	return buildid.FromNotes(notes, endian.NativeEndian)
}

// ranThisKernel reports whether the recording is of the build that is running.
// Without build IDs the answer rests on names alone, so it is not enough to
// use the kernel's symbols; see ranThisBoot.
func (h *host) ranThisKernel() bool {
	if h.live || h.sym.archive != nil {
		return h.live
	}
	if id := h.kernelID(); id != "" && runningID() != "" {
		return id.Matches(runningID())
	}
	if release := h.info().Release; release != "" {
		return h.local() && release == runningRelease()
	}
	return h.local() && h.spansRunningKernel()
}

// spansRunningKernel reports whether the recorded kernel starts and ends, to the
// byte, where the running one does. Nothing else ties a recording to this
// machine once it has lost its header features, as when perf was killed.
func (h *host) spansRunningKernel() bool {
	k := &h.kernel
	if !k.compared && k.refAddr != 0 && h.sym.archive == nil {
		table, err := h.sym.runningList()
		k.compared, k.spansRunning = true, err == nil && k.startsAt(table) && k.endsAtSymbol(table, 0)
	}
	return k.spansRunning
}

// ranThisBoot reports whether the running kernel's list was accepted.
func (h *host) ranThisBoot() bool { return h.live || h.ranThisKernel() && h.list().running }

// runningKernel holds the running kernel's symbols, for all the users of a
// Symbolizer. The kernel takes longer to print them than we do to parse them.
type runningKernel struct {
	mu    sync.Mutex
	table *kallsyms.Table
	err   error
	read  time.Time
}

// listLife is how long the running kernel's symbols are taken to hold. Modules
// and BPF programs come and go.
const listLife = 5 * time.Second

func (s *Symbolizer) runningList() (*kallsyms.Table, error) {
	k := &s.running
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.read.IsZero() || time.Since(k.read) > listLife {
		k.table, k.err = readRunningList(s.life)
		k.read = time.Now()
	}
	return k.table, k.err
}

// readRunningList parses the running kernel's symbols on one core while the
// kernel prints them on another. Most recordings start in the kernel, so their
// first sample waits for this.
func readRunningList(ctx context.Context) (*kallsyms.Table, error) {
	f, err := rootfs.Open(rootfs.Host, runningKallsyms)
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
		_, err := io.Copy(buffered, contextReader{ctx, f})
		w.CloseWithError(cmp.Or(err, buffered.Flush()))
	})
	return kallsyms.Parse(bufio.NewReaderSize(r, chunk)) // takes each chunk at once
}

// prefetchList starts to read the running kernel's symbols, if the recording is
// likely to need them.
func (h *host) prefetchList() {
	s := h.sym
	inKernel := func(e *perfdata.Event) bool { return e.Attr.Flags&perfdata.AttrExcludeKernel == 0 }
	if h.prefetched || s.opts.Vmlinux != "" || s.opts.Kallsyms != "" || !slices.ContainsFunc(h.info().Events, inKernel) || !h.ranThisKernel() {
		return
	}
	h.prefetched = true
	s.work.Go(func() { _, _ = s.runningList() }) // the user of the list sees any error
}
