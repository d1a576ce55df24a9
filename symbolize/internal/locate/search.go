package locate

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// deletedSuffix ends the recorded name of a file that was removed.
const deletedSuffix = " (deleted)"

// A Query says which file is wanted, and where to look for it, in order.
type Query struct {
	Want   Want
	Places iter.Seq[store.Place]
}

// A candidate is what one place gave: a file and its verdict, or why it gave
// none. It is zero if nothing is there.
type candidate struct {
	handle  *store.Handle
	binary  *store.Binary
	finding evidence.Finding
	miss    miss.Miss
}

func refused(f evidence.Finding) candidate { return candidate{finding: f, miss: f.Miss()} }

// Search gives bind the first file that answers q, preferring a file with code to
// a debug file, and one that its stamp proves to one that it leaves in doubt. If
// there is none, it keeps in bind why the first candidate was refused.
func (f *Files) Search(ctx context.Context, bind *Binding, q Query) *store.Binary {
	var best candidate
	flawed := func(c candidate) bool {
		return c.binary.DebugOnly() || q.Want.Stamp && c.finding.Verdict != evidence.Proved
	}
	for p := range q.Places {
		c := f.try(ctx, bind.DSO, q.Want, p)
		if c.binary == nil {
			if bind.Miss.Reason == 0 {
				bind.Miss, bind.Finding = c.miss, c.finding
			}
			bind.awaited = bind.awaited || p.Remote
			continue
		}
		if best.binary == nil {
			best = c
		}
		if !flawed(c) {
			best = c
			break
		}
	}
	if best.binary != nil {
		bind.handle, bind.Finding, bind.Miss, bind.query = best.handle, best.finding, miss.Miss{}, q
	}
	return best.binary
}

// SearchOrigin is like Search for the file that the origin itself has for bind.
func (f *Files) SearchOrigin(ctx context.Context, bind *Binding) *store.Binary {
	kept := f.Origin.Kept(ctx, bind.DSO)
	bind.Miss, bind.Finding = kept.Miss, evidence.Finding{}
	if kept.Miss.Reason != 0 {
		bind.Finding = kept.Want.Finding
	}
	return f.Search(ctx, bind, Query{kept.Want, slices.Values(kept.Places)})
}

// try holds the file at p against what is wanted.
func (f *Files) try(ctx context.Context, dso maps.DSO, want Want, p store.Place) candidate {
	c := candidate{finding: want.Finding}
	subject := func(name string) string {
		if name == dso.Path {
			return "the file"
		}
		return name
	}
	c.handle, c.binary = f.Store.Loaded(ctx, p)
	if c.binary == nil {
		src, err := f.Store.Open(ctx, p)
		switch {
		case store.Absent(err):
			return candidate{}
		case err != nil && p.Contents != "" && !p.Remote:
			return candidate{miss: miss.Miss{Reason: miss.NoFile, Text: err.Error()}} // it is there, but cannot be unpacked
		case err != nil:
			return candidate{miss: miss.Miss{Reason: miss.NoFile, Text: fmt.Sprintf("%v; %s", err, f.supplyAdvice(want.ID))}}
		case want.Stamp:
			c.finding = f.judgeStamp(subject(src.Name), dso, src.Stamp)
		}
		if c.finding.Verdict == evidence.Refuted {
			src.Release()
			return refused(c.finding)
		}
		c.handle, c.binary, err = f.Store.Load(ctx, src, strings.TrimSuffix(dso.Path, deletedSuffix))
		if err != nil {
			return candidate{miss: miss.Miss{Reason: miss.BadFile, Text: fmt.Sprintf("cannot read %s: %v; %s", subject(src.Name), err, f.supplyAdvice(want.ID))}}
		}
		p = src.Place
	}
	switch id := c.binary.ID; {
	case want.ID == "":
		c.finding = cmp.Or(c.finding, vouched)
	case id.Matches(want.ID):
		c.finding = cmp.Or(c.finding, idRecorded)
	default:
		has := "no build ID"
		if id != "" {
			has = "build ID " + id.String()
		}
		return refused(evidence.Refute(miss.WrongBuildID, fmt.Sprintf("%s has %s, but the recording has %s", subject(p.Name), has, want.ID), f.supplyAdvice(want.ID)))
	}
	return c
}

