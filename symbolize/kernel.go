package symbolize

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A kernel is what a recording says of its kernel, and the symbols that were
// found for it.
type kernel struct {
	text *maps.Map // nil until the recording gives it
	// ref names the symbol that ties the addresses to those of vmlinux or of
	// another boot, and refAddr is where it was; 0 if that was hidden.
	ref     string
	refAddr uint64

	trampolines bool                  // the recording has records for them
	moduleIDs   map[buildid.ID]string // the first module to have each

	// spansRunning is the result of spansRunningKernel, once compared is set.
	compared, spansRunning bool

	vmlinux *binding // nil until it has been sought
	slide   uint64   // added to an address of vmlinux, gives the recorded one
	list    *symbolList
	warned  bool // that there is neither

	symbols map[symbolKey]*objfile.Symbol // those that no file provides
}

const (
	kernelName     = "[kernel.kallsyms]"
	trampolineName = "__entry_SYSCALL_64_trampoline"
)

func isKernel(name string) bool { return strings.HasPrefix(name, kernelName[:len(kernelName)-1]) }

// mapKernel applies an Mmap record of the kernel's address space.
func (h *host) mapKernel(rec *perfdata.Mmap, space *maps.Space) {
	k := &h.kernel
	switch {
	case rec.Path == trampolineName:
		k.trampolines = true
		space.Alias(rec.Addr, rec.Len, rec.PgOff)
	case isKernel(rec.Path):
		// The name is "[kernel.kallsyms]_text", or once "[kernel.kallsyms._text]".
		ref := strings.Trim(rec.Path[len(kernelName)-1:], ".]")
		if k.text == nil || ref != k.ref || rec.PgOff != k.refAddr {
			*k = kernel{ref: ref, refAddr: rec.PgOff, trampolines: k.trampolines, moduleIDs: k.moduleIDs}
		}
		dso := &maps.DSO{Path: rec.Path, BuildID: rec.BuildID, Kind: maps.Kernel}
		if dso.BuildID == "" {
			dso.BuildID = h.table().kernel.ID
		}
		h.mapText(&maps.Map{Start: rec.Addr, Size: rec.Len, Offset: rec.PgOff, DSO: dso}, space)
		h.prefetchList()
	case rec.Addr != 0: // 0 is a hidden address
		space.Mmap(&maps.Map{Start: rec.Addr, Size: rec.Len, DSO: h.moduleDSO(rec)})
	}
}

// mapText adds the kernel's own map, below modules and BPF programs: old
// versions of perf let it cover them, and one without addresses covers all.
func (h *host) mapText(m *maps.Map, space *maps.Space) {
	if m.Size == 0 {
		m.Size = math.MaxUint64 - m.Start
	}
	h.kernel.text = m
	var modules, generated []*maps.Map
	for addr := uint64(0); ; {
		span := space.Find(addr)
		switch {
		case span.Map == nil || span.Shift != 0:
		case span.Map.DSO.Kind == maps.Module:
			modules = append(modules, span.Map)
		case span.Map.DSO.Kind == maps.BPF:
			generated = append(generated, span.Map)
		}
		if addr = span.Last + 1; addr == 0 {
			break
		}
	}
	space.Mmap(m)
	for _, m := range modules {
		space.Mmap(m)
	}
	for _, m := range generated {
		space.Overlay(m)
	}
}

// applyKsymbol adds or removes a range of generated code, such as a BPF program.
func applyKsymbol(rec *perfdata.Ksymbol, space *maps.Space) {
	switch old := space.Find(rec.Addr).Map; {
	case rec.Addr == 0: // hidden
	case !rec.Unregister:
		space.Overlay(&maps.Map{Start: rec.Addr, Size: uint64(rec.Len), DSO: &maps.DSO{Path: rec.Name, Kind: maps.BPF}})
	case old != nil && old.DSO.Kind == maps.BPF && old.Start == rec.Addr:
		space.Remove(old)
	}
}

// prepareKernel adds to the kernel's address space what the records left out.
func (h *host) prepareKernel(space *maps.Space) {
	if h.kernel.text == nil {
		dso := &maps.DSO{Path: kernelName, BuildID: h.table().kernel.ID, Kind: maps.Kernel}
		h.mapText(&maps.Map{DSO: dso}, space)
	}
	h.aliasTrampolines(space)
}

