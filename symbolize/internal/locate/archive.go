package locate

import (
	"cmp"
	"context"
	"io/fs"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// Archive returns the origin of the recording in a. The manifest stands in for
// the search that was made on the profiled machine, with its refusals too.
func Archive(a *archive.Reader) Origin {
	o := &archived{a, make(map[maps.DSO]*archive.File), make(map[companionKey]string)}
	for i := range a.Manifest.Files {
		f := &a.Manifest.Files[i]
		id, _ := buildid.Parse(f.BuildID) // a malformed one matches no map that has one
		o.files[maps.DSO{Path: string(f.Path), BuildID: id, Inode: f.Inode}] = f
		for _, c := range f.Companions {
			entry := c.Entry
			c.Entry = ""
			o.companions[companionKey{o.place(f.Entry).Name, c}] = entry
		}
	}
	return o
}

type archived struct {
	reader     *archive.Reader
	files      map[maps.DSO]*archive.File // the keys have no Kind
	companions map[companionKey]string
}

type companionKey struct {
	owner     string            // the binary's place
	companion archive.Companion // without its Entry
}

func (a *archived) place(entry string) store.Place {
	return store.Place{Name: "archive:" + entry, Open: func(context.Context) (rootfs.File, error) { return a.reader.Open(entry) }}
}

func (a *archived) file(dso maps.DSO) *archive.File {
	dso.Kind = 0
	return cmp.Or(a.files[dso], new(archive.File))
}

func (a *archived) Root() fs.FS { return a.reader.Root() }

func (*archived) Kinship(context.Context) Kinship { return Kinship{} }

func (a *archived) Kept(_ context.Context, dso maps.DSO) ([]store.Place, buildid.ID, miss.Miss) {
	f := a.file(dso)
	if f.Entry == "" {
		return nil, "", unpackMiss(f.Miss)
	}
	return []store.Place{a.place(f.Entry)}, dso.BuildID, miss.Miss{}
}

func (a *archived) KeptWith(owner string, c object.Companion) []store.Place {
	if entry := a.companions[companionKey{owner, packCompanion(c)}]; entry != "" {
		return []store.Place{a.place(entry)}
	}
	return nil
}

func (a *archived) Kallsyms(context.Context) ([]Kallsyms, miss.Miss) {
	switch k := a.reader.Manifest.Kallsyms; {
	case k == nil:
		return nil, miss.Miss{}
	case k.Entry == "":
		return nil, unpackMiss(k.Miss)
	default:
		describes := func(module maps.DSO) bool { return a.file(module).Listed }
		return []Kallsyms{{Place: a.place(k.Entry), Vouched: k.Vouched, Describes: describes}}, miss.Miss{}
	}
}

func (*archived) Advice(id buildid.ID) string {
	if id == "" {
		return "make the archive on a machine that has it"
	}
	return "try Options.DebugDirs, or make the archive on a machine that has it"
}

// Pack adds to an archive what was found for some bindings, or why nothing was.
func (f *Files) Pack(ctx context.Context, out *archive.Writer, bindings []*Binding) error {
	p := packer{out, make(map[store.Key]string)}
	for _, bind := range bindings {
		dso := bind.DSO
		file := archive.File{Path: archive.Text(dso.Path), BuildID: dso.BuildID.String(), Inode: dso.Inode, Listed: bind.Listed}
		// An address without a symbol asks for no lines, but a listing of a
		// function's code may.
		if b := f.WithLines(ctx, f.Binary(ctx, bind)); b == nil {
			file.Miss = PackMiss(bind.Miss)
		} else if err := p.addBinary(&file, b); err != nil {
			return err
		}
		out.Manifest.Files = append(out.Manifest.Files, file)
	}
	return ctx.Err()
}

// A packer adds files to an archive, each once.
type packer struct {
	out     *archive.Writer
	entries map[store.Key]string
}

func (p *packer) addBinary(file *archive.File, b *store.Binary) (err error) {
	file.Entry, err = p.add(b.Source, string(file.Path))
	if err != nil {
		return err
	}
	for _, c := range b.Companions() {
		packed := packCompanion(c.Companion)
		packed.Entry, err = p.add(c.Source, cmp.Or(c.Name, string(file.Path)+"."+packed.Kind))
		if err != nil {
			return err
		}
		file.Companions = append(file.Companions, packed)
	}
	return nil
}

func (p *packer) add(src store.Source, name string) (entry string, err error) {
	entry = p.entries[src.Key()]
	if entry == "" {
		entry, err = p.out.AddFile(name, src.Reader())
		p.entries[src.Key()] = entry
	}
	return entry, err
}

var companionKinds = [...]string{object.DebugFile: "debug", object.AltFile: "alt", object.DWOFile: "dwo", object.DWPFile: "dwp"}

func packCompanion(c object.Companion) archive.Companion {
	return archive.Companion{Kind: companionKinds[c.Kind], Name: archive.Text(c.Name), Dir: archive.Text(c.Dir), BuildID: c.BuildID.String()}
}

// PackMiss returns m as a manifest has it.
func PackMiss(m miss.Miss) archive.Miss {
	return archive.Miss{Reason: m.Reason.String(), Problem: archive.Text(m.Text)}
}

func unpackMiss(m archive.Miss) miss.Miss {
	if m.Reason == "" {
		return miss.Miss{}
	}
	return miss.Miss{Reason: miss.Parse(m.Reason), Text: string(m.Problem)}
}
