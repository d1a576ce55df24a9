package kernel

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/running"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// Vmlinux returns the binding of the kernel's ELF file, which it seeks at the
// first call. The file counts as found only if it is usable.
func (k *Kernel) Vmlinux(ctx context.Context) *locate.Binding {
	if k.vmlinux != nil {
		return k.vmlinux
	}
	bind := &locate.Binding{DSO: maps.DSO{Path: locate.KernelName, Kind: maps.Kernel}}
	k.vmlinux = bind
	switch {
	case k.VmlinuxFile != "":
		k.openNamedVmlinux(ctx, bind)
	case k.files.SearchOrigin(ctx, bind) == nil && k.Kallsyms == nil: // else the user has chosen
		k.seekVmlinux(ctx, bind)
	}
	b := k.files.Binary(ctx, bind)
	if b != nil {
		slide, why := k.slideOf(ctx, b)
		switch {
		case why.Reason != 0:
			bind.Refuse(why)
		case k.files.Facts.KernelID() == "" && k.VmlinuxFile != "":
			finding := k.judgeSize(k.VmlinuxFile, k.lookupIn(ctx, b), slide)
			if finding.Verdict == evidence.Refuted {
				bind.Refuse(finding.Miss())
			}
			bind.Finding = finding
			finding.Warn(k.files.Warn, miss.WarnFile, locate.KernelName)
		}
		k.slide = slide
	}
	switch {
	case bind.Found():
	case bind.Miss.Reason == miss.BadFile && (b != nil || k.VmlinuxFile != ""): // a search also meets images that boot
		k.files.Warn(miss.WarnDamage, locate.KernelName, errors.New(bind.Miss.Text))
	case k.VmlinuxFile != "" && bind.Miss.Reason != miss.HiddenKernel:
		k.files.Warn(miss.WarnFile, locate.KernelName, errors.New(bind.Miss.Text))
	}
	return bind
}

// slideOf returns by how much KASLR moved the kernel that b describes.
func (k *Kernel) slideOf(ctx context.Context, b *store.Binary) (uint64, miss.Miss) {
	text := &k.files.Facts.Kernel
	if err := b.Damage(); err != nil {
		return 0, miss.Miss{Reason: miss.BadFile, Text: fmt.Sprintf("%s is cut or damaged: %v; give a whole copy", b.Source.Name, err)}
	}
	addr := text.RefAddr
	if addr == 0 && k.Symbols(ctx).sameBoot() {
		addr, _ = k.Symbols(ctx).Addr(text.RefName())
	}
	if addr == 0 {
		return 0, hiddenInRecording
	}
	linked, ok := k.refAddr(k.lookupIn(ctx, b))
	if !ok {
		return 0, miss.Miss{Reason: miss.NoKernel, Text: fmt.Sprintf("%s has no symbol %s; give an unstripped vmlinux", b.Source.Name, text.RefName())}
	}
	return addr - linked, miss.Miss{}
}

func (k *Kernel) lookupIn(ctx context.Context, b *store.Binary) lookup {
	return func(name string) (uint64, bool) { return k.files.Lookup(ctx, b, name) }
}

func (k *Kernel) openNamedVmlinux(ctx context.Context, bind *locate.Binding) {
	b := k.search(ctx, bind, k.files.Facts.KernelID(), []store.Place{store.OnDisk(k.VmlinuxFile)})
	switch {
	case bind.Miss.Reason == miss.BadFile:
		cause, _, _ := strings.Cut(bind.Miss.Text, "; ")
		bind.Miss.Text = cause + "; give a whole vmlinux, not the vmlinuz that boots"
	case b == nil && bind.Miss.Reason == 0:
		bind.Miss = miss.Miss{Reason: miss.NoFile, Text: k.VmlinuxFile + " is gone"}
	}
}

func (k *Kernel) seekVmlinux(ctx context.Context, bind *locate.Binding) {
	facts, paths := k.files.Facts, &k.files.Paths
	id := facts.KernelID()
	if id == "" && k.ranThisBoot(ctx) {
		id = running.KernelID()
	}
	if id == "" {
		return
	}
	// The release only suggests names; the build ID decides.
	release := facts.Info().Release
	names := []string{
		"/boot/vmlinux-" + release, "/lib/modules/" + release + "/vmlinux", "/lib/modules/" + release + "/build/vmlinux",
		"/vmlinux", "/boot/vmlinux",
	}
	if recorded := facts.KernelEntry().Path; path.IsAbs(recorded) {
		names = append(names, recorded)
	}
	places := paths.InDebugDirs(id, names...)
	for _, name := range names {
		places = append(places, store.InTree(k.files.Origin.Root(), name))
	}
	// A server's "executable" for a kernel may be the image that boots.
	places = append(places, paths.ByID(id, buildid.Debug, locate.KernelName), paths.ByID(id, buildid.Executable, locate.KernelName))
	k.search(ctx, bind, id, places)
}

func (k *Kernel) search(ctx context.Context, bind *locate.Binding, id buildid.ID, places []store.Place) *store.Binary {
	return k.files.Search(ctx, bind, locate.Query{Want: locate.Want{ID: id}, Places: slices.Values(places)})
}

// holds reports whether vaddr is in a segment of a vmlinux that has the given flag.
// Without that check, a stray small address would be named after a per-CPU
// variable.
func holds(b *store.Binary, vaddr uint64, flag elf.ProgFlag) bool {
	return slices.ContainsFunc(b.Segments(), func(p elf.ProgHeader) bool {
		return p.Type == elf.PT_LOAD && p.Flags&flag != 0 && vaddr-p.Vaddr < p.Memsz
	})
}
