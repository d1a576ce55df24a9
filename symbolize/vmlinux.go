package symbolize

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// kernelID returns the build ID of the recorded kernel, if the recording gives it.
func (h *host) kernelID() buildid.ID {
	if m := h.kernel.text; m != nil && m.DSO.BuildID != "" {
		return m.DSO.BuildID
	}
	return h.table().kernel.ID
}

// vmlinux returns the binding of the kernel's ELF file. It has an entry only if
// the file is usable, and kernel.slide is then set.
func (h *host) vmlinux() *binding {
	k := &h.kernel
	if k.vmlinux != nil {
		return k.vmlinux
	}
	bind := &binding{dso: maps.DSO{Path: kernelName, Kind: maps.Kernel}}
	k.vmlinux = bind
	if b := h.locate(bind); b != nil {
		if k.slide, bind.miss = h.slideOf(b); bind.miss.reason != 0 {
			bind.entry = nil
		}
	}
	if name := h.sym.opts.Vmlinux; name != "" && bind.entry == nil && bind.miss.reason != HiddenKernel {
		h.warner.add(WarnFile, kernelName, errors.New(bind.miss.text))
	}
	return bind
}

// slideOf returns by how much KASLR moved the kernel that b describes.
func (h *host) slideOf(b *binary) (uint64, miss) {
	ref, addr := cmp.Or(h.kernel.ref, "_text"), h.kernel.refAddr
	if addr == 0 && h.list().sameBoot() {
		addr, _ = h.list().Addr(ref)
	}
	if addr == 0 {
		return 0, hiddenInRecording
	}
	linked, ok := object.For(b.obj, object.NeedSymbol).Lookup(ref)
	if !ok {
		return 0, miss{NoKernel, fmt.Sprintf("%s has no symbol %s; give an unstripped vmlinux", b.src.name, ref)}
	}
	return addr - linked, miss{}
}

func (h *host) locateVmlinux(bind *binding) *binary {
	o := &h.sym.opts
	id := h.kernelID()
	if o.Vmlinux != "" {
		b := h.search(bind, want{id: id}, slices.Values([]place{onDisk(o.Vmlinux)}))
		switch bind.miss.reason {
		case BadFile:
			bind.miss.text = o.Vmlinux + " is not a readable ELF file; give vmlinux, not the vmlinuz that boots"
		case 0:
			if b == nil {
				bind.miss = miss{NoFile, o.Vmlinux + " is gone"}
			}
		}
		return b
	}
	if o.Kallsyms != "" {
		return nil // the user has chosen
	}
	if id == "" && h.ranThisBoot() {
		id = runningID()
	}
	if id == "" {
		return nil
	}
	// The release only suggests paths; the build ID decides.
	release := h.info().Release
	paths := []string{
		"/boot/vmlinux-" + release, "/lib/modules/" + release + "/vmlinux", "/lib/modules/" + release + "/build/vmlinux",
		"/vmlinux", "/boot/vmlinux",
	}
	if recorded := h.table().kernel.Path; path.IsAbs(recorded) {
		paths = append(paths, recorded)
	}
	var places []place
	for _, d := range h.sym.debugDirs(nil) {
		places = append(places, d.byID(id)...)
		for _, name := range paths {
			places = append(places, d.byPath(name)...)
		}
	}
	for _, name := range paths {
		places = append(places, inTree(h.fileRoot(), name))
	}
	// A server's "executable" for a kernel may be the image that boots.
	places = append(places, h.sym.byID(id, buildid.Debug, kernelName), h.sym.byID(id, buildid.Executable, kernelName))
	return h.search(bind, want{id: id}, slices.Values(places))
}

// holdsCode reports whether vaddr is in an executable segment of a vmlinux.
// Without that check, a stray small address would be named after a per-CPU
// variable.
func holdsCode(obj *objfile.File, vaddr uint64) bool {
	return slices.ContainsFunc(object.Of(obj).Segments(), func(p elf.ProgHeader) bool {
		return p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && vaddr-p.Vaddr < p.Memsz
	})
}