// BindNamed returns the binding of a file of this machine that the user named.
func (f *Files) BindNamed(ctx context.Context, name string) (*Binding, buildid.ID, error) {
	p := store.OnDisk(name)
	src, err := f.Store.Open(ctx, p)
	if err != nil {
		return nil, "", err
	}
	h, b, err := f.Store.Load(ctx, src, p.Path)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", name, err)
	}
	return &Binding{DSO: maps.DSO{Path: name}, handle: h, query: Query{Want{ID: b.ID}, slices.Values([]store.Place{p})}}, b.ID, nil
}

// seek looks for the program, the library or the vDSO of bind.
func (f *Files) seek(ctx context.Context, bind *Binding) {
	switch {
	case f.SearchOrigin(ctx, bind) != nil:
	case bind.DSO.Kind == maps.VDSO:
		f.seekVDSO(ctx, bind)
	default:
		f.seekFile(ctx, bind)
	}
}

// inTree returns the place of a recorded path in root.
func inTree(root fs.FS, recorded string) store.Place {
	return atPath(recorded, func(name string) store.Place { return store.InTree(root, name) })
}

func (f *Files) seekFile(ctx context.Context, bind *Binding) {
	dso, root := bind.DSO, f.Origin.Root()
	want, refutedID := f.want(ctx, dso)
	name, deleted := strings.CutSuffix(dso.Path, deletedSuffix)
	// With no ID, only the inode can tell one build at a path from another.
	// Not so for a deleted file, since the next one often gets its number.
	doubtful := want.ID == "" && (deleted || (!want.Stamp || dso.Inode == 0) && len(f.Facts.BuildIDs()[dso.Path]) > 1)
	if refutedID.Verdict != 0 {
		bind.Miss, bind.Finding = refutedID.Miss(), refutedID
	}
	places := func(yield func(store.Place) bool) {
		if path.IsAbs(name) && !doubtful && refutedID.Verdict == 0 && !yield(inTree(root, name)) {
			return
		}
		for p := range f.processPlaces(bind.pid, dso, want) {
			if !yield(p) {
				return
			}
		}
		slices.Values(f.Paths.OfBuild(want.ID, name))(yield)
	}
	switch b := f.Search(ctx, bind, Query{want, places}); {
	case b != nil, bind.Miss.Reason != 0:
	case doubtful && deleted:
		bind.Miss = miss.Miss{Reason: miss.NoFile, Text: "the file was deleted, and the recording has no build ID for it; " +
			"record with --buildid-mmap, or read the recording while the process runs"}
	case doubtful:
		bind.Miss = miss.Miss{Reason: miss.ChangedFile, Text: "the recording has several builds at this path and does not say which ran; record with --buildid-mmap"}
	case !path.IsAbs(name) && f.Facts.Bare && want.ID != "":
		step := cmp.Or(f.Paths.Untried("DebugDirs", "Finder"), "adding it to a debug directory")
		bind.Miss = miss.Miss{Reason: miss.NoFile, Text: "no file with its build ID was found; try " + step}
	case !path.IsAbs(name) && f.Facts.Bare:
		bind.Miss = miss.Miss{Reason: miss.NoFile, Text: "the map has neither an absolute path nor a build ID to find its file by"}
	case !path.IsAbs(name) || strings.HasPrefix(name, "//"):
		bind.Miss = miss.Miss{Reason: miss.NoFile, Text: "no file holds this memory, or the kernel could not give its path"}
	default:
		bind.Miss = f.notFound(want)
	}
}

func (f *Files) notFound(want Want) miss.Miss {
	return miss.Miss{Reason: miss.NoFile, Text: "file not found; " + f.supplyAdvice(want.ID)}
}
