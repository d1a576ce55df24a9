// Package inject rewrites a recording so that perf, and tools built like it,
// can name its JIT code. It does the job of "perf inject --jit".
//
// It writes the functions of the recording's jitdumps to ELF files, and adds
// records that map them. Which function held an address is decided by the rules
// of package symbolize, so compressed recordings, PID namespaces, damaged dumps
// and recordings made without "-k mono" all work. perfsym itself needs none of
// this. Perf maps hold no code, and are left for perf to read.
package inject

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/internal/recording"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/running"
)

// Options configure [JIT]. Nil and zero mean the defaults.
type Options struct {
	// Root and JITDirs say where jitdumps are, as in [symbolize.Options].
	Root    fs.FS
	JITDirs []string
	// TrustFiles uses a jitdump even if its inode or times say that it is
	// another process's, as in [symbolize.Options].
	TrustFiles bool

	// OutDir is the directory for the ELF files. By default each goes beside
	// its jitdump, which needs a Root that is nil or from [symbolize.Dir], and
	// a recording that is not in an archive.
	OutDir string
	// All writes every function. By default only those that a sample or its
	// stack touches are written, unless the recording has stack dumps or a
	// hardware trace, whose addresses are not known beforehand.
	All bool
	// SingleELF packs the functions of a jitdump into as few files as their
	// addresses allow, instead of one file for each.
	SingleELF bool

	// SkipDamage leaves out damaged records, with a warning, as in
	// [symbolize.Options]. By default they are an error.
	SkipDamage bool

	// Warn, if set, is told of trouble that does not stop the work.
	Warn func(symbolize.Warning)
}

// A Result counts what [JIT] did.
type Result struct {
	Functions int // written to ELF files
	Files     int // ELF files
	Added     int // map records
	Dropped   int // map records of jitdumps, and of memory that would hide JIT code
}

// JIT copies the recording in the named file, directory or archive to dst,
// with its JIT code made visible. The copy has the file form if dst can seek,
// and else the pipe form. JIT reads the recording twice, and never changes it.
// Each ELF file appears under its name only when it is whole, and none replaces
// a file that is there.
func JIT(ctx context.Context, dst io.Writer, name string, o *Options) (*Result, error) {
	if err := nilarg.Check("inject.JIT", ctx, dst); err != nil {
		return nil, err
	}
	opts := Options{}
	if o != nil {
		opts = *o
	}
	if opts.Root == nil {
		opts.Root = rootfs.Host
	}
	warn := miss.Ignore
	if opts.Warn != nil {
		warn = miss.Once(func(kind miss.Kind, path string, err error) {
			opts.Warn(symbolize.Warning{Kind: symbolize.WarningKind(kind), Path: path, Err: err})
		})
	}

	in, err := recording.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	if !in.Rereadable() {
		return nil, fmt.Errorf("inject: %s can be read only once; save the recording to a file first", name)
	}
	if in.Archive != nil {
		opts.Root, opts.JITDirs = in.Archive.Root(), nil
	}
	in.SkipDamage = opts.SkipDamage
	src, err := in.Records(nil)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	state := replay.New(src.Info, jit.Config{
		Root: opts.Root, Dirs: opts.JITDirs, KeepAll: true, Warn: warn,
		Times: &evidence.Recording{Info: src.Info, File: in.Stamp, TrustFiles: opts.TrustFiles},
		Here:  func(string) bool { return opts.Root == rootfs.Host && src.Info().Hostname == running.Hostname() },
	})
	defer state.JIT.Close()

	p := newPlan(state, opts.All)
	err = p.read(ctx, src)
	if in.Survives(err) {
		warn(miss.WarnDamage, "", err)
	} else if err != nil {
		return nil, err
	}
	state.JIT.Finish()
	if p.ambiguous {
		warn(miss.WarnJIT, "", errors.New(miss.ClockAdvice))
	}
	if len(p.functions) == 0 {
		warn(miss.WarnJIT, "", errors.New("no sample is in a function of a jitdump, so there is nothing to inject"))
	}

	files, err := arrange(p.functions, &opts)
	if err == nil {
		err = writeFiles(ctx, files)
	}
	if err == nil {
		err = p.rewrite(ctx, dst, in)
	}
	if err != nil {
		return nil, err
	}
	return &Result{Functions: len(p.functions), Files: len(files), Added: len(p.placements), Dropped: len(p.dropped)}, nil
}
