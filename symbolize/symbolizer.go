package symbolize

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/kernel"
	"github.com/perfsym/perfsym/symbolize/internal/live"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/running"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// A Symbolizer names addresses that come without a recording: those of a
// running process, of the running kernel, or of a file. It reads each file
// once, however many processes map it, and can do the same for many Readers;
// see [Options.Symbolizer].
//
// Its methods take frames whose Addr and Caller are set, and fill in the rest.
// A frame that cannot be named gets a Reason, which is not an error.
//
// A Symbolizer is safe for many goroutines.
type Symbolizer struct {
	opts       Options
	invalid    error // what is wrong with opts
	plainFiles bool  // all files come from this machine's own directories
	warn       miss.Warn
	life       context.Context // ends with Close
	end        context.CancelFunc

	store   *store.Store
	kernel  kernel.Config
	running running.Kallsyms

	processes  *live.Processes
	liveKernel chan *live.Kernel // holds the one that Kernel last used, or nil, while nobody uses it
}

// NewSymbolizer returns a Symbolizer that has loaded nothing yet. If the options
// name a file that cannot be opened, each of its methods fails.
func NewSymbolizer(o *Options) *Symbolizer {
	s := new(Symbolizer)
	if o != nil {
		s.opts = *o
	}
	if s.opts.Root == nil {
		s.opts.Root = rootfs.Host
	}
	_, isDir := s.opts.Root.(rootfs.Dir)
	s.plainFiles = isDir && s.opts.Finder == nil
	if s.opts.Finder == nil {
		s.opts.Finder = buildid.NewCache("")
	}
	o = &s.opts
	s.invalid, s.warn = o.checkNamed(), warnOnce(o.Warn)
	s.life, s.end = context.WithCancel(context.Background())
	s.store = store.New(store.Config{NoLines: o.NoLines, NoDemangle: o.NoDemangle, MemoryLimit: o.MemoryLimit})
	s.kernel = kernel.Config{VmlinuxFile: o.Vmlinux, Kallsyms: kernel.NamedKallsyms(s.life, o.Kallsyms), Running: &s.running}
	s.processes = live.NewProcesses(jit.Config{Dirs: o.JITDirs, NoLines: o.NoLines, MergeTiers: o.MergeTiers, Warn: s.warn})
	s.liveKernel = make(chan *live.Kernel, 1)
	s.liveKernel <- nil
	return s
}

// Close releases the files that s opened. Frames stay valid, and later calls
// of its methods fail.
func (s *Symbolizer) Close() error {
	s.end()
	s.running.Wait()
	s.store.Close()
	return nil
}

// usable returns the error, if any, that ends a call with the given context.
func (s *Symbolizer) usable(ctx context.Context) error {
	if s.life.Err() != nil {
		return fmt.Errorf("symbolize: %w", fs.ErrClosed)
	}
	return cmp.Or(s.invalid, ctx.Err())
}

// newFiles returns a finder of one machine's files, which loads them into s.
func (s *Symbolizer) newFiles(origin locate.Origin, facts *locate.Facts, warn miss.Warn) *locate.Files {
	paths := locate.Paths{Root: s.opts.Root, Finder: s.opts.Finder, DebugDirs: s.opts.DebugDirs}
	return locate.New(locate.Config{Store: s.store, Paths: paths, Origin: origin, Facts: facts, Warn: warn})
}
