package symbolize

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A host names the native code of the machine that one recording came from.
// It serves one goroutine.
type host struct {
	ctx    *callContext
	sym    *Symbolizer
	info   func() *perfdata.Info
	warner *warner

	// live says that the addresses are this machine's, as of now.
	live bool
	// archiving says that every binding will be needed at the end.
	archiving bool
	// dir is the recording's directory, if it is one.
	dir string
	// written is when the recording was last written; zero if unknown.
	written time.Time

	ids      buildIDs
	bindings map[maps.DSO]*binding
	last     *binding // of the latest lookup
	kernel   kernel

	prefetched bool // the running kernel's symbols were asked for
}

// A callContext is a context that fits in an atomic pointer.
type callContext struct{ context.Context }

// A binding is what a DSO of the recording turned out to be.
type binding struct {
	dso   maps.DSO
	entry *entry // nil if no file was found
	miss  miss   // why not
	pid   int    // the process for which it was last sought

	// named says that the caller named the file, and err why it is unusable.
	named bool
	err   error

	seen     *maps.Map // the latest map to use it
	reported int32     // how many of the binary's troubles were passed on

	// listed is where the kernel's list of symbols has the module that was
	// recorded at listedFor, or 0 if the list does not describe it.
	listed, listedFor uint64
	warned            bool // that a module has no symbols
}

// A miss explains a Reason.
type miss struct {
	reason Reason
	text   string // the cause and the next step
}

// maxBindings bounds host.bindings on an endless stream.
const maxBindings = 1 << 16

func (s *Symbolizer) newHost(ctx context.Context, info func() *perfdata.Info, w *warner) *host {
	return &host{ctx: &callContext{ctx}, sym: s, info: info, warner: w, bindings: make(map[maps.DSO]*binding)}
}

// recordedIn tells h the name of the recording's file or directory.
func (h *host) recordedIn(name string) {
	if h.dir = archive.Directory(name); h.dir == name {
		name = filepath.Join(name, "data")
	}
	if fi, err := os.Stat(name); err == nil && fi.Mode().IsRegular() {
		h.written = fi.ModTime()
	}
}

// apply takes in a record about the kernel's address space or about a build ID.
func (h *host) apply(rec perfdata.Record, kernel *maps.Space) {
	switch rec := rec.(type) {
	case *perfdata.Mmap:
		h.mapKernel(rec, kernel)
	case *perfdata.Ksymbol:
		applyKsymbol(rec, kernel)
	case *perfdata.BuildIDRecord:
		h.ids.add(perfdata.BuildID{Mode: rec.Mode, ID: rec.ID, Path: rec.Path})
	}
}

// resolve names f, which lies in span, or gives it a Reason.
func (h *host) resolve(pid int, f *Frame, span maps.Span) {
	switch span.Map.DSO.Kind {
	case maps.Kernel:
		h.resolveKernel(f, f.pc()+span.Shift)
	case maps.Module:
		h.resolveModule(f, span)
	case maps.BPF:
		h.resolveKsymbol(f, span)
	default:
		off := span.Offset(f.pc())
		h.nameIn(h.bind(pid, span.Map), f, func(obj *objfile.File) (uint64, bool) { return obj.Addr(off) })
	}
}

// nameIn names f from the file of bind, in which vaddr finds its address.
func (h *host) nameIn(bind *binding, f *Frame, vaddr func(*objfile.File) (uint64, bool)) {
	for {
		b := h.binary(bind)
		if b == nil {
			f.Reason = bind.miss.reason
			return
		}
		f.Symbol, f.Offset, f.Lines, f.Reason = nil, 0, nil, NoSymbol
		if addr, ok := vaddr(b.obj); ok {
			f.Reason = 0
			b.name(f, addr)
		}
		if b.spoiled.Load() {
			if h.sym.loaded.drop(bind.entry); h.ctx.Err() == nil {
				continue // it was another user that gave up
			}
		}
		h.sym.loaded.used(bind.entry, b)
		h.report(bind, b)
		return
	}
}

// report passes on the troubles of b that are new.
func (h *host) report(bind *binding, b *binary) {
	if b.troubled.Load() == bind.reported {
		return
	}
	b.mu.Lock()
	troubles := b.troubles[bind.reported:]
	b.mu.Unlock()
	bind.reported += int32(len(troubles))
	for _, err := range troubles {
		h.warner.add(WarnFile, bind.dso.Path, err)
	}
}

