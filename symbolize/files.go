package symbolize

import (
	"cmp"
	"maps"
	"slices"

	"github.com/perfsym/perfsym/buildid"
	perfmaps "github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A File says what was found for a program, a library, the kernel or a module.
type File struct {
	Path    string     // as recorded
	BuildID buildid.ID // the recording's or else the found file's; may be empty

	// Found is where its symbols were found, and Debug where its separate
	// debug file was, if anywhere. They are text for people, most often paths.
	Found, Debug string

	Reason Reason // why Found is empty; a Warning says more
}

// Files looks for the files that have a build ID in the recording's header, and
// describes them together with all others that the samples read so far lie in.
// The kernel comes first, then the rest by path. Call it before Close.
func (r *Reader) Files() []File {
	h := r.frames.host
	h.bindListed()
	var files []File
	for _, bind := range h.usedBindings() {
		files = append(files, h.describe(bind))
	}
	return slices.Compact(files)
}

// bindListed looks for the files in the table of build IDs that no sample has
// led to.
func (h *host) bindListed() {
	ids := h.table()
	bound := make(map[string]bool)
	for dso := range h.bindings {
		bound[dso.Path] = true
	}
	for _, path := range slices.Sorted(maps.Keys(ids.byPath)) {
		if bound[path] && len(ids.byPath[path]) == 1 || path == ids.kernel.Path {
			continue
		}
		for _, id := range ids.byPath[path] {
			dso := &perfmaps.DSO{Path: path, BuildID: id, Kind: perfmaps.KindOf(path)}
			if dso.Kind == perfmaps.File && isModule(path) {
				dso.Kind = perfmaps.Module
			}
			h.bind(-1, &perfmaps.Map{Start: 1 << 32, DSO: dso})
		}
	}
	if h.kernelID() != "" && h.vmlinux().entry == nil {
		h.list()
	}
}

func (h *host) describe(bind *binding) File {
	f := File{Path: bind.dso.Path, BuildID: h.table().of(bind.dso)}
	why := bind.miss
	if bind.dso.Kind == perfmaps.Kernel {
		f.BuildID = h.kernelID()
	}
	switch b := h.binary(bind); {
	case b != nil:
		f.BuildID, f.Found = cmp.Or(f.BuildID, b.id), b.src.name
		b.withLines() // looks for the debug file
		for _, c := range b.accepted() {
			if c.Kind == objfile.DebugFile {
				f.Debug = c.src.name
			}
		}
	case bind.listed != 0 || bind.dso.Kind == perfmaps.Kernel && h.list().Table != nil:
		f.Found = h.list().name
	case bind.dso.Kind == perfmaps.Kernel:
		why = h.kernelMiss()
	}
	if f.Found == "" {
		f.Reason = why.reason
	}
	return f
}
