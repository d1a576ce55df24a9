package symbolize

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/idpad"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/unpack"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A companion is a file with debug information that a binary has accepted.
type companion struct {
	objfile.Companion
	src source
}

// openCompanion offers the candidates for c, until the binary takes one.
func (b *binary) openCompanion(c objfile.Companion, use func(io.ReaderAt) error) {
	ctx := b.caller.Load()
	var refusal error
	for _, p := range b.companionPlaces(c) {
		src, err := b.sym.openSource(ctx, p)
		if err != nil {
			if !absent(err) {
				refusal = cmp.Or(refusal, err)
			}
			continue
		}
		r, err := b.contents(src)
		if err == nil {
			err = use(r)
		}
		if err != nil || c.Kind == objfile.DWOFile {
			src.Release()
		}
		if err == nil {
			b.mu.Lock()
			b.companions = append(b.companions, companion{c, src})
			b.mu.Unlock()
			return
		}
		// A search by name also meets the binary itself, and copies of it.
		if _, damaged := errors.AsType[*objfile.FormatError](err); damaged || errors.Is(err, objfile.ErrMismatch) && src.key() != b.src.key() {
			refusal = cmp.Or(refusal, fmt.Errorf("%s: %w", src.name, cause(err)))
		}
	}
	switch {
	case ctx.Err() != nil:
		b.spoiled.Store(true)
	case refusal != nil:
		b.note(troubleDebugFile, fmt.Errorf("a debug file was not used: %w", refusal))
	case c.Kind == objfile.AltFile || c.Kind == objfile.DWOFile:
		b.note(troubleSplit, fmt.Errorf("inlined calls are missing, because its debug information refers to %s, which was not found; try --debug-dir DIR", c.Name))
	}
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
func (s *Symbolizer) debugDirs(tree fs.FS) []debugDir {
	var dirs []debugDir
	for _, dir := range s.opts.DebugDirs {
		dirs = append(dirs, debugDir{named: dir})
	}
	dir, isDir := tree.(rootfs.Dir)
	if root, _ := s.opts.Root.(rootfs.Dir); isDir && dir != root {
		dirs = append(dirs, debugDir{root: tree})
	}
	return append(dirs, debugDir{root: s.opts.Root})
}

func (d debugDir) place(name string) place {
	if d.root == nil {
		// The user's own links may lead anywhere.
		return onDisk(filepath.Join(d.named, rootfs.Name(name)))
	}
	return inTree(d.root, debugRoot+"/"+rootfs.Name(name))
}

// byID returns the places that d has for a build: its debug file, and the link
// to the binary that some distributions add.
func (d debugDir) byID(id buildid.ID) []place {
	if id == "" {
		return nil
	}
	var places []place
	for _, id := range idpad.Candidates(id) {
		name := ".build-id/" + id[:1].String() + "/" + id[1:].String()
		places = append(places, d.place(name+".debug"), d.place(name))
	}
	return places
}

// byPath returns the places that d has for the file at a path of the profiled
// machine.
func (d debugDir) byPath(name string) []place {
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
	var places []place
	for _, name := range names {
		places = append(places, d.place(name+".debug"), d.place(name))
	}
	return places
}

// companionPlaces returns where c may be, the network last.
func (b *binary) companionPlaces(c objfile.Companion) []place {
	s := b.sym
	var places []place
	if s.archive != nil {
		places = s.archive.companionPlaces(b.src.name, c)
	}
	tree, at := b.src.root, b.src.path
	if c.Kind == objfile.AltFile {
		tree, at = b.dwarfHome()
	}
	dirs := s.debugDirs(tree)
	inTrees := func(name string) {
		if tree != nil {
			places = append(places, inTree(tree, name))
		}
		if dir, ok := tree.(rootfs.Dir); tree == nil || ok && fs.FS(dir) != s.opts.Root {
			places = append(places, inTree(s.opts.Root, name))
		}
	}
	beside := func(name string) {
		if tree != nil {
			places = append(places, inTree(tree, path.Join(path.Dir(at), name)))
		}
	}
	inFlatDirs := func(names ...string) {
		for _, d := range dirs[:len(s.opts.DebugDirs)] {
			for _, name := range names {
				places = append(places, d.place(name))
			}
		}
	}
	for _, d := range dirs {
		places = append(places, d.byID(c.BuildID)...)
	}
	switch c.Kind {
	case objfile.DebugFile:
		if c.Name != "" {
			beside(c.Name)
			beside(".debug/" + c.Name)
			inFlatDirs(c.Name)
		}
		for _, d := range dirs {
			if c.Name != "" {
				places = append(places, d.place(path.Join(path.Dir(b.recorded), c.Name)))
			}
			places = append(places, d.byPath(b.recorded)...)
		}
	case objfile.AltFile:
		if path.IsAbs(c.Name) {
			inTrees(c.Name)
		} else {
			beside(c.Name)
		}
		inFlatDirs(strings.TrimPrefix(c.Name, debugRoot), path.Base(c.Name))
	case objfile.DWOFile:
		if path.IsAbs(c.Name) {
			inTrees(c.Name)
		} else {
			inTrees(path.Join(c.Dir, c.Name))
			beside(c.Name)
		}
		beside(path.Base(c.Name))
		inFlatDirs(c.Name, path.Base(c.Name))
	case objfile.DWPFile:
		beside(path.Base(at) + ".dwp")
		if tree == nil {
			inTrees(b.recorded + ".dwp")
		}
		for _, d := range dirs {
			places = append(places, d.place(b.recorded+".dwp"))
		}
		inFlatDirs(path.Base(b.recorded) + ".dwp")
	}
	if c.BuildID != "" {
		places = append(places, s.byID(c.BuildID, buildid.Debug, b.recorded))
		if c.Kind == objfile.DebugFile && b.src.root != nil {
			// perf's cache may have a copy from before the file was stripped.
			places = append(places, s.byID(c.BuildID, buildid.Executable, b.recorded))
		}
	}
	return places
}

// dwarfHome returns the location of the file that has b's DWARF.
func (b *binary) dwarfHome() (fs.FS, string) {
	for _, c := range b.accepted() {
		if c.Kind == objfile.DebugFile {
			return c.src.root, c.src.path
		}
	}
	return b.src.root, b.src.path
}

// accepted returns the companions that b has taken so far.
func (b *binary) accepted() []companion {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.companions[:len(b.companions):len(b.companions)]
}
