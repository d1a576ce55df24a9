package locate

import (
	"cmp"
	"context"
	"io/fs"
	stdmaps "maps"
	"slices"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// Archive returns the origin of the recording in a. The manifest stands in for
// the search that was made on the profiled machine, with its refusals too.
func Archive(a *archive.Reader) Origin {
	o := &archived{
		reader: a, files: make(map[maps.DSO]*archive.File), contents: make(map[string]string),
		companions: make(map[companionKey]string), revised: make(map[Mapping]bool),
	}
	for i := range a.Manifest.Files {
		f := &a.Manifest.Files[i]
		o.files[unpackDSO(f.Recorded)] = f
		// A loaded binary is its file together with its debug files.
		contents := "archived " + a.Sum(f.Entry)
		for _, c := range f.Companions {
			contents += " " + a.Sum(c.Entry)
		}
		if o.contents[f.Entry] == "" {
			o.contents[f.Entry] = contents
		}
		for _, c := range f.Companions {
			entry := c.Entry
			c.Entry = ""
			o.companions[companionKey{o.contents[f.Entry], c}] = entry
		}
	}
	for _, r := range a.Manifest.Revisions {
		o.revised[Mapping{unpackDSO(r.Recorded), r.Time, r.Generation}] = true
	}
	return o
}

type archived struct {
	reader     *archive.Reader
	files      map[maps.DSO]*archive.File // the keys have no Kind
	contents   map[string]string          // by entry of a binary
	companions map[companionKey]string
	revised    map[Mapping]bool // the keys have no Kind
}

type companionKey struct {
	owner     string            // the binary's contents
	companion archive.Companion // without its Entry
}

func (a *archived) place(entry string) store.Place {
	reader := a.reader
	open := func(context.Context) (rootfs.File, error) { return reader.Open(entry) }
	return store.Place{Name: "archive:" + entry, Open: open, Contents: a.contents[entry]}
}

func (a *archived) file(dso maps.DSO) *archive.File {
	dso.Kind = 0
	if a.reader.Manifest.Version == 1 {
		dso.Revision = 0
	}
	return cmp.Or(a.files[dso], new(archive.File))
}

func (a *archived) Root() fs.FS { return a.reader.Root() }

func (*archived) Kinship(context.Context) Kinship { return Kinship{} }

func (*archived) Sealed() bool { return true }

func (a *archived) Revised(_ *Mapping, next Mapping) bool {
	// Maps that differ in nothing began one revision between them.
	next.DSO.Kind = 0
	defer delete(a.revised, next)
	return a.revised[next]
}

func (a *archived) Members(dso maps.DSO) (members []store.Member) {
	for _, m := range a.file(dso).Members {
		members = append(members, store.Member{Name: string(m.Name), Offset: m.Offset, Size: m.Size})
	}
	return members
}

func (a *archived) Kept(_ context.Context, dso maps.DSO) Kept {
	f := a.file(dso)
	finding := evidence.Finding{Verdict: evidence.Parse(f.Verdict), Fact: string(f.Evidence), Advice: string(f.Advice)}
	if f.Entry == "" {
		return Kept{Want: Want{Finding: finding}, Miss: unpackMiss(f.Miss)}
	}
	if finding.Verdict == 0 && dso.BuildID == "" {
		finding = evidence.Doubt("the archive does not say on what evidence it was accepted", "")
	}
	return Kept{Places: []store.Place{a.place(f.Entry)}, Want: Want{ID: dso.BuildID, Finding: finding}}
}

func (a *archived) KeptWith(owner store.Place, c object.Companion) []store.Place {
	if entry := a.companions[companionKey{owner.Contents, packCompanion(c)}]; entry != "" {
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

// Pack adds to an archive what was found for some bindings, or why nothing was.
func (f *Files) Pack(ctx context.Context, out *archive.Writer, bindings []*Binding) error {
	p := packer{out, make(map[store.Key]string)}
	for _, bind := range bindings {
		file := archive.File{Recorded: packDSO(bind.DSO), Listed: bind.Listed}
		// An address without a symbol asks for no lines, but a listing of a
		// function's code may.
		if b := f.WithLines(ctx, f.Binary(ctx, bind)); b == nil {
			file.Miss = PackMiss(bind.Miss)
		} else if err := p.addBinary(&file, b); err != nil {
			return err
		}
		file.Verdict, file.Evidence = bind.Finding.Verdict.String(), archive.Text(bind.Finding.Fact)
		if bind.Found() {
			file.Advice = archive.Text(bind.Finding.Advice)
		}
		file.Members = packMembers(f.members[bind.DSO])
		out.Manifest.Files = append(out.Manifest.Files, file)
	}
	// A zip file that is mapped has mostly no samples but those of its members.
	zips := slices.SortedFunc(stdmaps.Keys(f.members), CompareDSOs)
	for _, dso := range zips {
		if members := f.members[dso]; f.bindings[dso] == nil && members != nil {
			out.Manifest.Files = append(out.Manifest.Files, archive.File{Recorded: packDSO(dso), Members: packMembers(members)})
		}
	}
	for _, m := range f.mappings.later {
		out.Manifest.Revisions = append(out.Manifest.Revisions, archive.Revision{Recorded: packDSO(m.DSO), Time: m.Time, Generation: m.Generation})
	}
	return ctx.Err()
}

// CompareDSOs orders DSOs by path, and then by the rest.
func CompareDSOs(a, b maps.DSO) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.BuildID, b.BuildID), cmp.Compare(a.Inode, b.Inode),
		cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Kind, b.Kind))
}

func packDSO(dso maps.DSO) archive.Recorded {
	return archive.Recorded{Path: archive.Text(dso.Path), BuildID: dso.BuildID.String(), Inode: dso.Inode, Revision: dso.Revision}
}

func unpackDSO(r archive.Recorded) maps.DSO {
	id, _ := buildid.Parse(r.BuildID) // a malformed one matches no map that has one
	return maps.DSO{Path: string(r.Path), BuildID: id, Inode: r.Inode, Revision: r.Revision}
}

func packMembers(members []store.Member) (packed []archive.Member) {
	for _, m := range members {
		packed = append(packed, archive.Member{Name: archive.Text(m.Name), Offset: m.Offset, Size: m.Size})
	}
	return packed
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
	if b.HasLines() {
		p.out.SetModified(file.Entry, b.Source.Stamp.Modified)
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
