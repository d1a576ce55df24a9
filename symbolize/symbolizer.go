package symbolize

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/internal/nilarg"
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

	paths    locate.Paths
	store    *store.Store
	borrowed bool // the store is another Symbolizer's
	kernel   kernel.Config
	running  running.Kallsyms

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
	o = &s.opts
	s.paths = locate.Paths{Root: o.Root, Finder: finderOf(o), DebugDirs: o.DebugDirs}
	_, isCache := o.Finder.(*buildid.Cache)
	s.paths.OwnFinder = o.Finder != nil && !isCache
	s.invalid, s.warn = o.checkNamed(), warnOnce(o.Warn)
	s.life, s.end = context.WithCancel(context.Background())
	s.store = store.New(store.Config{NoLines: o.NoLines, NoDemangle: o.NoDemangle, MemoryLimit: o.MemoryLimit})
	s.kernel = kernel.Config{VmlinuxFile: o.Vmlinux, Kallsyms: kernel.NamedKallsyms(s.life, o.Kallsyms), Running: &s.running}
	s.processes = live.NewProcesses(jit.Config{Dirs: o.JITDirs, NoLines: o.NoLines, MergeTiers: o.MergeTiers, Warn: s.warn}, o.TrustFiles)
	s.liveKernel = make(chan *live.Kernel, 1)
	s.liveKernel <- nil
	return s
}

// Close releases the files that s opened. Frames stay valid, and later calls
// of its methods fail.
func (s *Symbolizer) Close() error {
	if s.life == nil {
		return nil
	}
	s.end()
	s.running.Wait()
	if !s.borrowed {
		s.store.Close()
	}
	return nil
}

// finderOf returns the Finder of o, behind the cache that its Root may hold.
func finderOf(o *Options) buildid.Finder {
	finder := o.Finder
	if finder == nil {
		finder = buildid.NewCache("")
	}
	if dir, ok := o.Root.(rootfs.Dir); ok && dir != rootfs.Host {
		// That is where perf looks with --symfs, and where the output of
		// "perf archive" is unpacked.
		return buildid.Chain(buildid.NewCache(filepath.Join(string(dir), ".debug")), finder)
	}
	return finder
}

// forArchive returns a Symbolizer for the recording in a. What the user names
// still counts there, but not what happens to be installed. It shares the loaded
// files of o.Symbolizer, so that many archives of one program load it once.
func forArchive(a *archive.Reader, o *Options) *Symbolizer {
	opts := o.unshared()
	opts.Root, opts.Finder = a.Root(), buildid.Chain()
	s := NewSymbolizer(&opts)
	s.paths.OwnFinder = false
	if owner := o.Symbolizer; owner != nil && owner.life != nil && owner.life.Err() == nil && a.Lend() {
		s.store.Close()
		s.store, s.borrowed = owner.store, true
	}
	return s
}

// usable returns the error, if any, that ends a call with the given context.
func (s *Symbolizer) usable(ctx context.Context) error {
	if err := nilarg.Check("symbolize.Symbolizer", ctx); err != nil {
		return err
	}
	if s.life == nil {
		return nilarg.Unmade("symbolize.Symbolizer")
	}
	if s.life.Err() != nil {
		return fmt.Errorf("symbolize: %w", fs.ErrClosed)
	}
	return cmp.Or(s.invalid, ctx.Err())
}

// newFiles returns a finder of one machine's files, which loads them into s.
func (s *Symbolizer) newFiles(origin locate.Origin, facts *locate.Facts, warn miss.Warn) *locate.Files {
	return locate.New(locate.Config{Store: s.store, Paths: s.paths, Origin: origin, Facts: facts, Warn: warn})
}
