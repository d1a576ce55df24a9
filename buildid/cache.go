package buildid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/perfsym/perfsym/internal/atomicfile"
	"github.com/perfsym/perfsym/internal/idpad"
	"github.com/perfsym/perfsym/internal/nilarg"
)

// A Cache is a directory in the layout of perf's build-ID cache:
//
//	PATH/ID/elf, PATH/ID/debug      PATH is where the file was recorded
//	[kernel.kallsyms]/ID/kallsyms
//	[vdso]/ID/vdso
//	.build-id/XX/REST               a link to one of these ID directories
//
// In the layout before perf 4.8, ID is the file itself. A Cache reads both. It
// is safe for many goroutines and processes.
type Cache struct {
	// OldLayout makes Add write the layout before perf 4.8, which has no place
	// for a Debug file.
	OldLayout bool

	dir string
}

const linkDir = ".build-id"

// fileNames gives the name of each kind of file in an ID directory.
var fileNames = map[Kind]string{Executable: "elf", Debug: "debug", Kallsyms: "kallsyms", VDSO: "vdso"}

// NewCache returns the cache in dir, which need not exist yet. An empty dir
// means the user's own: $PERF_BUILDID_DIR, or else ~/.debug.
func NewCache(dir string) *Cache {
	dir = cmp.Or(dir, os.Getenv("PERF_BUILDID_DIR"))
	if home, err := os.UserHomeDir(); dir == "" && err == nil {
		dir = filepath.Join(home, ".debug")
	}
	return &Cache{dir: dir}
}

// Find implements [Finder]; the file is an [*os.File]. An ELF file whose own ID
// does not match q.ID counts as missing. A copy of kallsyms holds no ID, so it is
// taken on trust.
func (c *Cache) Find(ctx context.Context, q Request) (fs.File, error) {
	if err := nilarg.Check("buildid.Cache.Find", ctx); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	cause := fs.ErrNotExist
	if c.check(q) == nil {
		for _, id := range spellings(q.ID) {
			for _, entry := range []string{linkName(id), entryName(q, id)} {
				f, err := openEntry(filepath.Join(c.dir, entry), q)
				if err == nil {
					return f, nil
				}
				if !errors.Is(err, errAbsent) {
					cause = err
				}
			}
		}
	}
	return nil, fmt.Errorf("buildid: finding %v in %s: %w", q.ID, c.dir, cause)
}

func (c *Cache) check(q Request) error {
	switch {
	case c.dir == "":
		return errors.New("no home directory for the cache")
	case len(q.ID) < 2 || len(q.ID) > maxSize:
		return fmt.Errorf("ID length %d is not between 2 and %d", len(q.ID), maxSize)
	case fileNames[q.Kind] == "":
		return fmt.Errorf("unknown kind of file %d", q.Kind)
	}
	return nil
}

// spellings returns the IDs under which perf may have filed id.
func spellings(id ID) []ID {
	ids := idpad.Candidates(id)
	if perf := (id + ID(make([]byte, perfSize)))[:perfSize]; !slices.Contains(ids, perf) {
		ids = append(ids, perf)
	}
	return ids
}

func linkName(id ID) string { return filepath.Join(linkDir, id[:1].String(), id[1:].String()) }

// entryName returns the place of id's files inside the cache. Since q.Path comes
// from a recording, it may be anything.
func entryName(q Request, id ID) string {
	switch q.Kind {
	case Kallsyms:
		return filepath.Join("[kernel.kallsyms]", id.String())
	case VDSO:
		return filepath.Join("[vdso]", id.String())
	}
	name := path.Clean("/" + q.Path)[1:]
	dir, err := filepath.Localize(name)
	if first, _, _ := strings.Cut(name, "/"); err != nil || strings.EqualFold(first, linkDir) {
		dir = "[unknown]"
	}
	return filepath.Join(dir, id.String())
}

var errAbsent = errors.New("no such entry")

// openEntry opens the file that q asks for, given an entry in either layout.
func openEntry(name string, q Request) (*os.File, error) {
	fi, err := os.Stat(name)
	if err == nil && fi.IsDir() {
		name = filepath.Join(name, fileNames[q.Kind])
		fi, err = os.Stat(name)
	} else if q.Kind == Debug {
		return nil, errAbsent
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if err != nil || !fi.Mode().IsRegular() { // opening a FIFO would block
		return nil, errAbsent
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	if err := verify(f, q); err != nil {
		f.Close()
		return nil, fmt.Errorf("%w, but for %s: %w", fs.ErrNotExist, name, err)
	}
	return f, nil
}

// verify checks that r is what q asks for.
func verify(r io.ReaderAt, q Request) error {
	id, err := Read(r)
	switch {
	case q.Kind == Kallsyms && errors.Is(err, errNotELF):
		return nil
	case q.Kind == Kallsyms:
		return errors.New("file is not a copy of kallsyms")
	case err != nil:
		return err
	case !id.Matches(q.ID):
		return fmt.Errorf("file has build ID %q", id.String())
	}
	return nil
}

// Add copies r into the cache as the file that q describes, replacing an earlier
// copy. It refuses an ELF file whose own ID does not match q.ID. Whatever q.Path
// is, the copy lies inside the cache, and it appears only when it is whole. If r
// is an [fs.File], the copy has its time, which tells the age of the code.
func (c *Cache) Add(q Request, r io.Reader) error {
	if err := c.add(q, r); err != nil {
		return fmt.Errorf("buildid: adding %v to %s: %w", q.ID, c.dir, err)
	}
	return nil
}

func (c *Cache) add(q Request, r io.Reader) error {
	if err := c.check(q); err != nil {
		return err
	}
	id := q.ID[:min(len(q.ID), perfSize)]
	entry := entryName(q, id)
	link := filepath.Join(c.dir, linkName(id))
	name := filepath.Join(c.dir, entry)
	// An ID has one link, so its files must share the entry that the link names.
	old, err := os.Stat(link)
	linked := err == nil && old.IsDir() && !c.OldLayout
	if linked && (q.Kind == Executable || q.Kind == Debug) {
		name = link
	}
	if fi, err := os.Stat(name); err == nil && !fi.IsDir() || err != nil && c.OldLayout {
		if q.Kind == Debug {
			return errors.New("the old layout has no place for a debug file")
		}
	} else {
		name = filepath.Join(name, fileNames[q.Kind])
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	perm := fs.FileMode(0o644)
	if q.Kind == Kallsyms {
		perm = 0o600 // the kernel hides these addresses from other users
	}
	err = atomicfile.Write(name, perm, func(f *os.File) error {
		if _, err := io.Copy(f, r); err != nil {
			return err
		}
		return verify(f, q)
	})
	if err != nil {
		return err
	}
	keepTime(name, r)
	if linked {
		return nil
	}
	return relink(link, filepath.Join("..", "..", entry))
}

// keepTime gives the named file the time of r, if that is a file.
func keepTime(name string, r io.Reader) {
	if f, ok := r.(fs.File); ok {
		if fi, err := f.Stat(); err == nil {
			_ = os.Chtimes(name, time.Time{}, fi.ModTime()) // the copy serves without it
		}
	}
}

func relink(link, target string) error {
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return err
	}
	if old, err := os.Readlink(link); err == nil && old != target {
		os.Remove(link)
	}
	// If it exists now, another writer has just filed the same ID.
	if err := os.Symlink(target, link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
