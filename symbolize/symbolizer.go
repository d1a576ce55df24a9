package symbolize

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/symbolize/internal/filepool"
	"github.com/perfsym/perfsym/symbolize/internal/kallsyms"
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
	opts      Options
	invalid   error // what is wrong with opts
	pool      filepool.Pool
	loaded    binaryCache
	running   runningKernel
	kernel    liveKernel
	processes liveProcesses
	archive   *bundle // if it serves the Reader of an archive

	pipedList func() (*kallsyms.Table, error) // nil unless Options.Kallsyms is a pipe

	plainFiles bool // all files come from this machine's own directories

	life context.Context // ends with Close
	end  context.CancelFunc
	work sync.WaitGroup

	warnMu sync.Mutex
	warner warner
}

// maxOpenFiles bounds a Symbolizer's descriptors.
const maxOpenFiles = 128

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
	s.pool.Max, s.loaded.limit, s.warner.warn = maxOpenFiles, s.opts.MemoryLimit, s.opts.Warn
	s.invalid = s.opts.checkNamed()
	s.life, s.end = context.WithCancel(context.Background())
	s.pipedList = pipedList(s.life, s.opts.Kallsyms)
	return s
}

// Close releases the files that s opened. Frames stay valid, and later calls
// of its methods fail.
func (s *Symbolizer) Close() error {
	s.end()
	s.work.Wait()
	s.pool.Close()
	s.loaded.clear()
	if s.archive != nil {
		return s.archive.Close()
	}
	return nil
}

// usable returns the error, if any, that ends a call with the given context.
func (s *Symbolizer) usable(ctx context.Context) error {
	if s.life.Err() != nil {
		return fmt.Errorf("symbolize: %w", fs.ErrClosed)
	}
	return cmp.Or(s.invalid, ctx.Err())
}

// unshared returns the options in effect, for a Reader that needs a Symbolizer
// of its own.
func (o *Options) unshared() Options {
	switch {
	case o == nil:
		return Options{}
	case o.Symbolizer == nil:
		return *o
	}
	opts := o.Symbolizer.opts
	opts.Symbolizer, opts.Warn, opts.Progress = nil, o.Warn, o.Progress
	return opts
}

// checkNamed reports whether the files and directories that the options name
// can be opened. A misspelled name must not pass for missing symbols.
func (o *Options) checkNamed() error {
	for _, name := range [...]string{o.Vmlinux, o.Kallsyms} {
		if name == "" {
			continue
		}
		// Opening a pipe, such as a shell's <(...), could use it up.
		fi, err := os.Stat(name)
		if err == nil && (name == o.Vmlinux || fi.IsDir() || fi.Mode().IsRegular()) {
			var f rootfs.File
			if f, err = openLocal(name); err == nil {
				f.Close()
			}
		}
		if err != nil {
			return fmt.Errorf("symbolize: kernel symbols: %w", err)
		}
	}
	for _, dir := range o.DebugDirs {
		if fi, err := os.Stat(dir); err != nil {
			return fmt.Errorf("symbolize: debug directory: %w", err)
		} else if !fi.IsDir() {
			return fmt.Errorf("symbolize: debug directory: %s is not a directory", dir)
		}
	}
	return nil
}

// maxWarnings bounds what a long-lived Symbolizer remembers having said.
const maxWarnings = 1 << 12

// warn passes on a warning from any goroutine, once.
func (s *Symbolizer) warn(w Warning) {
	s.warnMu.Lock()
	defer s.warnMu.Unlock()
	if len(s.warner.seen) >= maxWarnings {
		clear(s.warner.seen)
	}
	s.warner.add(w.Kind, w.Path, w.Err)
}
