package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/unpack"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/kallsyms"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/running"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// Symbols is the kallsyms that was found for the recorded kernel.
type Symbols struct {
	*kallsyms.Table // nil if there is none
	Source          locate.Kallsyms

	Finding evidence.Finding

	slide uint64    // added to one of its addresses, gives the recorded one
	miss  miss.Miss // why there is none
}

// sameBoot reports whether s is known to show the kernel and its modules where
// they were during the recording.
func (s *Symbols) sameBoot() bool { return s.Table != nil && s.Source.Vouched && s.slide == 0 }

var hiddenInRecording = miss.Miss{Reason: miss.HiddenKernel, Text: "the recording does not say where the kernel was loaded; " +
	"give Options.Kallsyms with a copy of /proc/kallsyms that root made in the same boot, or record with kernel.kptr_restrict=0"}

// NamedKallsyms returns the place of a kallsyms that the user named, or nil if the
// name is empty. It may be a pipe, such as a shell's <(...), which is then read
// once for all its users, within the given context.
func NamedKallsyms(life context.Context, name string) *locate.Kallsyms {
	if name == "" {
		return nil
	}
	place := store.Place{Name: name, Open: func(context.Context) (rootfs.File, error) { return os.Open(name) }}
	named := &locate.Kallsyms{Place: place, Vouched: true}
	if fi, err := os.Stat(name); err == nil && !fi.Mode().IsRegular() {
		once := sync.OnceValues(func() (*kallsyms.Table, error) { return readKallsyms(life, place) })
		named.Read = func(context.Context) (*kallsyms.Table, error) { return once() }
	}
	return named
}

// Symbols returns the kernel's kallsyms, which it seeks at the first call.
func (k *Kernel) Symbols(ctx context.Context) *Symbols {
	if k.symbols == nil {
		k.symbols = k.seekKallsyms(ctx)
	}
	return k.symbols
}

func (k *Kernel) seekKallsyms(ctx context.Context) *Symbols {
	if k.Kallsyms != nil {
		return k.try(ctx, *k.Kallsyms)
	}
	places, why := k.files.Origin.Kallsyms(ctx)
	if id := k.files.Facts.KernelID(); id != "" {
		places = append(places, locate.Kallsyms{Place: k.files.Paths.ByID(id, buildid.Kallsyms, locate.KernelName)})
	}
	for _, p := range places {
		syms := k.try(ctx, p)
		if syms.Table != nil {
			return syms
		}
		why = cmp.Or(why, syms.miss)
	}
	return &Symbols{miss: why}
}

func refused(r miss.Reason, format string, args ...any) *Symbols {
	return &Symbols{miss: miss.Miss{Reason: r, Text: fmt.Sprintf(format, args...)}}
}

// try reads the kallsyms at p, and relates its addresses to the recording's.
func (k *Kernel) try(ctx context.Context, p locate.Kallsyms) *Symbols {
	text, id := &k.files.Facts.Kernel, k.files.Facts.KernelID()
	if here := running.KernelID(); p.Name == running.KallsymsPath && id != "" && here != "" && !id.Matches(here) {
		return refused(miss.NoKernel, "the running kernel has build ID %s, but the recording has %s; give Options.Kallsyms with a copy from the profiled machine", here, id)
	}
	read := p.Read
	if p.Remote {
		p.Place = k.files.Store.Fetched(p.Place) // once for all readers
	}
	if read == nil {
		read = func(ctx context.Context) (*kallsyms.Table, error) { return readKallsyms(ctx, p.Place) }
	}
	table, err := read(ctx)
	switch {
	case store.Absent(err):
		return new(Symbols)
	case errors.Is(err, kallsyms.ErrHidden):
		return refused(miss.HiddenKernel, "%s hides the kernel's addresses; "+
			"run as root, set kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1, or give Options.Kallsyms with a copy that root made", p.Name)
	case err != nil:
		syms := refused(miss.NoKernel, "cannot read %s: %v; give Options.Kallsyms with a copy of /proc/kallsyms", p.Name, err)
		if _, damaged := errors.AsType[contentsError](err); damaged && ctx.Err() == nil {
			k.files.Warn(miss.WarnDamage, locate.KernelName, errors.New(syms.miss.Text))
		}
		return syms
	case p.Running && !p.Vouched && !id.Matches(running.KernelID()) && !k.fits(table):
		return new(Symbols)
	}
	warn := k.files.Warn
	if table.Skipped > 0 {
		warn(miss.WarnDamage, p.Name, fmt.Errorf("skipped %d lines that are not ADDRESS TYPE NAME, the first being line %d", table.Skipped, table.FirstSkipped))
	}
	syms := &Symbols{Table: table, Source: p}
	listed, ok := k.refAddr(table.Addr)
	switch {
	case text.RefAddr != 0 && ok:
		syms.slide = text.RefAddr - listed
	case p.Vouched && text.RefAddr != 0:
		warn(miss.WarnFile, p.Name, fmt.Errorf("it has no symbol %s, so it is taken to be from the recorded boot", text.RefName()))
	case p.Vouched:
	case text.RefAddr == 0:
		return &Symbols{miss: hiddenInRecording}
	default:
		return refused(miss.NoKernel, "%s has no symbol %s; give Options.Vmlinux", p.Name, text.RefName())
	}
	syms.Table = table.Until(k.textEnd() - syms.slide)
	if syms.Cut != nil {
		warn(miss.WarnDamage, p.Name, fmt.Errorf("the list is cut: %w; the functions from there on have no names, so give a whole copy", syms.Cut))
	}
	switch {
	case !p.Vouched && id != "":
		syms.Finding = evidence.Prove("its kernel has the recorded build ID")
	case p.Running && !p.Vouched:
		syms.Finding = evidence.Prove("its kernel has the recorded address and size")
	default:
		syms.Finding = k.judgeSize(p.Name, table.Addr, syms.slide)
	}
	if syms.Finding.Verdict == evidence.Refuted {
		return &Symbols{Finding: syms.Finding, miss: syms.Finding.Miss()}
	}
	syms.Finding.Warn(warn, miss.WarnFile, locate.KernelName)
	return syms
}

func readKallsyms(ctx context.Context, p store.Place) (*kallsyms.Table, error) {
	f, err := p.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r, _, err := unpack.Reader(contextReader{ctx, f})
	if err != nil {
		return nil, contentsError{err}
	}
	defer r.Close()
	table, err := kallsyms.Parse(r)
	if err != nil {
		return nil, contentsError{err}
	}
	return table, nil
}

// A contentsError is an error in a file that could be opened.
type contentsError struct{ error }

func (e contentsError) Unwrap() error { return e.error }

// A contextReader stops reading when its context ends.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (r contextReader) Read(b []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.r.Read(b)
}

// prefetch starts to read the running kernel's symbols, if the recording is
// likely to need them.
func (k *Kernel) prefetch(ctx context.Context) {
	inKernel := func(e *perfdata.Event) bool { return e.Attr.Flags&perfdata.AttrExcludeKernel == 0 }
	if k.symbols == nil && k.VmlinuxFile == "" && k.Kallsyms == nil &&
		slices.ContainsFunc(k.files.Facts.Info().Events, inKernel) && k.files.Origin.Kinship(ctx).Kernel {
		k.Running.Prefetch()
	}
}

// ranThisBoot reports whether the running kernel's symbols were accepted.
func (k *Kernel) ranThisBoot(ctx context.Context) bool {
	kin := k.files.Origin.Kinship(ctx)
	return kin.Now || kin.Kernel && k.Symbols(ctx).Source.Running
}
