package kernel

import (
	"bufio"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"path"
	"strings"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/unpack"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/kallsyms"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/running"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// A module is what was found for a kernel module.
type module struct {
	locate.Binding
	// text is where kallsyms has the start of the map that was recorded at start,
	// or 0 if kallsyms does not describe the module.
	text, start uint64
	lead        uint64           // how far .text, or the section last named, lies from where the file has it
	listing     evidence.Finding // the verdict on kallsyms as a source for it
	warned      bool             // that it has no symbols
}

// moduleName returns the kernel's own name for the module with a recorded name.
func moduleName(recorded string) string {
	name := strings.TrimSuffix(unpack.TrimExt(path.Base(recorded)), ".ko")
	return strings.ReplaceAll(strings.Trim(name, "[]"), "-", "_")
}

func (k *Kernel) moduleDSO(rec *perfdata.Mmap) *maps.DSO {
	dso := &maps.DSO{Path: rec.Path, BuildID: rec.BuildID, Kind: maps.Module}
	switch owner, taken := k.moduleIDs[dso.BuildID]; {
	case taken && owner != moduleName(dso.Path):
		dso.BuildID = "" // some versions of perf give every module the ID of the first
	case dso.BuildID != "" && len(k.moduleIDs) < locate.MaxBindings:
		k.moduleIDs[dso.BuildID] = moduleName(dso.Path)
	}
	dso.BuildID = k.files.Facts.BuildID(*dso)
	return dso
}

// Module returns the binding of a module, whose file it seeks at the first call.
func (k *Kernel) Module(ctx context.Context, dso *maps.DSO) *locate.Binding {
	return &k.module(ctx, dso).Binding
}

func (k *Kernel) module(ctx context.Context, dso *maps.DSO) *module {
	mod := k.modules[*dso]
	if mod == nil {
		if len(k.modules) == locate.MaxBindings && !k.files.KeepAll {
			clear(k.modules)
		}
		mod = &module{Binding: locate.Binding{DSO: *dso}}
		k.modules[*dso] = mod
		if k.files.SearchOrigin(ctx, &mod.Binding) == nil {
			k.seekModule(ctx, &mod.Binding)
		}
	}
	return mod
}

// nameInModule names the byte at off in the module that m maps. kallsyms knows where
// the loader put each function, so it decides; the module's file adds lines, and
// serves alone where kallsyms does not describe the module.
func (k *Kernel) nameInModule(ctx context.Context, m *maps.Map, off uint64) store.Name {
	mod, syms := k.module(ctx, m.DSO), k.Symbols(ctx)
	if mod.start != m.Start {
		mod.start, mod.text = m.Start, k.listedText(syms, m)
		mod.Listed, mod.listing = mod.text != 0, evidence.Doubt("kallsyms lists it, but from another boot", "")
		if mod.text == m.Start {
			mod.listing = evidence.Prove("kallsyms lists it at its recorded address")
		}
	}
	var sym kallsyms.Symbol
	listed := false
	if mod.Listed {
		sym, listed = syms.Find(mod.text + off)
		listed = listed && sym.Module == moduleName(m.DSO.Path) && sym.Addr >= mod.text
	}
	// A list of another boot may be of another build, so there the file comes first.
	if listed && mod.text == m.Start {
		return k.nameAsListed(ctx, mod, sym, off)
	}
	name := k.nameInFile(ctx, mod, m, off)
	switch {
	case name.Symbol != nil:
		return name
	case listed:
		return k.nameAsListed(ctx, mod, sym, off)
	case mod.Listed:
		return store.Unnamed(miss.NoSymbol)
	}
	if !mod.Found() && !mod.warned && !k.files.Embedded().Has(m.DSO) {
		mod.warned = true
		if syms.Table != nil || mod.Miss.Reason != miss.NoFile || k.Vmlinux(ctx).Found() {
			k.files.Warn(miss.WarnFile, m.DSO.Path, errors.New(mod.Miss.Text))
		} else {
			k.warnNoSymbols(ctx) // one cause for the kernel and all its modules
		}
	}
	return name
}

// nameAsListed names the byte at off of a module, which kallsyms puts in sym. It
// takes the name from the module's file if that has the same function.
func (k *Kernel) nameAsListed(ctx context.Context, mod *module, sym kallsyms.Symbol, off uint64) store.Name {
	start := sym.Addr - mod.text
	if b := k.files.Binary(ctx, &mod.Binding); b != nil {
		vaddr, ok := start-mod.lead, true
		if guess := k.files.Symbol(ctx, b, vaddr); guess.Symbol == nil || guess.Symbol.Mangled != sym.Name || guess.Offset != 0 {
			vaddr, ok = k.files.Lookup(ctx, b, sym.Name)
		}
		if name := k.files.Name(ctx, &mod.Binding, vaddr+off-start); ok && name.Symbol != nil && name.Symbol.Addr == vaddr && name.Symbol.Size <= sym.Size {
			mod.lead = start - vaddr
			return name
		}
	}
	return k.nameListed(sym.Name, start, sym.Size, off-start)
}

// nameInFile names the byte at off of a module by its file alone.
func (k *Kernel) nameInFile(ctx context.Context, mod *module, m *maps.Map, off uint64) store.Name {
	b := k.files.Binary(ctx, &mod.Binding)
	if b == nil {
		return store.Name{Miss: mod.Miss}
	}
	lead, known := b.TextOffset()
	switch {
	case m.Start%pageSize != 0 || b.Machine() == elf.EM_S390:
		lead = 0 // perf has moved the start of the map to .text
	case !known:
		return store.Name{Miss: miss.Miss{Reason: miss.NoKernel, Text: "the module's code lies behind a table whose size only the kernel knows; " +
			"give Options.Kallsyms with a copy from the recorded boot"}}
	}
	return k.files.Name(ctx, &mod.Binding, off-lead)
}

// pageSize is the least alignment of a module.
const pageSize = 4096

// listedText returns where syms has the start of the module that m maps, or 0 if
// it cannot be trusted for that module.
func (k *Kernel) listedText(syms *Symbols, m *maps.Map) uint64 {
	if syms.Table == nil {
		return 0
	}
	name, id := moduleName(m.DSO.Path), k.files.Facts.BuildID(*m.DSO)
	first, ok := syms.ModuleText(name)
	if !ok {
		return 0
	}
	text := first&^(pageSize-1) + m.Start%pageSize
	// A first function that is off a page boundary may follow several pages of stubs.
	if syms.slide == 0 && first%pageSize != 0 && first-m.Start < m.Size && k.files.Facts.Info().Arch != "x86_64" {
		text = m.Start
	}
	// In another boot a module lies elsewhere, which is harmless, but it may
	// also have been rebuilt.
	trusted := syms.Source.Vouched || text == m.Start && syms.slide == 0
	switch {
	case syms.Source.Describes != nil:
		trusted = syms.Source.Describes(*m.DSO)
	case syms.Source.Running && id != "" && running.ModuleID(name) != "":
		trusted = id.Matches(running.ModuleID(name))
	}
	if !trusted {
		return 0
	}
	return text
}

func (k *Kernel) seekModule(ctx context.Context, bind *locate.Binding) {
	root := k.files.Origin.Root()
	name, file := moduleName(bind.DSO.Path), bind.DSO.Path
	id := k.files.Facts.BuildID(bind.DSO)
	if id == "" && k.ranThisBoot(ctx) {
		id = running.ModuleID(name)
	}
	if !path.IsAbs(file) {
		file = cmp.Or(k.installedModule(name), "/"+name+".ko")
	}
	var places []store.Place
	// With no ID, only a tree that the user gave vouches for the file: a
	// package update replaces a module at the same path.
	if id != "" || root != rootfs.Host {
		places = append(places, store.InTree(root, file))
	}
	if k.search(ctx, bind, id, append(places, k.files.Paths.OfBuild(id, file)...)) == nil {
		options := []string{"Kallsyms", "Root", "DebugDirs"}
		if k.Kallsyms != nil {
			options = options[1:]
		}
		bind.Miss = cmp.Or(bind.Miss, miss.Miss{Reason: miss.NoFile, Text: "the module's file was not found, nor a list of its symbols; " +
			"give " + cmp.Or(k.files.Paths.Untried(options...), "the module of the recorded build") + k.files.OrKernelPackage()})
	}
}

// installedModule returns the path of the named module among those installed
// for the recorded kernel, or "".
func (k *Kernel) installedModule(name string) string {
	dir := "/lib/modules/" + k.files.Facts.Info().Release
	f, err := rootfs.Open(k.files.Origin.Root(), dir+"/modules.dep")
	if err != nil {
		return ""
	}
	defer f.Close()
	for lines := bufio.NewScanner(f); lines.Scan(); {
		if file, _, _ := strings.Cut(lines.Text(), ":"); moduleName(file) == name {
			return path.Join(dir, file)
		}
	}
	return ""
}
