// Package kernel names addresses of the recorded kernel: its own text, from
// vmlinux or kallsyms; its modules; and generated code such as BPF programs.
package kernel

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/running"
	"github.com/perfsym/perfsym/symbolize/internal/store"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// Config says what the user gave for the kernel, and where else to look.
type Config struct {
	VmlinuxFile string           // may be empty
	Kallsyms    *locate.Kallsyms // from [NamedKallsyms]; may be nil
	Running     *running.Kallsyms
}

// A Kernel is the kernel of one recording. It serves one goroutine.
type Kernel struct {
	Config
	files *locate.Files
	space maps.Space
	sources

	modules     map[maps.DSO]*module
	moduleIDs   map[buildid.ID]string // the first module to have each
	trampolines bool                  // the recording has records for them
	completed   bool                  // see complete
}

// sources are the symbols that were found for the kernel's text.
type sources struct {
	vmlinux *locate.Binding // nil until it has been sought
	slide   uint64          // added to an address of vmlinux, gives the recorded one
	symbols *Symbols        // nil until kallsyms has been sought
	warned  bool            // that there is neither

	listed map[objfile.Symbol]*objfile.Symbol // those that no ELF file provides
}

// New returns a Kernel of which nothing is known yet.
func New(c Config, files *locate.Files) *Kernel {
	return &Kernel{Config: c, files: files, modules: make(map[maps.DSO]*module), moduleIDs: make(map[buildid.ID]string)}
}

// Name names an address, which lies in the given span of the kernel's address space.
func (k *Kernel) Name(ctx context.Context, addr uint64, span maps.Span) store.Name {
	switch m := span.Map; m.DSO.Kind {
	case maps.Module:
		return k.nameInModule(ctx, m, span.Offset(addr))
	case maps.BPF:
		return k.nameListed(m.DSO.Path, m.Start, m.Size, span.Offset(addr))
	}
	return k.nameInText(ctx, addr+span.Shift)
}

// Binary returns the ELF file of the kernel's text or of a module, or nil.
func (k *Kernel) Binary(ctx context.Context, m *maps.Map) *store.Binary {
	switch m.DSO.Kind {
	case maps.Kernel:
		return k.files.Binary(ctx, k.Vmlinux(ctx))
	case maps.Module:
		return k.files.Binary(ctx, k.Module(ctx, m.DSO))
	}
	return nil
}

// Bindings returns that of vmlinux, if it has been sought, and those of the modules.
// One for which kallsyms stands in has the verdict on that.
func (k *Kernel) Bindings() (vmlinux *locate.Binding, modules []*locate.Binding) {
	if k.vmlinux != nil && !k.vmlinux.Found() && k.symbols != nil && k.symbols.Finding.Verdict != 0 {
		k.vmlinux.Finding = k.symbols.Finding
	}
	for _, m := range k.modules {
		if m.Listed && !m.Found() {
			m.Finding = m.listing
		}
		modules = append(modules, &m.Binding)
	}
	return k.vmlinux, modules
}

// nameInText names an address of the kernel's own text.
func (k *Kernel) nameInText(ctx context.Context, addr uint64) store.Name {
	name := store.Unnamed(miss.NoSymbol)
	b := k.files.Binary(ctx, k.Vmlinux(ctx))
	if b != nil && holds(b, addr-k.slide, elf.PF_X) {
		name = k.files.Name(ctx, k.vmlinux, addr-k.slide)
	}
	if name.Symbol != nil {
		return name
	}
	syms := k.Symbols(ctx)
	switch {
	case syms.Table == nil && b == nil:
		k.warnNoSymbols(ctx)
		return store.Name{Miss: k.Miss(ctx)}
	case syms.Table == nil:
		return name
	}
	// A map that covers more than the text also holds modules, which lie where
	// kallsyms says only in the boot that it is from.
	sym, ok := syms.Find(addr - syms.slide)
	if !ok || sym.Module != "" && !syms.sameBoot() {
		return store.Unnamed(miss.NoSymbol)
	}
	return k.nameListed(sym.Name, sym.Addr+syms.slide-k.slide, sym.Size, addr-syms.slide-sym.Addr)
}

