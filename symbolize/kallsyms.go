package symbolize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/unpack"
	"github.com/perfsym/perfsym/symbolize/internal/kallsyms"
)

// A symbolList is the kallsyms that was found for the recorded kernel.
type symbolList struct {
	*kallsyms.Table // nil if there is none
	listSource
	slide uint64 // added to an address of the list, gives the recorded one
	miss  miss   // why there is none
}

// A listSource is a place that may have the kernel's kallsyms.
type listSource struct {
	place
	// vouched says that the user or the recorder gave the list as that of
	// this recording. Any other is only known to be of the same build.
	vouched bool
	running bool // it is the running kernel's
	// piped, if set, returns the list of a place that can be read only once.
	piped func() (*kallsyms.Table, error)
}

// namedList returns the place of a list that the user named. It may be a pipe.
func namedList(name string) place {
	return place{name: name, open: func(context.Context) (rootfs.File, error) { return os.Open(name) }}
}

// pipedList returns a function that gives all its callers the named list, if
// that is a pipe such as a shell's <(...). For a regular file it returns nil.
func pipedList(ctx context.Context, name string) func() (*kallsyms.Table, error) {
	if fi, err := os.Stat(name); err != nil || fi.Mode().IsRegular() {
		return nil
	}
	return sync.OnceValues(func() (*kallsyms.Table, error) { return readList(ctx, namedList(name)) })
}

// sameBoot reports whether the list is known to show the kernel and its modules
// where they were during the recording.
func (l *symbolList) sameBoot() bool { return l.Table != nil && l.vouched && l.slide == 0 }

var hiddenInRecording = miss{HiddenKernel, "the recording does not say where the kernel was loaded; " +
	"give --kallsyms with a copy of /proc/kallsyms that root made in the same boot, or record with kernel.kptr_restrict=0"}

// listSources returns the places of the kernel's kallsyms, the surest first.
func (h *host) listSources() []listSource {
	s := h.sym
	if name := s.opts.Kallsyms; name != "" {
		return []listSource{{place: namedList(name), vouched: true, piped: s.pipedList}}
	}
	if s.archive != nil {
		return s.archive.listSources()
	}
	var sources []listSource
	if h.dir != "" {
		sources = append(sources, listSource{place: inTree(rootfs.Dir(filepath.Clean(h.dir)), "kcore_dir/kallsyms"), vouched: true})
	}
	if h.ranThisKernel() {
		sources = append(sources, listSource{place: inTree(rootfs.Host, runningKallsyms), vouched: h.live, running: true})
	}
	if id := h.kernelID(); id != "" {
		sources = append(sources, listSource{place: s.byID(id, buildid.Kallsyms, kernelName)})
	}
	return sources
}

// list returns the kernel's list of symbols, which it reads at the first call.
func (h *host) list() *symbolList {
	k := &h.kernel
	if k.list != nil {
		return k.list
	}
	k.list = new(symbolList)
	for _, src := range h.listSources() {
		list := h.tryList(src)
		if list.Table != nil {
			k.list = list
			break
		}
		k.list.miss = cmp.Or(k.list.miss, list.miss)
	}
	return k.list
}

