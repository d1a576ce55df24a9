package symbolize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
)

// WriteArchive writes to w a zip file that holds the recording in the named
// file or directory, with the binaries, debug files, jitdumps, perf maps and
// kernel symbols that its samples need. [Open] reads such an archive on any
// machine and gives the same samples, without using that machine's files.
//
// The options say where to find the files. Those that ask for less detail are
// ignored, so that the archive serves any later choice. The Summary tells which
// frames will have no name.
func WriteArchive(ctx context.Context, w io.Writer, name string, o *Options) (Summary, error) {
	opts := o.unshared()
	opts.NoLines, opts.NoCallers, opts.MemoryLimit = false, false, 0
	if fi, err := os.Stat(name); err == nil && !fi.IsDir() && !fi.Mode().IsRegular() {
		return Summary{}, fmt.Errorf("symbolize: %s can be read only once; save the recording to a file first", name)
	}
	if a, _ := archive.Open(ctx, name); a != nil {
		a.Close()
		return Summary{}, errors.New("symbolize: the input is an archive already")
	}
	open := func(o *perfdata.Options) (*perfdata.Reader, error) { return perfdata.Open(name, o) }
	data, err := open(nil)
	if err != nil {
		return Summary{}, err
	}
	out := archive.NewWriter(contextWriter{ctx, w})
	tree := &copyingTree{root: opts.Root, dirs: opts.JITDirs, out: out}
	if tree.root == nil {
		tree.root = rootfs.Host
	}
	r, err := newReader(ctx, data, open, jit.Config{Root: tree}, &opts)
	if err != nil {
		return Summary{}, err
	}
	defer r.Close()
	h := r.frames.host
	h.recordedIn(name)
	h.archiving = true
	if err := out.AddRecording(name); err != nil {
		return Summary{}, err
	}
	r.records = markerWatch{r.records, tree}
	for _, err := range r.All() {
		if err != nil {
			return Summary{}, err
		}
	}
	h.bindListed()
	p := packer{host: h, out: out, entries: make(map[fileKey]string)}
	if err := cmp.Or(tree.err, p.addAll()); err != nil {
		return Summary{}, err
	}
	return r.Summary(), out.Close()
}

// A markerWatch adds to an archive every jitdump that the recording points at,
// also those without samples, which an injector may be asked for.
type markerWatch struct {
	recordSource
	tree *copyingTree
}

func (w markerWatch) Next() (perfdata.Record, error) {
	rec, err := w.recordSource.Next()
	if m, ok := rec.(*perfdata.Mmap); ok && jit.IsMarker(m.Path) {
		if f, err := rootfs.Open(w.tree, strings.TrimSuffix(m.Path, deletedSuffix)); err == nil {
			f.Close()
		}
	}
	return rec, err
}

// A contextWriter stops writing when its context ends.
type contextWriter struct {
	ctx context.Context
	w   io.Writer
}

func (w contextWriter) Write(b []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.w.Write(b)
}

// A copyingTree is the tree in which JIT files are sought while an archive is
// written. It adds each file that is opened, so that the same search succeeds
// in the archive.
type copyingTree struct {
	root fs.FS
	dirs []string // searched first, by file name

	mu  sync.Mutex
	out *archive.Writer
	err error // the first from out
}

func (t *copyingTree) find(name string) (rootfs.File, error) {
	if !strings.HasPrefix(name, "proc/") {
		for _, dir := range t.dirs {
			if f, err := rootfs.Open(rootfs.Dir(dir), path.Base(name)); err == nil {
				return f, nil
			}
		}
	}
	return rootfs.Open(t.root, name)
}

func (t *copyingTree) Open(name string) (fs.File, error) {
	f, err := t.find(name)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		f.Close()
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// Files in /proc state no size.
	t.err = cmp.Or(t.err, t.out.AddToRoot(name, info, io.NewSectionReader(f, 0, math.MaxInt64)))
	return f, nil
}

func (t *copyingTree) Stat(name string) (fs.FileInfo, error) {
	f, err := t.find(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Stat()
}

func (t *copyingTree) ReadDir(name string) ([]fs.DirEntry, error) {
	list, err := fs.ReadDir(t.root, name)
	for _, dir := range t.dirs {
		more, _ := os.ReadDir(dir) // a missing one holds nothing
		list, err = append(list, more...), nil
	}
	return list, err
}

// HasProc implements the test of [rootfs.HasProc].
func (t *copyingTree) HasProc() bool { return rootfs.HasProc(t.root) }

// A packer adds to an archive the native files that a host has used.
type packer struct {
	*host
	out     *archive.Writer
	entries map[fileKey]string
}

func (p *packer) addAll() error {
	for _, bind := range p.usedBindings() {
		if err := p.addBinding(bind); err != nil {
			return err
		}
	}
	if p.kernel.list == nil {
		return nil
	}
	list, listed := p.kernel.list, new(archive.Kallsyms)
	p.out.Manifest.Kallsyms = listed
	if list.Table == nil {
		listed.Miss = p.kernelMiss().archived()
		return nil
	}
	// The list is written as it was read, since the running kernel's changes
	// and a pipe cannot be read again.
	text, w := io.Pipe()
	defer text.Close()
	go func() { w.CloseWithError(list.Write(w)) }()
	var err error
	listed.Entry, err = p.out.AddFile("kallsyms", text)
	listed.Vouched = list.vouched
	return err
}

func (p *packer) addBinding(bind *binding) (err error) {
	dso := bind.dso
	f := archive.File{Path: archive.Text(dso.Path), BuildID: dso.BuildID.String(), Inode: dso.Inode, Listed: bind.listed != 0}
	if b := p.binary(bind); b == nil {
		f.Miss = bind.miss.archived()
	} else {
		if f.Entry, err = p.addSource(b.src, dso.Path); err != nil {
			return err
		}
		// An address without a symbol asks for no lines, but a listing of a
		// function's code may.
		b.withLines()
		for _, c := range b.accepted() {
			ac := archivedCompanion(c.Companion)
			if ac.Entry, err = p.addSource(c.src, cmp.Or(c.Name, dso.Path+"."+ac.Kind)); err != nil {
				return err
			}
			f.Companions = append(f.Companions, ac)
		}
	}
	p.out.Manifest.Files = append(p.out.Manifest.Files, f)
	return nil
}

func (p *packer) addSource(src source, name string) (entry string, err error) {
	if entry = p.entries[src.key()]; entry == "" {
		entry, err = p.out.AddFile(name, src.bytes())
		p.entries[src.key()] = entry
	}
	return entry, err
}

// usedBindings returns the bindings of h, the kernel's first and the rest by path.
func (h *host) usedBindings() []*binding {
	var list []*binding
	for _, bind := range h.bindings {
		list = append(list, bind)
	}
	slices.SortFunc(list, func(a, b *binding) int { return compareDSOs(a.dso, b.dso) })
	if h.kernel.vmlinux != nil {
		list = slices.Insert(list, 0, h.kernel.vmlinux)
	}
	return list
}

func compareDSOs(a, b maps.DSO) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.BuildID, b.BuildID), cmp.Compare(a.Inode, b.Inode), cmp.Compare(a.Kind, b.Kind))
}

func (m miss) archived() archive.Miss {
	return archive.Miss{Reason: m.reason.String(), Problem: archive.Text(m.text)}
}