// Variable names an address of the kernel's data, and returns the map of the kernel
// or of the module that it belongs to. The kernel's own map may end with its code.
func (k *Kernel) Variable(ctx context.Context, addr uint64) (*maps.Map, store.Name) {
	m, text := k.Find(ctx, addr).Map, k.files.Facts.Kernel.Map
	if m == nil || m == text {
		if b := k.files.Binary(ctx, k.Vmlinux(ctx)); b != nil && addr >= text.Start {
			// The per-CPU variables, which are linked at 0, lie below.
			if name := k.files.Symbol(ctx, b, addr-k.slide); name.Symbol != nil {
				return text, name
			}
			if holds(b, addr-k.slide, elf.PF_R) {
				return text, store.Unnamed(miss.NoSymbol)
			}
		}
	}
	syms := k.Symbols(ctx)
	if syms.Table != nil {
		sym, ok := syms.Variable(addr - syms.slide)
		own := ok && sym.Module == "" && addr >= text.Start
		if own || ok && syms.sameBoot() && m != nil && sym.Module == moduleName(m.DSO.Path) {
			return cmp.Or(m, text), k.nameListed(sym.Name, sym.Addr+syms.slide-k.slide, sym.Size, addr-syms.slide-sym.Addr)
		}
	}
	switch {
	case m == nil:
		return nil, store.Unnamed(miss.Unmapped)
	case syms.Table == nil && !k.Vmlinux(ctx).Found():
		return m, store.Name{Miss: k.Miss(ctx)}
	}
	return m, store.Unnamed(miss.NoSymbol)
}

// maxListed bounds sources.listed.
const maxListed = 1 << 18

// nameListed returns the name of the byte at off in a symbol that comes from no
// ELF file.
func (k *Kernel) nameListed(name string, addr, size, off uint64) store.Name {
	key := objfile.Symbol{Mangled: name, Addr: addr, Size: size}
	sym := k.listed[key]
	if sym == nil {
		if k.listed == nil || len(k.listed) == maxListed {
			k.listed = make(map[objfile.Symbol]*objfile.Symbol)
		}
		sym = &objfile.Symbol{Name: name, Mangled: name, Addr: addr, Size: size}
		if !k.files.Store.NoDemangle {
			sym.Name = object.Demangle(name) // parts of the kernel are in Rust
		}
		k.listed[key] = sym
	}
	return store.Name{Symbol: sym, Offset: off}
}

// Miss says why the kernel has no symbols.
func (k *Kernel) Miss(ctx context.Context) miss.Miss {
	if m := k.Symbols(ctx).miss; m.Reason != 0 {
		return m
	}
	if m := k.Vmlinux(ctx).Miss; m.Reason == miss.HiddenKernel || m.Reason == miss.NoKernel {
		return m
	}
	facts := k.files.Facts
	release, cause := facts.Info().Release, "the recorded kernel is not the running one"
	if release == "" && facts.KernelID() == "" {
		cause = "the recording does not say which kernel ran"
	}
	options := "Options.Kallsyms or Options.Vmlinux"
	if k.VmlinuxFile != "" {
		options = "Options.Kallsyms"
	}
	return miss.Miss{Reason: miss.NoKernel, Text: cause + ", and its symbols were not found; give " + options + k.files.OrKernelPackage()}
}

func (k *Kernel) warnNoSymbols(ctx context.Context) {
	if !k.warned && ctx.Err() == nil && !k.files.Embedded().Has(&maps.DSO{Kind: maps.Kernel}) {
		k.warned = true
		k.files.Warn(miss.WarnFile, locate.KernelName, errors.New(k.Miss(ctx).Text))
	}
}
