package kernel

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
)

// trampolineName is the name of the maps of the x86-64 entry trampolines.
const trampolineName = "__entry_SYSCALL_64_trampoline"

// Find returns the span of the kernel's address space that holds addr.
func (k *Kernel) Find(ctx context.Context, addr uint64) maps.Span {
	if !k.completed {
		k.complete(ctx)
	}
	return k.space.Find(addr)
}

// Mmap applies a record of the kernel's address space.
func (k *Kernel) Mmap(ctx context.Context, rec *perfdata.Mmap) {
	switch {
	case rec.Path == trampolineName:
		k.trampolines = true
		k.space.Alias(rec.Addr, rec.Len, rec.PgOff)
	case locate.IsKernel(rec.Path):
		facts := k.files.Facts
		// The name is "[kernel.kallsyms]_text", or once "[kernel.kallsyms._text]".
		ref := strings.Trim(rec.Path[len(locate.KernelName)-1:], ".]")
		refAddr := rec.PgOff
		if refAddr == 0 && rec.Addr != math.MaxUint64 {
			refAddr = rec.Addr // simpleperf and perf inject --mmap2-buildids give only the start
		}
		if text := &facts.Kernel; text.Map == nil || ref != text.Ref || refAddr != text.RefAddr {
			k.sources, text.Ref, text.RefAddr = sources{}, ref, refAddr
		}
		dso := &maps.DSO{Path: rec.Path, BuildID: cmp.Or(rec.BuildID, facts.KernelEntry().ID), Kind: maps.Kernel}
		k.mapText(&maps.Map{Start: rec.Addr, Size: rec.Len, Offset: rec.PgOff, DSO: dso})
		k.prefetch(ctx)
	case rec.Addr != 0: // 0 is a hidden address
		k.space.Mmap(&maps.Map{Start: rec.Addr, Size: rec.Len, DSO: k.moduleDSO(rec)})
	}
}

// mapText adds the kernel's own map, below modules and BPF programs: old
// versions of perf let it cover them, and one without addresses covers all.
func (k *Kernel) mapText(m *maps.Map) {
	if m.Size == 0 {
		m.Size = math.MaxUint64 - m.Start
	}
	k.files.Facts.Kernel.Map = m
	var modules, generated []*maps.Map
	for addr := uint64(0); ; {
		span := k.space.Find(addr)
		switch {
		case span.Map == nil || span.Shift != 0:
		case span.Map.DSO.Kind == maps.Module:
			modules = append(modules, span.Map)
		case span.Map.DSO.Kind == maps.BPF:
			generated = append(generated, span.Map)
		}
		if span.Last == math.MaxUint64 {
			break
		}
		addr = span.Last + 1
	}
	k.space.Mmap(m)
	for _, m := range modules {
		k.space.Mmap(m)
	}
	for _, m := range generated {
		k.space.Overlay(m)
	}
}

// Ksymbol adds or removes a range of generated code, such as a BPF program.
func (k *Kernel) Ksymbol(rec *perfdata.Ksymbol) {
	switch old := k.space.Find(rec.Addr).Map; {
	case rec.Addr == 0: // hidden
	case !rec.Unregister:
		k.space.Overlay(&maps.Map{Start: rec.Addr, Size: uint64(rec.Len), DSO: &maps.DSO{Path: rec.Name, Kind: maps.BPF}})
	case old != nil && old.DSO.Kind == maps.BPF && old.Start == rec.Addr:
		k.space.Remove(old)
	}
}

// complete adds to the address space what the records before the first sample
// left out.
func (k *Kernel) complete(ctx context.Context) {
	k.completed = true
	if facts := k.files.Facts; facts.Kernel.Map == nil {
		k.mapText(&maps.Map{DSO: &maps.DSO{Path: locate.KernelName, BuildID: facts.KernelEntry().ID, Kind: maps.Kernel}})
	}
	k.aliasTrampolines(ctx)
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
func (k *Kernel) aliasTrampolines(ctx context.Context) {
	info := k.files.Facts.Info()
	if k.trampolines || info.Arch != "x86_64" || releaseAtLeast(info.Release, 4, 20) {
		return
	}
	for _, name := range [...]string{"_entry_trampoline", "__entry_trampoline_start", "entry_SYSCALL_64_trampoline"} {
		if target, ok := k.addrOf(ctx, name); ok {
			for cpu := range uint64(min(max(info.CPUs, 0), maxCPUs)) {
				k.space.Alias(firstTrampoline+cpu*trampolineStride, trampolineSize, target)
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

// addrOf returns the recorded address of a symbol of the kernel.
func (k *Kernel) addrOf(ctx context.Context, name string) (addr uint64, ok bool) {
	if b := k.files.Binary(ctx, k.Vmlinux(ctx)); b != nil {
		addr, ok = k.files.Lookup(ctx, b, name)
		return addr + k.slide, ok
	}
	if syms := k.Symbols(ctx); syms.Table != nil {
		addr, ok = syms.Addr(name)
		return addr + syms.slide, ok
	}
	return 0, false
}
