package archive

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/tempfile"
	"github.com/perfsym/perfsym/perfdata"
)

// magic starts every zip file that has entries.
const magic = "PK\x03\x04"

// MagicSize is the number of bytes that [Is] looks at.
const MagicSize = int64(len(magic))

// Limits on what an archive may claim.
const (
	maxManifest = 64 << 20
	// Deflate cannot expand more than this. Entries that overlap could, in sum.
	maxRatio = 1040
)

// A Reader reads an archive. It is safe for many goroutines.
//
// An entry is checked and unpacked to a temporary file when it is first opened.
type Reader struct {
	Manifest Manifest

	ctx     context.Context
	entries map[string]*zip.File

	mu          sync.Mutex
	unpacked    map[string]*io.SectionReader
	failed      map[string]error
	files, rest spool // the entries that the manifest names, and the others
	lent        bool
	dir         string // holds a recording of the directory form
	closed      bool
}

// Is reports whether r starts like an archive.
func Is(r io.ReaderAt) bool {
	var head [len(magic)]byte
	n, _ := r.ReadAt(head[:], 0)
	return string(head[:n]) == magic
}

// NewReader reads the table of contents and the manifest of an archive.
func NewReader(ctx context.Context, src io.ReaderAt, size int64) (*Reader, error) {
	z, err := zip.NewReader(src, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // names are checked below
		return nil, fmt.Errorf("archive: the zip file is cut or damaged: %w", err)
	}
	z.RegisterDecompressor(zip.Deflate, flate.NewReader)
	r := &Reader{ctx: ctx, entries: make(map[string]*zip.File), unpacked: make(map[string]*io.SectionReader), failed: make(map[string]error)}
	room := uint64(size) * maxRatio
	for _, f := range z.File {
		name := f.Name
		if f.Mode().IsDir() {
			name = path.Clean(name)
		}
		switch {
		case !validName(name):
			return nil, fmt.Errorf("archive: entry %q points outside the archive", f.Name)
		case f.Mode().IsDir():
			continue
		case !f.Mode().IsRegular():
			return nil, fmt.Errorf("archive: entry %q is a link or a device, which may point outside the archive", f.Name)
		case r.entries[name] != nil:
			return nil, fmt.Errorf("archive: entry %q appears twice", f.Name)
		case f.UncompressedSize64 > room:
			return nil, fmt.Errorf("archive: entry %q brings the contents to more than %d times the archive's size", f.Name, maxRatio)
		}
		room -= f.UncompressedSize64
		r.entries[name] = f
	}
	if err := r.readManifest(); err != nil {
		return nil, fmt.Errorf("archive: %w", err)
	}
	return r, nil
}

func (r *Reader) readManifest() error {
	f := r.entries[manifestName]
	switch {
	case f == nil:
		return fmt.Errorf("the zip file has no %s, so perfsym archive did not make it; unzip it and give the recording", manifestName)
	case f.UncompressedSize64 > maxManifest:
		return fmt.Errorf("%s is larger than %d MiB", manifestName, maxManifest>>20)
	}
	text, err := f.Open()
	if err != nil {
		return fmt.Errorf("%s: %w", manifestName, err)
	}
	defer text.Close()
	data, err := io.ReadAll(text)
	if err == nil {
		err = json.Unmarshal(data, &r.Manifest)
	}
	switch v := r.Manifest.Version; {
	case v > version:
		return fmt.Errorf("its format has version %d, and this perfsym reads only up to %d", v, version)
	case err != nil:
		return fmt.Errorf("%s: %w", manifestName, err)
	}
	var named []string
	for _, f := range r.Manifest.Files {
		named = append(named, f.Entry)
		for _, c := range f.Companions {
			named = append(named, c.Entry)
		}
	}
	if k := r.Manifest.Kallsyms; k != nil {
		named = append(named, k.Entry)
	}
	for _, name := range named {
		if name != "" && !validName(name) {
			return fmt.Errorf("%s: entry %q points outside the archive", manifestName, name)
		}
	}
	return nil
}

// Sum returns a text that differs for entries with different contents, and is
// empty if there is no such entry. It rests on the size and the checksum.
func (r *Reader) Sum(entry string) string {
	z := r.entries[entry]
	if z == nil {
		return ""
	}
	return fmt.Sprintf("%d/%08x", z.UncompressedSize64, z.CRC32)
}

