package symbolize

import (
	"cmp"
	"context"
	stdmaps "maps"
	"slices"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
)

// A File says what was found for a program, a library, the kernel, a module, or a
// process's JIT code.
type File struct {
	Path    string     // as recorded
	BuildID buildid.ID // the recording's or else the found file's; may be empty

	// Found is where its symbols were found, and Debug where its separate
	// debug file was, if anywhere. They are text for people, most often paths.
	Found, Debug string

	Reason Reason // why Found is empty; a Warning says more

	// Verdict is that on the file that was found, or else on the one that was
	// refused. Evidence gives its grounds, as text for people.
	Verdict  Verdict
	Evidence string
}

// Files looks for the files that have a build ID in the recording's header, and
// describes them together with all others that the samples read so far lie in.
// The kernel comes first, then the rest by path, and then the jitdumps and perf
// maps; on a live stream, only those of processes that have not exited. Call it before Close.
func (r *Reader) Files() []File {
	if r.unmade() {
		return nil
	}
	ctx, n := r.samples.ctx, r.samples.table.native
	n.bindListed(ctx)
	var files []File
	for _, bind := range n.bindings() {
		files = append(files, n.describe(ctx, bind))
	}
	for _, s := range r.samples.state.JIT.Sources() {
		f := File{Path: s.Path, Reason: Reason(s.Reason), Verdict: Verdict(s.Verdict), Evidence: s.Fact}
		if f.Reason == 0 {
			f.Found = s.Found
		}
		files = append(files, f)
	}
	return slices.Compact(files)
}

// bindings returns what has been sought so far: vmlinux first, and the rest by path.
func (n native) bindings() []*locate.Binding {
	vmlinux, list := n.kernel.Bindings()
	list = slices.AppendSeq(list, n.files.Bindings())
	slices.SortFunc(list, func(x, y *locate.Binding) int { return locate.CompareDSOs(x.DSO, y.DSO) })
	if vmlinux != nil {
		list = slices.Insert(list, 0, vmlinux)
	}
	return list
}

// bindListed looks for the files in the table of build IDs that no sample has
// led to.
func (n native) bindListed(ctx context.Context) {
	facts := n.files.Facts
	bound := make(map[string]bool)
	for _, bind := range n.bindings() {
		bound[bind.DSO.Path] = bind.DSO.Kind != maps.Kernel
	}
	ids := facts.BuildIDs()
	for _, path := range slices.Sorted(stdmaps.Keys(ids)) {
		if bound[path] && len(ids[path]) == 1 || path == facts.KernelEntry().Path {
			continue
		}
		for _, id := range ids[path] {
			dso := &maps.DSO{Path: path, BuildID: id, Kind: maps.KindOf(path)}
			if dso.Kind == maps.File && locate.IsModule(path) {
				dso.Kind = maps.Module
				n.kernel.Module(ctx, dso)
			} else {
				n.files.BindListed(ctx, dso)
			}
		}
	}
	if facts.KernelID() != "" && !n.kernel.Vmlinux(ctx).Found() {
		n.kernel.Symbols(ctx)
	}
}

func (n native) describe(ctx context.Context, bind *locate.Binding) File {
	f := File{Path: bind.DSO.Path, BuildID: n.files.Facts.BuildID(bind.DSO)}
	isKernel := bind.DSO.Kind == maps.Kernel
	if isKernel {
		f.BuildID = n.files.Facts.KernelID()
	}
	b := n.files.WithLines(ctx, n.files.Binary(ctx, bind))
	finding := bind.Finding
	switch {
	case b != nil:
		debug, _ := b.DebugFile()
		f.BuildID, f.Found, f.Debug = cmp.Or(f.BuildID, b.ID), b.Source.Name, debug.Name
	case bind.Listed || isKernel && n.kernel.Symbols(ctx).Table != nil:
		f.Found, finding = n.kernel.Symbols(ctx).Source.Name, n.kernel.Symbols(ctx).Finding
	case isKernel:
		f.Reason, finding = Reason(n.kernel.Miss(ctx).Reason), cmp.Or(n.kernel.Symbols(ctx).Finding, finding)
	default:
		f.Reason = Reason(bind.Miss.Reason)
	}
	f.Verdict, f.Evidence = Verdict(finding.Verdict), finding.Fact
	return f
}
