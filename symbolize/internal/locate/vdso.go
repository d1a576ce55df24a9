package locate

import (
	"context"
	"slices"
	"strconv"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/running"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// vdso32 is perf's name for the vDSO of a 32-bit process on a 64-bit kernel.
const vdso32 = "[vdso32]"

var ofRunningKernel = evidence.Prove("it belongs to the running kernel, which is the recorded one")

// seekVDSO looks for the image of the vDSO, which belongs to one build of the
// kernel and to one word size.
func (f *Files) seekVDSO(ctx context.Context, bind *Binding) {
	id, release := f.Facts.BuildID(bind.DSO), f.Facts.Info().Release
	kin, narrow := f.Origin.Kinship(ctx), bind.DSO.Path == vdso32
	installed := func(file string) string { return "/lib/modules/" + release + "/vdso/" + file }
	var places []store.Place
	want := Want{ID: id}
	if narrow && kin.Kernel {
		// The kernel shows this image only to 32-bit processes.
		pid := bind.pid
		places = append(places, store.InMemory("the vDSO of process "+strconv.Itoa(pid), func() []byte { return running.VDSO32(pid) }))
		if id == "" {
			want.Finding = ofRunningKernel
		}
	}
	if id != "" {
		places = append(places, f.Paths.ByID(id, buildid.VDSO, bind.DSO.Path))
		for _, file := range [...]string{"vdso64.so", "vdso32.so", "vdso.so"} {
			places = append(places, store.InTree(f.Origin.Root(), installed(file)))
			places = append(places, f.Paths.InDebugDirs("", installed(file))...)
		}
		places = append(places, f.Paths.OfBuild(id, bind.DSO.Path)...)
	}
	b := f.Search(ctx, bind, Query{want, slices.Values(places)})
	// Meeting the vDSO of another kernel is no news.
	if b != nil || bind.Miss.Reason == miss.BadFile {
		return
	}
	const notFound = "the vDSO of the recorded kernel was not found; "
	text := notFound + "run perfsym archive on the profiled machine"
	switch {
	case narrow && kin.Kernel:
		text = "the kernel shows its 32-bit vDSO only to 32-bit processes, and this one has ended or may not be read; " +
			"read the recording while it runs"
	case f.Origin.Sealed() && bind.Miss.Reason != 0:
		return // the archive says what its maker found
	case f.Facts.Bare && id == "":
		text = "the map has no build ID, so nothing shows which kernel's vDSO it is"
	case f.Facts.Bare:
		text = "no vDSO with its build ID was found; try Options.DebugDirs"
	case kin.Files:
		text = notFound + "another kernel runs now, so record again"
	}
	if id != "" { // without one, an installed file cannot be checked
		text += f.OrKernelPackage()
	}
	bind.Miss, bind.Finding = miss.Miss{Reason: miss.NoFile, Text: text}, evidence.Finding{}
}