// Open opens an entry that the manifest names.
func (r *Reader) Open(entry string) (rootfs.File, error) {
	f, err := r.open(entry)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (r *Reader) open(entry string) (*file, error) {
	z := r.entries[entry]
	if z == nil {
		return nil, fmt.Errorf("archive: entry %q: %w", entry, fs.ErrNotExist)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unpacked[entry] == nil && r.failed[entry] == nil {
		if err := r.unpack(z); err != nil {
			r.failed[entry] = fmt.Errorf("archive: entry %q: %w", entry, err)
		}
	}
	if err := r.failed[entry]; err != nil {
		return nil, err
	}
	data := r.unpacked[entry]
	return &file{io.NewSectionReader(data, 0, data.Size()), r.info(z)}, nil
}

// Err returns why some entries could not be unpacked, or nil if all could.
func (r *Reader) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.failed) == 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(r.failed)))
	return fmt.Errorf("names are missing, because %d of the archive's files could not be unpacked: %w", len(r.failed), r.failed[first])
}

func (r *Reader) unpack(z *zip.File) error {
	if r.closed {
		return fs.ErrClosed
	}
	s := &r.rest
	if strings.HasPrefix(z.Name, filesName+"/") {
		s = &r.files
	}
	data, err := s.add(func(w io.Writer) (int64, error) { return r.copy(w, z) })
	if err == nil {
		r.unpacked[z.Name] = data
	}
	return err
}

// Lend keeps the binaries and debug files that r has unpacked readable after
// Close, for as long as r is in use. It reports whether this system allows that.
func (r *Reader) Lend() bool {
	// Windows cannot take the name off an open file, so it might be left behind.
	r.lent = runtime.GOOS != "windows"
	return r.lent
}

// copy writes the contents of z, whose size and checksum the zip reader checks.
func (r *Reader) copy(w io.Writer, z *zip.File) (total int64, err error) {
	src, err := z.Open()
	if err != nil {
		return 0, err
	}
	defer src.Close()
	for r.ctx.Err() == nil {
		n, err := io.CopyN(w, src, 4<<20)
		total += n
		if err == io.EOF {
			return total, nil
		} else if errors.Is(err, io.ErrUnexpectedEOF) {
			return 0, errors.New("its data are cut") // unlike a cut recording, nothing can be kept
		} else if err != nil {
			return 0, err
		}
	}
	return 0, r.ctx.Err()
}

// Recording opens the archive's recording. It may be called more than once.
func (r *Reader) Recording(o *perfdata.Options) (*perfdata.Reader, error) {
	if r.entries[recordingName+"/data"] != nil {
		dir, err := r.directory()
		if err != nil {
			return nil, fmt.Errorf("archive: unpacking the recording: %w", err)
		}
		return perfdata.Open(dir, o)
	}
	f, err := r.open(recordingName)
	if err != nil {
		return nil, err
	}
	return perfdata.NewReader(f, o)
}

// dataFile matches the names that may be unpacked for the directory form.
var dataFile = regexp.MustCompile(`^data(\.[0-9]+)?$`)

// directory unpacks a recording of the directory form.
func (r *Reader) directory() (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return "", fs.ErrClosed
	}
	if r.dir != "" {
		return r.dir, nil
	}
	dir, err := os.MkdirTemp("", "perfsym-")
	if err != nil {
		return "", tempfile.Blame(err)
	}
	for name, z := range r.entries {
		if parent, base := path.Split(name); parent == recordingName+"/" && dataFile.MatchString(base) {
			f, err := os.Create(filepath.Join(dir, base))
			if err == nil {
				_, err = r.copy(tempfile.Writer(f), z)
				err = errors.Join(err, f.Close())
			}
			if err != nil {
				os.RemoveAll(dir)
				return "", fmt.Errorf("entry %q: %w", name, err)
			}
		}
	}
	r.dir = dir
	return dir, nil
}

// Close removes what was unpacked.
func (r *Reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil
	}
	r.closed = true
	r.rest.close()
	if r.lent {
		runtime.AddCleanup(r, spool.close, r.files)
	} else {
		r.files.close()
	}
	return os.RemoveAll(r.dir)
}
