package kernel

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/unpack"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/running"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// A module is what was found for a kernel module.
type module struct {
	locate.Binding
	// text is where kallsyms has the code of the module that was recorded at
	// start, or 0 if kallsyms does not describe it.
	text, start uint64
	warned      bool // that it has no symbols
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

// nameInModule names the byte at off in the module that m maps: from the module's
// file if there is one, since it may have lines, and else from kallsyms.
func (k *Kernel) nameInModule(ctx context.Context, m *maps.Map, off uint64) store.Name {
	mod := k.module(ctx, m.DSO)
	name := k.files.NameOffset(ctx, &mod.Binding, off)
	if name.Symbol != nil {
		return name
	}
	syms := k.Symbols(ctx)
	if mod.start != m.Start {
		mod.start, mod.text = m.Start, k.listedText(syms, m)
		mod.Listed = mod.text != 0
	}
	if mod.Listed {
		sym, ok := syms.Find(mod.text + off)
		if !ok || sym.Module != moduleName(m.DSO.Path) || sym.Addr < mod.text {
			return store.Unnamed(miss.NoSymbol)
		}
		return k.nameListed(sym.Name, sym.Addr-mod.text, sym.Size, mod.text+off-sym.Addr)
	}
	if !mod.Found() && !mod.warned {
		mod.warned = true
		if syms.Table != nil || mod.Miss.Reason != miss.NoFile || k.Vmlinux(ctx).Found() {
			k.files.Warn(miss.WarnFile, m.DSO.Path, errors.New(mod.Miss.Text))
		} else {
			k.warnNoSymbols(ctx) // one cause for the kernel and all its modules
		}
	}
	return name
}

// listedText returns where syms has the code of the module that m maps, or 0 if
// it cannot be trusted for that module.
func (k *Kernel) listedText(syms *Symbols, m *maps.Map) uint64 {
	if syms.Table == nil {
		return 0
	}
	name, id := moduleName(m.DSO.Path), k.files.Facts.BuildID(*m.DSO)
	text, _ := syms.ModuleText(name)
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
	root, release := k.files.Origin.Root(), k.files.Facts.Info().Release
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
		bind.Miss = cmp.Or(bind.Miss, miss.Miss{Reason: miss.NoFile, Text: "the module's file was not found, nor a list of its symbols; " +
			"give Options.Kallsyms, Options.Root or Options.DebugDirs, or install " + miss.KernelPackage(release)})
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
