package locate

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/internal/idpad"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/unpack"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// Paths says where debug files and other builds are sought. Its fields are those
// of symbolize.Options, with the defaults filled in.
type Paths struct {
	Root      fs.FS
	Finder    buildid.Finder
	DebugDirs []string
	OwnFinder bool // the user gave a Finder, which may be remote
}

// ByID returns the place where the Finder has a file.
func (p *Paths) ByID(id buildid.ID, kind buildid.Kind, path string) store.Place {
	place := store.ByID(p.Finder, buildid.Request{ID: id, Kind: kind, Path: path})
	if p.OwnFinder {
		place.Remote, place.Contents = true, fmt.Sprintf("build %v, kind %d", id, kind)
	}
	return place
}

// InDebugDirs returns the places that the debug directories have for a build,
// whose ID may be unknown, and for those of the names that are absolute paths.
func (p *Paths) InDebugDirs(id buildid.ID, names ...string) []store.Place {
	var places []store.Place
	for _, d := range p.debugDirs(nil) {
		places = append(places, d.byID(id)...)
		for _, name := range names {
			if path.IsAbs(name) {
				places = append(places, d.byPath(name)...)
			}
		}
	}
	return places
}

// OfBuild returns where a build may be besides its own path, the network last.
func (p *Paths) OfBuild(id buildid.ID, name string) []store.Place {
	if id == "" {
		return nil
	}
	return append(p.InDebugDirs(id, name), p.ByID(id, buildid.Executable, name), p.ByID(id, buildid.Debug, name))
}

// debugRoot is where distributions install debug files.
const debugRoot = "/usr/lib/debug"

// A debugDir is a directory in the layout of /usr/lib/debug.
type debugDir struct {
	root  fs.FS  // the tree whose /usr/lib/debug it is, or
	named string // the user's name for it; it may then hold bare names too
}

// debugDirs returns the user's debug directories, then those of the tree in
// which a binary was found, if any, and of the profiled machine.
func (p *Paths) debugDirs(tree fs.FS) []debugDir {
	var dirs []debugDir
	for _, dir := range p.DebugDirs {
		dirs = append(dirs, debugDir{named: dir})
	}
	dir, isDir := tree.(rootfs.Dir)
	if root, _ := p.Root.(rootfs.Dir); isDir && dir != root {
		dirs = append(dirs, debugDir{root: tree})
	}
	return append(dirs, debugDir{root: p.Root})
}

func (d debugDir) place(name string) store.Place {
	if d.root == nil {
		// The user's own links may lead anywhere.
		return store.OnDisk(filepath.Join(d.named, rootfs.Name(name)))
	}
	return store.InTree(d.root, debugRoot+"/"+rootfs.Name(name))
}

// byID returns the places that d has for a build: its debug file, and the link
// to the binary that some distributions add.
func (d debugDir) byID(id buildid.ID) []store.Place {
	if id == "" {
		return nil
	}
	var places []store.Place
	for _, id := range idpad.Candidates(id) {
		name := ".build-id/" + id[:1].String() + "/" + id[1:].String()
		places = append(places, d.place(name+".debug"), d.place(name))
	}
	return places
}

// byPath returns the places that d has for the file at a path of the profiled
// machine.
func (d debugDir) byPath(name string) []store.Place {
	name = unpack.TrimExt(name)
	// With /lib a link to /usr/lib, the kernel and the package may each use
	// either path.
	twin, ok := strings.CutPrefix(name, "/usr/")
	if !ok {
		twin = "/usr" + name
	}
	names := []string{name, twin}
	if d.root == nil {
		names = append(names, path.Base(name))
	}
	var places []store.Place
	for _, name := range names {
		places = append(places, d.place(name+".debug"), d.place(name))
	}
	return places
}

// ofCompanion returns where the companion c of b may be, the network last.
func (p *Paths) ofCompanion(b *store.Binary, c object.Companion) []store.Place {
	var places []store.Place
	tree, at := b.Source.Root, b.Source.Path
	if debug, ok := b.DebugFile(); ok && c.Kind == object.AltFile {
		tree, at = debug.Root, debug.Path // it is the DWARF that refers to c
	}
	dirs := p.debugDirs(tree)
	inTrees := func(name string) {
		if tree != nil {
			places = append(places, store.InTree(tree, name))
		}
		if dir, ok := tree.(rootfs.Dir); tree == nil || ok && fs.FS(dir) != p.Root {
			places = append(places, store.InTree(p.Root, name))
		}
	}
	beside := func(name string) {
		if tree != nil {
			places = append(places, store.InTree(tree, path.Join(path.Dir(at), name)))
		}
	}
	inFlatDirs := func(names ...string) {
		for _, d := range dirs[:len(p.DebugDirs)] {
			for _, name := range names {
				places = append(places, d.place(name))
			}
		}
	}
	for _, d := range dirs {
		places = append(places, d.byID(c.BuildID)...)
	}
	switch c.Kind {
	case object.DebugFile:
		if c.Name != "" {
			beside(c.Name)
			beside(".debug/" + c.Name)
			inFlatDirs(c.Name)
		}
		for _, d := range dirs {
			if c.Name != "" {
				places = append(places, d.place(path.Join(path.Dir(b.Recorded), c.Name)))
			}
			places = append(places, d.byPath(b.Recorded)...)
		}
	case object.AltFile:
		if path.IsAbs(c.Name) {
			inTrees(c.Name)
		} else {
			beside(c.Name)
		}
		inFlatDirs(strings.TrimPrefix(c.Name, debugRoot), path.Base(c.Name))
	case object.DWOFile:
		if path.IsAbs(c.Name) {
			inTrees(c.Name)
		} else {
			inTrees(path.Join(c.Dir, c.Name))
			beside(c.Name)
		}
		beside(path.Base(c.Name))
		inFlatDirs(c.Name, path.Base(c.Name))
	case object.DWPFile:
		beside(path.Base(at) + ".dwp")
		if tree == nil {
			inTrees(b.Recorded + ".dwp")
		}
		for _, d := range dirs {
			places = append(places, d.place(b.Recorded+".dwp"))
		}
		inFlatDirs(path.Base(b.Recorded) + ".dwp")
	}
	if c.BuildID != "" {
		places = append(places, p.ByID(c.BuildID, buildid.Debug, b.Recorded))
		if c.Kind == object.DebugFile && b.Source.Root != nil {
			// perf's cache may have a copy from before the file was stripped.
			places = append(places, p.ByID(c.BuildID, buildid.Executable, b.Recorded))
		}
	}
	return places
}
