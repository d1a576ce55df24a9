package symbolize

import (
	"bufio"
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/unpack"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// isModule reports whether a name in the kernel's address space is a module's:
// the path of its file, or "[name]".
func isModule(name string) bool {
	return strings.HasPrefix(name, "[") || path.Ext(unpack.TrimExt(name)) == ".ko"
}

// moduleName returns the kernel's own name for the module with a recorded name.
func moduleName(recorded string) string {
	name := strings.TrimSuffix(unpack.TrimExt(path.Base(recorded)), ".ko")
	return strings.ReplaceAll(strings.Trim(name, "[]"), "-", "_")
}

func (h *host) moduleDSO(rec *perfdata.Mmap) *maps.DSO {
	dso := &maps.DSO{Path: rec.Path, BuildID: rec.BuildID, Kind: maps.Module}
	if k := &h.kernel; dso.BuildID != "" {
		// Some versions of perf give every module the ID of the first.
		if owner, taken := k.moduleIDs[dso.BuildID]; taken && owner != moduleName(dso.Path) {
			dso.BuildID = ""
		} else if len(k.moduleIDs) < maxBindings {
			if k.moduleIDs == nil {
				k.moduleIDs = make(map[buildid.ID]string)
			}
			k.moduleIDs[dso.BuildID] = moduleName(dso.Path)
		}
	}
	dso.BuildID = h.table().of(*dso)
	return dso
}

// resolveModule names f, which lies in a module: from the module's file if
// there is one, since it may have lines, and else from the kernel's list.
func (h *host) resolveModule(f *Frame, span maps.Span) {
	bind, off := h.bind(-1, span.Map), span.Offset(f.pc())
	if h.nameIn(bind, f, func(obj *objfile.File) (uint64, bool) { return obj.Addr(off) }); f.Symbol != nil {
		return
	}
	list := h.list()
	if text := h.listedModule(bind, span.Map.Start); text != 0 {
		if sym, ok := list.Find(text + off); ok && sym.Module == moduleName(bind.dso.Path) && sym.Addr >= text {
			h.nameListed(f, sym.Name, sym.Addr-text, sym.Size, text+off-sym.Addr)
		} else {
			f.Reason = NoSymbol
		}
	} else if bind.entry == nil && !bind.warned {
		bind.warned = true
		if list.Table != nil || bind.miss.reason != NoFile || h.vmlinux().entry != nil {
			h.warner.add(WarnFile, bind.dso.Path, errors.New(bind.miss.text))
		} else {
			h.warnKernel() // one cause for the kernel and all its modules
		}
	}
}

// listedModule returns where the kernel's list has the code of the module that
// was recorded at start, or 0 if the list cannot be trusted for that module.
func (h *host) listedModule(bind *binding, start uint64) uint64 {
	if bind.listedFor == start {
		return bind.listed
	}
	bind.listedFor, bind.listed = start, 0
	list, name := h.list(), moduleName(bind.dso.Path)
	if list.Table == nil {
		return 0
	}
	text, _ := list.ModuleText(name)
	// In another boot a module lies elsewhere, which is harmless, but it may
	// also have been rebuilt.
	trusted := list.vouched || text == start && list.slide == 0
	if id := h.table().of(bind.dso); list.running && id != "" && runningModuleID(name) != "" {
		trusted = id.Matches(runningModuleID(name))
	}
	if a := h.sym.archive; a != nil && h.sym.opts.Kallsyms == "" {
		trusted = a.lists(bind.dso)
	}
	if trusted {
		bind.listed = text
	}
	return bind.listed
}

func (h *host) locateModule(bind *binding) *binary {
	name, file := moduleName(bind.dso.Path), bind.dso.Path
	id := h.table().of(bind.dso)
	if id == "" && h.ranThisBoot() {
		id = runningModuleID(name)
	}
	if !path.IsAbs(file) {
		file = cmp.Or(h.installedModule(name), "/"+name+".ko")
	}
	var places []place
	// With no ID, only a tree that the user gave vouches for the file: a
	// package update replaces a module at the same path.
	if id != "" || h.fileRoot() != rootfs.Host {
		places = append(places, inTree(h.fileRoot(), file))
	}
	b := h.search(bind, want{id: id}, slices.Values(append(places, h.sym.placesOfBuild(id, file)...)))
	if b == nil {
		bind.miss = cmp.Or(bind.miss, miss{NoFile, "the module's file was not found, nor a list of its symbols; " +
			"give --kallsyms FILE, --symfs DIR or --debug-dir DIR, or install " + h.kernelPackage()})
	}
	return b
}

// installedModule returns the path of the named module among those installed
// for the recorded kernel, or "".
func (h *host) installedModule(name string) string {
	dir := "/lib/modules/" + h.info().Release
	f, err := rootfs.Open(h.fileRoot(), dir+"/modules.dep")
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
