package locate

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/internal/unpack"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/kallsyms"
)

// Facts are what a recording says about the machine that it came from. Every
// source of names is held against them.
type Facts struct {
	Info   func() *perfdata.Info
	Dir    string // the recording's directory, if it is one
	Times  *evidence.Recording
	Bare   bool // there is no recording, and the caller gives maps of this machine
	Kernel KernelText

	ids      map[string][]buildid.ID // by path
	listed   map[string]int          // how many entries each path has
	kernelID perfdata.BuildID
	taken    int // how many entries of Info.BuildIDs are in ids
}

// KernelName is what perf calls the kernel's own text.
const KernelName = "[kernel.kallsyms]"

// IsKernel reports whether a recorded name is that of the kernel's own text.
func IsKernel(name string) bool { return strings.HasPrefix(name, KernelName[:len(KernelName)-1]) }

// IsModule reports whether a name in the kernel's address space is a module's:
// the path of its file, or "[name]".
func IsModule(name string) bool {
	return strings.HasPrefix(name, "[") || path.Ext(unpack.TrimExt(name)) == ".ko"
}

// maxIDsPerPath bounds the builds that are told apart at one path.
const maxIDsPerPath = 256

// AddBuildID adds an entry to the recording's table of build IDs.
func (f *Facts) AddBuildID(e perfdata.BuildID) {
	if strings.Trim(string(e.ID), "\x00") == "" || records.IsGuest(e.Mode) {
		return
	}
	// perf lists the kernel under the path of the vmlinux that it found.
	if e.Mode == perfdata.ModeKernel && f.kernelID.ID == "" && (IsKernel(e.Path) || !IsModule(e.Path) && strings.HasPrefix(e.Path, "/")) {
		f.kernelID = e
	}
	if ids := f.ids[e.Path]; !slices.Contains(ids, e.ID) && len(ids) < maxIDsPerPath {
		if f.ids == nil {
			f.ids = make(map[string][]buildid.ID)
		}
		f.ids[e.Path] = append(ids, e.ID)
	}
}

// BuildIDs returns the table of build IDs so far, by path.
func (f *Facts) BuildIDs() map[string][]buildid.ID {
	for all := f.Info().BuildIDs; f.taken < len(all); f.taken++ {
		f.AddBuildID(all[f.taken])
		if f.listed == nil {
			f.listed = make(map[string]int)
		}
		f.listed[all[f.taken].Path]++
	}
	return f.ids
}

// BuildID returns the build ID of dso, if the recording leaves no doubt about it.
func (f *Facts) BuildID(dso maps.DSO) buildid.ID {
	if ids := f.BuildIDs()[dso.Path]; dso.BuildID == "" && len(ids) == 1 {
		return ids[0]
	}
	return dso.BuildID
}

// KernelEntry returns the kernel's entry in the table of build IDs, if it has one.
func (f *Facts) KernelEntry() perfdata.BuildID {
	f.BuildIDs()
	return f.kernelID
}

// KernelID returns the build ID of the kernel, if the recording gives it.
func (f *Facts) KernelID() buildid.ID {
	if m := f.Kernel.Map; m != nil && m.DSO.BuildID != "" {
		return m.DSO.BuildID
	}
	return f.KernelEntry().ID
}

// is64Bit reports whether the kernel is known to have 64-bit addresses.
func (f *Facts) is64Bit() bool {
	arch := f.Info().Arch
	if m := f.Kernel.Map; arch == "" && m != nil {
		return m.Start >= 1<<32
	}
	return strings.Contains(arch, "64") || arch == "s390x"
}

// KernelText is where the kernel's own code was.
type KernelText struct {
	Map *maps.Map // nil until the recording gives it
	// Ref names the symbol that ties the addresses to those of vmlinux or of
	// another boot, and RefAddr is where it was; 0 if that was hidden.
	Ref     string
	RefAddr uint64
}

// RefName returns Ref, or the usual symbol if the recording names none.
func (k *KernelText) RefName() string { return cmp.Or(k.Ref, "_text") }

// StartsAt reports whether a kallsyms has the reference symbol where it was.
func (k *KernelText) StartsAt(table *kallsyms.Table) bool {
	addr, ok := table.Addr(k.RefName())
	return ok && addr == k.RefAddr
}

// EndsAt reports whether the kernel's map ends where perf ends it: at _etext or,
// since version 6.7, at _edata. The addresses that find gives are moved by slide.
func (k *KernelText) EndsAt(find func(name string) (uint64, bool), slide uint64) bool {
	for _, name := range [...]string{"_etext", "_edata"} {
		if addr, ok := find(name); ok && k.Map != nil && addr+slide == k.Map.Start+k.Map.Size {
			return true
		}
	}
	return false
}
