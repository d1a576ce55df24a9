package symbolize

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/procmaps"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
)

// deletedSuffix ends the recorded name of a file that was removed.
const deletedSuffix = " (deleted)"

// A want is the evidence by which a file is recognized. With none, any file
// passes.
type want struct {
	id    buildid.ID
	inode uint64 // counts only if there is no id
}

func (h *host) want(dso maps.DSO) want {
	id := h.table().of(dso)
	if h.local() && (id == "" || dso.BuildID == "" && h.replacedMeanwhile(dso)) {
		return want{inode: dso.Inode}
	}
	return want{id: id}
}

// replacedMeanwhile reports whether another file took the path of dso during the
// recording. perf reads the IDs for its table at the end, so it then lists the
// successor's.
func (h *host) replacedMeanwhile(dso maps.DSO) bool {
	if h.written.IsZero() || dso.Inode == 0 {
		return false
	}
	fi, err := rootfs.Host.Stat(rootfs.Name(dso.Path))
	if err != nil || rootfs.Inode(fi) == dso.Inode || rootfs.Inode(fi) == 0 {
		return false
	}
	const finishing = 2 * time.Second // for perf to write its header
	info, age := h.info(), h.written.Sub(fi.ModTime())
	return age >= 0 && age-finishing < time.Duration(info.LastSample-info.FirstSample)
}

// locate looks for the file of bind, and sets its entry or its miss.
func (h *host) locate(bind *binding) *binary {
	if bind.miss = (miss{}); bind.named {
		return h.locateNamed(bind)
	}
	if a := h.sym.archive; a != nil {
		if b := a.locate(h, bind); b != nil {
			return b
		}
	}
	switch bind.dso.Kind {
	case maps.Kernel:
		return h.locateVmlinux(bind)
	case maps.Module:
		return h.locateModule(bind)
	case maps.VDSO:
		return h.locateVDSO(bind)
	}
	return h.locateFile(bind)
}

var errUnchecked = errors.New("the recording is not from this machine and lacks build IDs, so this machine's files may not be the ones that ran; give --symfs DIR, or record with --buildid-mmap")

var errMayHaveChanged = errors.New("the recording lacks build IDs and a host name, and some of this machine's files were replaced or are not the ones that ran, so their names may be wrong; give --symfs DIR, or record with --buildid-mmap")

// warnUnchecked warns that this machine's file is used for dso, though the
// recording is not known to be from here. If it names no machine at all, a
// file that still has the recorded inode gives no cause for doubt.
func (h *host) warnUnchecked(dso maps.DSO) {
	if h.info().Hostname != "" {
		h.warner.add(WarnFile, "", errUnchecked)
	} else if fi, err := rootfs.Host.Stat(rootfs.Name(dso.Path)); err == nil && dso.Inode != 0 && h.changed(fi, dso.Inode) {
		h.warner.add(WarnFile, "", errMayHaveChanged)
	}
}

// changed reports whether a file is not the one that was mapped with the given inode.
func (h *host) changed(fi fs.FileInfo, inode uint64) bool {
	// A file that is written anew often keeps its inode number.
	newer := !h.written.IsZero() && fi.ModTime().After(h.written)
	return newer || rootfs.Inode(fi) != 0 && rootfs.Inode(fi) != inode
}

func (h *host) locateFile(bind *binding) *binary {
	dso := bind.dso
	w := h.want(dso)
	name, deleted := strings.CutSuffix(dso.Path, deletedSuffix)
	// With no ID, only the inode can tell one build at a path from another.
	// Not so for a deleted file, since the next one often gets its number.
	doubtful := w.id == "" && (deleted || w.inode == 0 && len(h.table().byPath[dso.Path]) > 1)
	b := h.search(bind, w, func(yield func(place) bool) {
		if path.IsAbs(name) && !doubtful && !yield(inTree(h.fileRoot(), name)) {
			return
		}
		if h.mayAskProcess(dso) {
			for p := range h.processPlaces(bind.pid, dso) {
				if !yield(p) {
					return
				}
			}
		}
		for _, p := range h.sym.placesOfBuild(w.id, name) {
			if !yield(p) {
				return
			}
		}
	})
	switch {
	case b != nil:
		if w == (want{}) && h.sym.opts.Root == rootfs.Host && !h.local() {
			h.warnUnchecked(dso)
		}
	case bind.miss.reason != 0:
	case doubtful && deleted:
		bind.miss = miss{NoFile, "the file was deleted, and the recording has no build ID for it; record with --buildid-mmap, or read the recording while the process runs"}
	case doubtful:
		bind.miss = miss{ChangedFile, "the recording has several builds at this path and does not say which ran; record with --buildid-mmap"}
	case !path.IsAbs(name) || strings.HasPrefix(name, "//"):
		bind.miss = miss{NoFile, "no file holds this memory, or the kernel could not give its path"}
	default:
		bind.miss = miss{NoFile, "file not found; " + h.supplyAdvice(w.id)}
	}
	return b
}