// tryList reads the list at src, and relates its addresses to the recording's.
func (h *host) tryList(src listSource) *symbolList {
	k := &h.kernel
	if id := h.kernelID(); src.name == runningKallsyms && id != "" && runningID() != "" && !id.Matches(runningID()) {
		return &symbolList{miss: miss{NoKernel, fmt.Sprintf("the running kernel has build ID %s, but the recording has %s; "+
			"give --kallsyms with a copy from the profiled machine", runningID(), id)}}
	}
	var table *kallsyms.Table
	var err error
	switch {
	case src.running:
		table, err = h.sym.runningList()
	case src.piped != nil:
		table, err = src.piped()
	default:
		table, err = readList(h.ctx, src.place)
	}
	switch {
	case absent(err):
		return new(symbolList)
	case errors.Is(err, kallsyms.ErrHidden):
		return &symbolList{miss: miss{HiddenKernel, src.name + " hides the kernel's addresses; " +
			"run as root, set kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1, or give --kallsyms with a copy that root made"}}
	case err != nil:
		return &symbolList{miss: miss{NoKernel, fmt.Sprintf("cannot read %s: %v; give --kallsyms with a copy of /proc/kallsyms", src.name, err)}}
	case src.running && !h.live && !h.kernelID().Matches(runningID()) && !k.fits(table):
		return new(symbolList)
	}
	if table.Skipped > 0 {
		h.warner.add(WarnDamage, src.name, fmt.Errorf("skipped %d lines that are not ADDRESS TYPE NAME, the first being line %d", table.Skipped, table.FirstSkipped))
	}
	list := &symbolList{Table: table, listSource: src}
	ref := cmp.Or(k.ref, "_text")
	listed, ok := table.Addr(ref)
	switch {
	case k.refAddr != 0 && ok:
		list.slide = k.refAddr - listed
	case src.vouched && k.refAddr != 0:
		h.warner.add(WarnFile, src.name, fmt.Errorf("it has no symbol %s, so it is taken to be from the recorded boot", ref))
	case src.vouched:
	case k.refAddr == 0:
		return &symbolList{miss: hiddenInRecording}
	default:
		return &symbolList{miss: miss{NoKernel, fmt.Sprintf("%s has no symbol %s; give --vmlinux FILE", src.name, ref)}}
	}
	if src.vouched && k.contradicts(list) {
		h.warner.add(WarnFile, src.name, errors.New("its kernel has another size than the recorded one, so the kernel's names are probably wrong; give the kallsyms of the recorded kernel"))
	}
	return list
}

// fits reports whether a list puts the start and the end of the kernel where
// the recording does.
func (k *kernel) fits(table *kallsyms.Table) bool { return k.startsAt(table) && k.endsAt(table, 0) }

func (k *kernel) startsAt(table *kallsyms.Table) bool {
	addr, ok := table.Addr(cmp.Or(k.ref, "_text"))
	return ok && addr == k.refAddr
}

// endsAt reports whether the kernel's map ends where perf would end it by this
// list. Versions before 4.17 ended it at the first module, on a page boundary
// or one byte short of it.
func (k *kernel) endsAt(table *kallsyms.Table, slide uint64) bool {
	const pageSize, maxKernel = 1 << 12, 1 << 28
	return k.endsAtSymbol(table, slide) || (k.text.Start+k.text.Size+1)%pageSize <= 1 || k.text.Size > maxKernel
}

// endsAtSymbol reports whether the kernel's map ends at the list's _etext or, as
// since perf 6.7, at its _edata.
func (k *kernel) endsAtSymbol(table *kallsyms.Table, slide uint64) bool {
	for _, name := range [...]string{"_etext", "_edata"} {
		if addr, ok := table.Addr(name); ok && addr+slide == k.text.Start+k.text.Size {
			return true
		}
	}
	return false
}

// contradicts reports whether the size of the kernel's map shows that the list
// is of another kernel.
func (k *kernel) contradicts(list *symbolList) bool {
	_, hasEnd := list.Addr("_etext")
	return hasEnd && k.refAddr != 0 && !k.endsAt(list.Table, list.slide)
}

func readList(ctx context.Context, p place) (*kallsyms.Table, error) {
	f, err := p.open(ctx)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r, _, err := unpack.Reader(contextReader{ctx, f})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return kallsyms.Parse(r)
}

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

// kernelMiss says why the kernel has no symbols.
func (h *host) kernelMiss() miss {
	if m := h.list().miss; m.reason != 0 {
		return m
	}
	if a := h.sym.archive; a != nil && a.kernelMiss().reason != 0 {
		return a.kernelMiss()
	}
	if m := h.vmlinux().miss; m.reason == HiddenKernel {
		return m
	}
	cause := "the recorded kernel is not the running one"
	if h.info().Release == "" && h.kernelID() == "" {
		cause = "the recording does not say which kernel ran"
	}
	return miss{NoKernel, cause + ", and its symbols were not found; " +
		"give --kallsyms FILE or --vmlinux FILE, or install " + h.kernelPackage()}
}

func (h *host) warnKernel() {
	if !h.kernel.warned && h.ctx.Err() == nil {
		h.kernel.warned = true
		h.warner.add(WarnFile, kernelName, errors.New(h.kernelMiss().text))
	}
}
