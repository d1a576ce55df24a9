package symbolize

import (
	"cmp"
	"context"
	"slices"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A bundle is an archive in use. Its manifest stands in for the search that was
// made on the profiled machine, with the refusals too.
type bundle struct {
	*archive.Reader
	files      map[maps.DSO]*archive.File // the keys have no Kind
	companions map[companionKey]string
}

type companionKey struct {
	owner     string            // the binary's place
	companion archive.Companion // without its Entry
}

// openArchive returns a Reader of the recording in a, which it takes over.
func openArchive(ctx context.Context, a *archive.Reader, o *Options) (*Reader, error) {
	opts := o.unshared()
	// What the user names still counts, but not what happens to be installed.
	opts.Root, opts.Finder = a.Root(), buildid.Chain()
	data, err := a.Recording(nil)
	if err != nil {
		a.Close()
		return nil, err
	}
	r, err := newReader(ctx, data, a.Recording, jit.Config{}, &opts)
	if err != nil {
		a.Close()
		return nil, err
	}
	r.sym.archive = newBundle(a)
	return r, nil
}

func newBundle(a *archive.Reader) *bundle {
	b := &bundle{a, make(map[maps.DSO]*archive.File), make(map[companionKey]string)}
	for i := range a.Manifest.Files {
		f := &a.Manifest.Files[i]
		id, _ := buildid.Parse(f.BuildID) // a malformed one matches no map that has one
		b.files[maps.DSO{Path: string(f.Path), BuildID: id, Inode: f.Inode}] = f
		for _, c := range f.Companions {
			entry := c.Entry
			c.Entry = ""
			b.companions[companionKey{b.place(f.Entry).name, c}] = entry
		}
	}
	return b
}

func (a *bundle) place(entry string) place {
	return place{name: "archive:" + entry, open: func(context.Context) (rootfs.File, error) { return a.Open(entry) }}
}

func (a *bundle) file(dso maps.DSO) *archive.File {
	dso.Kind = 0
	return cmp.Or(a.files[dso], new(archive.File))
}

// locate gives bind the file that the archive has for it, or the reason why it
// has none.
func (a *bundle) locate(h *host, bind *binding) *binary {
	if bind.dso.Kind == maps.Kernel && h.sym.opts.Vmlinux != "" {
		return nil
	}
	f := a.file(bind.dso)
	if f.Entry == "" {
		bind.miss = unarchived(f.Miss)
		return nil
	}
	return h.search(bind, want{id: bind.dso.BuildID}, slices.Values([]place{a.place(f.Entry)}))
}

// lists reports whether the archive's kallsyms describes a module.
func (a *bundle) lists(dso maps.DSO) bool { return a.file(dso).Listed }

func (a *bundle) companionPlaces(owner string, c objfile.Companion) []place {
	if entry := a.companions[companionKey{owner, archivedCompanion(c)}]; entry != "" {
		return []place{a.place(entry)}
	}
	return nil
}

var companionKinds = map[objfile.CompanionKind]string{
	objfile.DebugFile: "debug", objfile.AltFile: "alt", objfile.DWOFile: "dwo", objfile.DWPFile: "dwp",
}

func archivedCompanion(c objfile.Companion) archive.Companion {
	return archive.Companion{Kind: companionKinds[c.Kind], Name: archive.Text(c.Name), Dir: archive.Text(c.Dir), BuildID: c.BuildID.String()}
}

func (a *bundle) listSources() []listSource {
	if k := a.Manifest.Kallsyms; k != nil && k.Entry != "" {
		return []listSource{{place: a.place(k.Entry), vouched: k.Vouched}}
	}
	return nil
}

// kernelMiss returns why the archive has no kallsyms, if it says.
func (a *bundle) kernelMiss() miss {
	if k := a.Manifest.Kallsyms; k != nil {
		return unarchived(k.Miss)
	}
	return miss{}
}

func unarchived(m archive.Miss) miss {
	if m.Reason == "" {
		return miss{}
	}
	reason := NoFile // for one that a later version wrote
	if i := slices.Index(reasonNames[:], m.Reason); i > 0 {
		reason = Reason(i)
	}
	return miss{reason, string(m.Problem)}
}