// bind returns the binding of a map of the process pid.
func (h *host) bind(pid int, m *maps.Map) *binding {
	if h.last != nil && h.last.seen == m {
		return h.last
	}
	dso := h.identify(m)
	bind := h.bindings[dso]
	if bind == nil {
		if len(h.bindings) == maxBindings && !h.archiving {
			clear(h.bindings)
		}
		bind = &binding{dso: dso, pid: pid}
		h.bindings[dso] = bind
		h.locate(bind)
		h.warnMiss(bind)
	} else if bind.entry == nil && bind.pid != pid && dso.Kind == maps.File && h.mayAskProcess(dso) {
		// This process may still be running, if the last one was not.
		bind.pid = pid
		h.search(bind, h.want(dso), h.processPlaces(pid, dso))
	}
	if bind.seen != m {
		bind.seen = m
		if bind.entry != nil {
			if b := bind.entry.Load(); b != nil {
				b.views.Add(1)
			}
		}
	}
	h.last = bind
	return bind
}

// identify returns the DSO of m under the name that the table of build IDs uses.
func (h *host) identify(m *maps.Map) maps.DSO {
	dso := *m.DSO
	if dso.Kind == maps.VDSO && dso.Path == "[vdso]" && m.Start < 1<<32 && h.is64Bit() {
		dso.Path = "[vdso32]"
	}
	return dso
}

// is64Bit reports whether the recorded kernel is known to have 64-bit addresses.
func (h *host) is64Bit() bool {
	arch := h.info().Arch
	if text := h.kernel.text; arch == "" && text != nil {
		return text.Start >= 1<<32
	}
	return strings.Contains(arch, "64") || arch == "s390x"
}

func (h *host) warnMiss(bind *binding) {
	// What the kernel's list of symbols can stand in for is reported there.
	if bind.entry == nil && h.ctx.Err() == nil && (bind.dso.Kind == maps.File || bind.dso.Kind == maps.VDSO) {
		h.warner.add(WarnFile, bind.dso.Path, errors.New(bind.miss.text))
	}
}

// binary returns the loaded file of bind, or nil if there is none. It loads the
// file again if the memory limit has dropped it.
func (h *host) binary(bind *binding) *binary {
	if bind.entry == nil {
		return nil
	}
	b := bind.entry.Load()
	if b == nil {
		bind.entry, bind.reported = nil, 0
		if b = h.locate(bind); b == nil {
			h.warnMiss(bind)
			return nil
		}
	}
	if b.caller.Load() != h.ctx {
		b.caller.Store(h.ctx)
	}
	return b
}

// file returns the ELF file behind a map of the process pid, or nil. The map
// may be the vDSO's, the kernel's or a module's. The file may be a debug file,
// which has no code.
func (h *host) file(pid int, m *maps.Map) *objfile.File {
	var bind *binding
	switch m.DSO.Kind {
	case maps.Kernel:
		bind = h.vmlinux()
	case maps.File, maps.VDSO, maps.Module:
		bind = h.bind(pid, m)
	default:
		return nil
	}
	if b := h.binary(bind); b != nil {
		return b.obj
	}
	return nil
}

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	return name
})

// local reports whether the recording comes from this machine, and its paths
// are to be taken as this machine's.
func (h *host) local() bool {
	if h.live || h.sym.opts.Root != rootfs.Host {
		return h.live
	}
	if name := h.info().Hostname; name != "" {
		return name == hostname()
	}
	return h.spansRunningKernel()
}

// buildIDs holds the recording's table of build IDs.
type buildIDs struct {
	byPath map[string][]buildid.ID
	kernel perfdata.BuildID
	taken  int // how many entries of Info.BuildIDs it has
}

// table returns the build IDs that the recording has given so far.
func (h *host) table() *buildIDs {
	all := h.info().BuildIDs
	for ; h.ids.taken < len(all); h.ids.taken++ {
		h.ids.add(all[h.ids.taken])
	}
	return &h.ids
}

// maxIDsPerPath bounds the builds that are told apart at one path.
const maxIDsPerPath = 256

func (t *buildIDs) add(e perfdata.BuildID) {
	if strings.Trim(string(e.ID), "\x00") == "" || e.Mode == perfdata.ModeGuestKernel || e.Mode == perfdata.ModeGuestUser {
		return
	}
	// perf lists the kernel under the path of the vmlinux that it found.
	if e.Mode == perfdata.ModeKernel && t.kernel.ID == "" && (isKernel(e.Path) || !isModule(e.Path) && strings.HasPrefix(e.Path, "/")) {
		t.kernel = e
	}
	if ids := t.byPath[e.Path]; !slices.Contains(ids, e.ID) && len(ids) < maxIDsPerPath {
		if t.byPath == nil {
			t.byPath = make(map[string][]buildid.ID)
		}
		t.byPath[e.Path] = append(ids, e.ID)
	}
}

// of returns the build ID of dso, if the recording leaves no doubt about it.
func (t *buildIDs) of(dso maps.DSO) buildid.ID {
	if ids := t.byPath[dso.Path]; dso.BuildID == "" && len(ids) == 1 {
		return ids[0]
	}
	return dso.BuildID
}
