package jit

import (
	"io/fs"
	"slices"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/unpack"
)

// A listing spares a recording of many processes the search for each one's perf map.
type listing struct {
	searches int
	names    []string // sorted
	complete bool
}

// searchesPerListing is about how many searches cost as much as a listing of a full /tmp.
const searchesPerListing = 256

// lacksMap reports whether a perf map is known not to exist.
func (t *Tracker) lacksMap(name string) bool {
	l := &t.listing
	l.searches++
	// A tree of another type may have files that it does not list.
	if _, onDisk := t.Root.(rootfs.Dir); onDisk && !t.Live && l.searches == searchesPerListing {
		l.names, l.complete = t.listMaps()
	}
	_, listed := slices.BinarySearch(l.names, name)
	return l.complete && !listed
}

// listMaps returns, in order, the paths that the perf maps in all the searched
// directories had on the profiled machine, and whether all could be listed.
func (t *Tracker) listMaps() (names []string, complete bool) {
	complete = true
	list := func(root fs.FS, dir string) {
		entries, err := fs.ReadDir(root, dir)
		complete = complete && err == nil
		for _, e := range entries {
			if name := unpack.TrimExt(e.Name()); IsMap(name) {
				names = append(names, mapName(namedPID(name)))
			}
		}
	}
	for _, dir := range t.Dirs {
		list(rootfs.Dir(dir), ".")
	}
	list(t.Root, "tmp")
	slices.Sort(names)
	return slices.Compact(names), complete
}
