package symbolize

import (
	"fmt"
	"io/fs"
	"os"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// Options configure a [Reader] or a [Symbolizer]. Nil and zero mean the
// defaults.
type Options struct {
	// Root holds the files of the profiled machine; see [Dir]. Its files must
	// implement [io.ReaderAt]. Nil means this machine.
	Root fs.FS
	// Finder finds files by build ID. Nil means the user's perf cache; the
	// network is never a default.
	Finder buildid.Finder
	// DebugDirs are directories of this machine that hold debug files. They
	// are searched like /usr/lib/debug.
	DebugDirs []string
	// JITDirs are directories of this machine that hold jitdumps and perf
	// maps that were moved. They are searched before Root, by file name.
	JITDirs []string
	// Vmlinux and Kallsyms are files of this machine with the symbols of the
	// recorded kernel. Without them the running kernel's symbols are used,
	// but only for a recording of that kernel.
	Vmlinux, Kallsyms string
	// TrustFiles uses a file of this machine, with a warning, although its
	// inode or its times say that it is not the recorded one. A file with
	// another build ID is refused all the same.
	TrustFiles bool

	NoLines    bool // leave Frame.Lines empty, and read no line tables
	NoDemangle bool // keep C++ and Rust names as the linker has them
	// NoCallers gives each Stack the sampled frame alone, and saves the work
	// of unwinding and naming the rest.
	NoCallers bool
	// MergeTiers gives all compilation tiers of a JIT function one name, by
	// dropping the marks that runtimes add for the tier.
	MergeTiers bool

	// MemoryLimit is roughly the most bytes that loaded files may hold. Past
	// it, those used longest ago are dropped. Zero means no limit.
	MemoryLimit int64

	// Symbolizer, if set, names native code for a Reader, so that many
	// Readers share loaded files. The fields above are then ignored in favor
	// of those that it was made with. The Reader does not close it.
	Symbolizer *Symbolizer

	// OffCPU adds the event "off-cpu", and makes it the default. Each span from
	// a thread's switch out to its next switch in is one sample, whose Time is
	// its end, whose Period is its nanoseconds and whose Stack is that of the
	// switch. The recording must have switch records; see docs/events.md.
	OffCPU bool
	// Wall is like OffCPU, but joins the waits and the samples of the clock
	// event in one event, "wall", so that a thread's total is its lifetime.
	Wall bool
	// Record, if set, is given each record that is no sample, in time order and
	// before the samples that follow it. The record is valid during the call.
	Record func(perfdata.Record)

	// SkipDamage passes over damaged records, as in [perfdata.Options], and ends
	// in a warning and [io.EOF] in place of a [*perfdata.FormatError]. The
	// warning has the kind [WarnDamage], and that error as its Err.
	SkipDamage bool

	// Warn, if set, is told of trouble that does not stop the work, once per
	// cause. Progress, if set, is called a few times a second while a Reader
	// reads. Both run inside the caller's own calls, one at a time. Of the
	// warnings that differ only in a name, a Reader gives 20, and at its end one
	// that counts the rest. On a live stream it gives all.
	Warn     func(Warning)
	Progress func(Progress)
}

// Progress says how far a [Reader] has come.
type Progress struct {
	Bytes      int64 // read from the input
	TotalBytes int64 // 0 if unknown, as on a pipe
	Samples    int64
	Lost       int64 // samples and other records that the kernel dropped
}

// Dir returns the tree below a directory, for use as [Options.Root]. Symbolic
// links, absolute ones too, stay inside it, and only regular files open.
func Dir(path string) fs.FS { return rootfs.Dir(path) }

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
	opts.Symbolizer, opts.SkipDamage, opts.Warn, opts.Progress = nil, o.SkipDamage, o.Warn, o.Progress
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
			f, err = store.OpenRegular(name)
			if err == nil {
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