// placesOfBuild returns where a build may be besides its own path, the network last.
func (s *Symbolizer) placesOfBuild(id buildid.ID, name string) []place {
	if id == "" {
		return nil
	}
	var places []place
	for _, d := range s.debugDirs(nil) {
		places = append(places, d.byID(id)...)
		if path.IsAbs(name) {
			places = append(places, d.byPath(name)...)
		}
	}
	return append(places, s.byID(id, buildid.Executable, name), s.byID(id, buildid.Debug, name))
}

// mayAskProcess reports whether dso may be sought under /proc. The PID may have
// been reused, or be another machine's, so the file must be recognizable.
func (h *host) mayAskProcess(dso maps.DSO) bool {
	return h.fileRoot() == rootfs.Host && h.want(dso) != want{}
}

// processPlaces yields the ways to dso that the process pid offers while it
// runs: its own root directory, and the files that it has mapped.
func (h *host) processPlaces(pid int, dso maps.DSO) iter.Seq[place] {
	return func(yield func(place) bool) {
		if pid <= 0 {
			return
		}
		mappings, _ := procmaps.Read(pid)
		name := strings.TrimSuffix(dso.Path, deletedSuffix)
		i := slices.IndexFunc(mappings, func(m procmaps.Mapping) bool {
			// Seen from outside, a path may start with the process's root.
			return strings.HasSuffix(strings.TrimSuffix(m.Path, deletedSuffix), name) && (dso.Inode == 0 || m.Inode == dso.Inode)
		})
		proc := "/proc/" + strconv.Itoa(pid)
		tree := rootfs.Dir(proc + "/root")
		gone := name != dso.Path || i >= 0 && strings.HasSuffix(mappings[i].Path, deletedSuffix)
		if len(mappings) == 0 || !gone && !yield(inTree(tree, name)) || i < 0 {
			return
		}
		links := []string{fmt.Sprintf("%s/map_files/%x-%x", proc, mappings[i].Start, mappings[i].End)}
		if exe, _ := os.Readlink(proc + "/exe"); exe == mappings[i].Path {
			links = append(links, proc+"/exe") // unlike map_files, it needs no capability
		}
		for _, link := range links {
			p := inTree(rootfs.Host, link)
			if p.root, p.path = tree, name; !yield(p) {
				return
			}
		}
	}
}

// search gives bind the first file at the places that is the wanted one,
// preferring a file with code to a debug file. If there is none, it keeps in
// bind.miss why the first candidate was refused.
func (h *host) search(bind *binding, w want, places iter.Seq[place]) (found *binary) {
	for p := range places {
		e, b, why := h.try(bind, w, p)
		if b == nil {
			bind.miss = cmp.Or(bind.miss, why)
			continue
		}
		if code := !b.object().DebugOnly(); code || found == nil {
			if bind.entry, found = e, b; code {
				break
			}
		}
	}
	if found != nil {
		bind.miss = miss{}
	}
	return found
}

// try returns the file at p if it is the wanted one. The miss is zero if there
// is no file at all.
func (h *host) try(bind *binding, w want, p place) (*entry, *binary, miss) {
	src, err := h.sym.openSource(h.ctx, p)
	if absent(err) {
		return nil, nil, miss{}
	} else if err != nil {
		return nil, nil, miss{NoFile, fmt.Sprintf("%v; %s", err, h.supplyAdvice(w.id))}
	}
	subject := "the file"
	if src.name != bind.dso.Path {
		subject = src.name
	}
	if w.id == "" && w.inode != 0 && h.changed(src.Info, w.inode) {
		src.Release()
		return nil, nil, miss{ChangedFile, subject + " is not the one that was mapped, and the recording has no build ID for it; " +
			"give the right one with --symfs DIR, or record with --buildid-mmap"}
	}
	e, b, err := h.sym.binaryOf(h.ctx, src, strings.TrimSuffix(bind.dso.Path, deletedSuffix))
	switch {
	case err != nil:
		return nil, nil, miss{BadFile, fmt.Sprintf("cannot read %s: %v; %s", subject, cause(err), h.supplyAdvice(w.id))}
	case w.id != "" && !b.id.Matches(w.id):
		has := "no build ID"
		if b.id != "" {
			has = "build ID " + b.id.String()
		}
		return nil, nil, miss{WrongBuildID, fmt.Sprintf("%s has %s, but the recording has %s; %s", subject, has, w.id, h.supplyAdvice(w.id))}
	}
	return e, b, miss{}
}

// fileRoot returns the tree in which recorded paths are looked up.
func (h *host) fileRoot() fs.FS {
	if h.live {
		return rootfs.Host
	}
	return h.sym.opts.Root
}
