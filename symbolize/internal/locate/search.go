package locate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// DeletedSuffix ends the recorded name of a file that was removed.
const DeletedSuffix = " (deleted)"

// A Query says which file is wanted, and where to look for it, in order.
type Query struct {
	Want   Want
	Places iter.Seq[store.Place]
}

// Search gives bind the first file that answers q, preferring a file with code to
// a debug file. If there is none, it keeps in bind.Miss why the first candidate
// was refused.
func (f *Files) Search(ctx context.Context, bind *Binding, q Query) (found *store.Binary) {
	for p := range q.Places {
		h, b, why := f.try(ctx, bind.DSO, q.Want, p)
		if b == nil {
			bind.Miss = cmp.Or(bind.Miss, why)
			continue
		}
		if found == nil || !b.DebugOnly() {
			bind.handle, found = h, b
		}
		if !b.DebugOnly() {
			break
		}
	}
	if found != nil {
		bind.Miss, bind.query = miss.Miss{}, q
	}
	return found
}

// SearchOrigin is like Search for the file that the origin itself has for bind.
func (f *Files) SearchOrigin(ctx context.Context, bind *Binding) *store.Binary {
	places, id, why := f.Origin.Kept(ctx, bind.DSO)
	bind.Miss = why
	return f.Search(ctx, bind, Query{Want{ID: id}, slices.Values(places)})
}

// try returns the file at p if it is the wanted one. The miss is zero if there
// is no file at all.
func (f *Files) try(ctx context.Context, dso maps.DSO, want Want, p store.Place) (*store.Handle, *store.Binary, miss.Miss) {
	advice := f.Origin.Advice(want.ID)
	src, err := f.Store.Open(ctx, p)
	switch {
	case store.Absent(err):
		return nil, nil, miss.Miss{}
	case err != nil:
		return nil, nil, miss.Miss{Reason: miss.NoFile, Text: fmt.Sprintf("%v; %s", err, advice)}
	}
	subject := "the file"
	if src.Name != dso.Path {
		subject = src.Name
	}
	if want.ID == "" && want.Inode != 0 && f.changed(src.Info, want.Inode) {
		src.Release()
		return nil, nil, miss.Miss{Reason: miss.ChangedFile, Text: subject + " is not the one that was mapped, and the recording has no build ID for it; " +
			"give the right one with Options.Root, or record with --buildid-mmap"}
	}
	h, b, err := f.Store.Load(src, strings.TrimSuffix(dso.Path, DeletedSuffix))
	switch {
	case err != nil:
		return nil, nil, miss.Miss{Reason: miss.BadFile, Text: fmt.Sprintf("cannot read %s: %v; %s", subject, err, advice)}
	case want.ID != "" && !b.ID.Matches(want.ID):
		has := "no build ID"
		if b.ID != "" {
			has = "build ID " + b.ID.String()
		}
		return nil, nil, miss.Miss{Reason: miss.WrongBuildID, Text: fmt.Sprintf("%s has %s, but the recording has %s; %s", subject, has, want.ID, advice)}
	}
	return h, b, miss.Miss{}
}

// BindNamed returns the binding of a file of this machine that the user named.
func (f *Files) BindNamed(ctx context.Context, name string) (*Binding, buildid.ID, error) {
	p := store.OnDisk(name)
	src, err := f.Store.Open(ctx, p)
	if err != nil {
		return nil, "", err
	}
	h, b, err := f.Store.Load(src, p.Path)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", name, err)
	}
	return &Binding{DSO: maps.DSO{Path: name}, handle: h, query: Query{Places: slices.Values([]store.Place{p})}}, b.ID, nil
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

func (f *Files) seekFile(ctx context.Context, bind *Binding) {
	dso, root := bind.DSO, f.Origin.Root()
	want := f.want(ctx, dso)
	name, deleted := strings.CutSuffix(dso.Path, DeletedSuffix)
	// With no ID, only the inode can tell one build at a path from another.
	// Not so for a deleted file, since the next one often gets its number.
	doubtful := want.ID == "" && (deleted || want.Inode == 0 && len(f.Facts.BuildIDs()[dso.Path]) > 1)
	places := func(yield func(store.Place) bool) {
		if path.IsAbs(name) && !doubtful && !yield(store.InTree(root, name)) {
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
	case b != nil:
		if want == (Want{}) && root == rootfs.Host && !f.Origin.Kinship(ctx).Files {
			f.warnUnchecked(dso)
		}
	case bind.Miss.Reason != 0:
	case doubtful && deleted:
		bind.Miss = miss.Miss{Reason: miss.NoFile, Text: "the file was deleted, and the recording has no build ID for it; " +
			"record with --buildid-mmap, or read the recording while the process runs"}
	case doubtful:
		bind.Miss = miss.Miss{Reason: miss.ChangedFile, Text: "the recording has several builds at this path and does not say which ran; record with --buildid-mmap"}
	case !path.IsAbs(name) || strings.HasPrefix(name, "//"):
		bind.Miss = miss.Miss{Reason: miss.NoFile, Text: "no file holds this memory, or the kernel could not give its path"}
	default:
		bind.Miss = f.notFound(want)
	}
}

func (f *Files) notFound(want Want) miss.Miss {
	return miss.Miss{Reason: miss.NoFile, Text: "file not found; " + f.Origin.Advice(want.ID)}
}

// seekVDSO looks for the image of the vDSO, which belongs to one build of the
// kernel and to one word size.
func (f *Files) seekVDSO(ctx context.Context, bind *Binding) {
	id, release := f.Facts.BuildID(bind.DSO), f.Facts.Info().Release
	var places []store.Place
	if id != "" {
		places = append(places, f.Paths.ByID(id, buildid.VDSO, bind.DSO.Path))
		for _, file := range [...]string{"vdso64.so", "vdso32.so", "vdso.so"} {
			name := "/lib/modules/" + release + "/vdso/" + file
			places = append(places, store.InTree(f.Origin.Root(), name))
			places = append(places, f.Paths.InDebugDirs("", name)...)
		}
		places = append(places, f.Paths.OfBuild(id, bind.DSO.Path)...)
	}
	b := f.Search(ctx, bind, Query{Want{ID: id}, slices.Values(places)})
	// Meeting the vDSO of another kernel is no news.
	if b == nil && bind.Miss.Reason != miss.BadFile {
		bind.Miss = miss.Miss{Reason: miss.NoFile, Text: "the vDSO of the recorded kernel was not found; " +
			"run perfsym archive on the profiled machine, or install " + miss.KernelPackage(release)}
	}
}

var errUnchecked = errors.New("the recording is not from this machine and lacks build IDs, so this machine's files may not be the ones that ran; give Options.Root, or record with --buildid-mmap")

var errMayHaveChanged = errors.New("the recording lacks build IDs and a host name, and some of this machine's files were replaced or are not the ones that ran, so their names may be wrong; give Options.Root, or record with --buildid-mmap")

// warnUnchecked warns that this machine's file is used for dso, though the
// recording is not known to be from here. If it names no machine at all, a
// file that still has the recorded inode gives no cause for doubt.
func (f *Files) warnUnchecked(dso maps.DSO) {
	if f.Facts.Info().Hostname != "" {
		f.Warn(miss.WarnFile, "", errUnchecked)
		return
	}
	fi, err := rootfs.Host.Stat(rootfs.Name(dso.Path))
	if err == nil && dso.Inode != 0 && f.changed(fi, dso.Inode) {
		f.Warn(miss.WarnFile, "", errMayHaveChanged)
	}
}