// Before Linux 4.20, page-table isolation on x86-64 gave each CPU a view of one
// page of kernel text, at addresses that KASLR does not move.
const (
	firstTrampoline  = 0xfffffe0000006000
	trampolineStride = 0x2c000
	trampolineSize   = 0x1000
	maxCPUs          = 8192
)

// aliasTrampolines works out the entry trampolines for a recording that has no
// records of them.
func (h *host) aliasTrampolines(space *maps.Space) {
	info := h.info()
	if h.kernel.trampolines || info.Arch != "x86_64" || releaseAtLeast(info.Release, 4, 20) {
		return
	}
	for _, name := range [...]string{"_entry_trampoline", "__entry_trampoline_start", "entry_SYSCALL_64_trampoline"} {
		if target, ok := h.kernelAddr(name); ok {
			for cpu := range uint64(min(max(info.CPUs, 0), maxCPUs)) {
				space.Alias(firstTrampoline+cpu*trampolineStride, trampolineSize, target)
			}
			return
		}
	}
}

// releaseAtLeast reports whether a release such as "6.1.0-13-amd64" is known
// to be of the given version or later.
func releaseAtLeast(release string, major, minor int) bool {
	var version []int
	for _, field := range strings.FieldsFunc(release, func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(field)
		version = append(version, n)
	}
	return slices.Compare(version, []int{major, minor}) >= 0
}

// kernelAddr returns the recorded address of a symbol of the kernel.
func (h *host) kernelAddr(name string) (addr uint64, ok bool) {
	if b := h.binary(h.vmlinux()); b != nil {
		addr, ok = object.For(b.obj, object.NeedSymbol).Lookup(name)
		return addr + h.kernel.slide, ok
	}
	if list := h.list(); list.Table != nil {
		addr, ok = list.Addr(name)
		return addr + list.slide, ok
	}
	return 0, false
}

// resolveKernel names f, whose pc is at addr in the kernel's own text.
func (h *host) resolveKernel(f *Frame, addr uint64) {
	vmlinux := h.vmlinux()
	if vmlinux.entry != nil {
		vaddr := addr - h.kernel.slide
		if h.nameIn(vmlinux, f, func(obj *objfile.File) (uint64, bool) { return vaddr, holdsCode(obj, vaddr) }); f.Symbol != nil {
			return
		}
	}
	list := h.list()
	if list.Table == nil {
		if vmlinux.entry == nil {
			f.Reason = h.kernelMiss().reason
			h.warnKernel()
		}
		return
	}
	// A map that covers more than the text also holds modules, which lie where
	// the list says only in the boot that it is from.
	sym, ok := list.Find(addr - list.slide)
	if f.Reason = NoSymbol; ok && (sym.Module == "" || list.sameBoot()) {
		h.nameListed(f, sym.Name, sym.Addr+list.slide-h.kernel.slide, sym.Size, addr-list.slide-sym.Addr)
	}
}

// resolveKsymbol names f, which lies in code that a Ksymbol record announced.
func (h *host) resolveKsymbol(f *Frame, span maps.Span) {
	m := span.Map
	h.nameListed(f, m.DSO.Path, m.Start, m.Size, span.Offset(f.pc()))
}

type symbolKey struct {
	name       string
	addr, size uint64
}

// maxListedSymbols bounds kernel.symbols.
const maxListedSymbols = 1 << 18

// nameListed gives f a symbol that comes from no ELF file. Its pc is off bytes in.
func (h *host) nameListed(f *Frame, name string, addr, size, off uint64) {
	k, key := &h.kernel, symbolKey{name, addr, size}
	sym := k.symbols[key]
	if sym == nil {
		if k.symbols == nil || len(k.symbols) == maxListedSymbols {
			k.symbols = make(map[symbolKey]*objfile.Symbol)
		}
		sym = &objfile.Symbol{Name: name, Mangled: name, Addr: addr, Size: size}
		if !h.sym.opts.NoDemangle {
			sym.Name = object.Demangle(name) // parts of the kernel are in Rust
		}
		k.symbols[key] = sym
	}
	f.Symbol, f.Offset, f.Reason = sym, off+f.Addr-f.pc(), 0
}
