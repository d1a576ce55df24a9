package archive

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/klauspost/compress/flate"

	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/unpack"
	"github.com/perfsym/perfsym/perfdata"
)

// A Writer writes an archive. The same calls give the same bytes.
type Writer struct {
	Manifest Manifest // written by Close

	zip   *zip.Writer
	added map[string]bool
	files int
}

// NewWriter starts an archive.
func NewWriter(w io.Writer) *Writer {
	z := zip.NewWriter(w)
	z.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	return &Writer{Manifest: Manifest{Version: 1}, zip: z, added: make(map[string]bool)}
}

// epoch is the earliest time that zip can state.
var epoch = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)

func (w *Writer) create(name string) (io.Writer, error) {
	h := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: epoch}
	h.SetMode(0o600) // like perf.data, it may give away the kernel's layout
	w.added[name] = true
	return w.zip.CreateHeader(h)
}

func (w *Writer) add(name string, r io.Reader) error {
	dst, err := w.create(name)
	if err == nil {
		_, err = io.Copy(dst, r)
	}
	if err != nil {
		return fmt.Errorf("archive: adding %s: %w", name, err)
	}
	return nil
}

// AddRecording adds the recording in the named file or directory.
func (w *Writer) AddRecording(name string) error {
	addFile := func(entry, name string) error {
		f, err := os.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		return w.add(entry, f)
	}
	dir := Directory(name)
	if dir == "" {
		return addFile(recordingName, name)
	}
	// A file that only has the name of a part may be anything, and private.
	r, err := perfdata.Open(name, nil)
	if err != nil {
		return err
	}
	defer r.Close()
	for _, file := range append([]string{filepath.Join(dir, "data")}, slices.Sorted(slices.Values(records.Parts(r)))...) {
		if err := addFile(recordingName+"/"+unpack.TrimExt(filepath.Base(file)), file); err != nil {
			return err
		}
	}
	return nil
}

// Directory returns the directory of a recording that has the directory form,
// and otherwise "". The name may be that of the file "data" in it.
func Directory(name string) string {
	if fi, err := os.Stat(name); err == nil && fi.IsDir() {
		return name
	}
	if filepath.Base(name) == "data" {
		return filepath.Dir(name)
	}
	return ""
}

// AddFile adds a binary, a debug file or kallsyms, and returns its entry. The
// name that it had only serves to make that recognizable.
func (w *Writer) AddFile(name string, r io.Reader) (entry string, err error) {
	const maxBase = 64
	base := path.Base("/" + rootfs.Name(name))
	w.files++
	entry = filesName + "/" + strconv.Itoa(w.files) + "-" + unusual.ReplaceAllString(base[:min(len(base), maxBase)], "_")
	return entry, w.add(entry, r)
}

// SetModified notes when the file of an entry was last written, unless that is unknown.
func (w *Writer) SetModified(entry string, t time.Time) {
	const maxYear = 9999 // of JSON
	if !t.After(epoch) || t.Year() >= maxYear {
		return
	}
	if w.Manifest.Modified == nil {
		w.Manifest.Modified = make(map[string]time.Time)
	}
	w.Manifest.Modified[entry] = t.UTC()
}

var unusual = regexp.MustCompile(`[^\w.+-]`)

// AddToRoot adds a file that [Reader.Root] is to have under the given name,
// unless it has been added.
func (w *Writer) AddToRoot(name string, info fs.FileInfo, r io.Reader) error {
	entry := rootEntry(name)
	if w.added[entry] {
		return nil
	}
	if inode := rootfs.Inode(info); inode != 0 {
		if w.Manifest.Inodes == nil {
			w.Manifest.Inodes = make(map[string]uint64)
		}
		w.Manifest.Inodes[entry] = inode
	}
	return w.add(entry, r)
}

func rootEntry(name string) string { return path.Join(rootName, Text(rootfs.Name(name)).escaped()) }

// Close writes the manifest and ends the archive. It does not close the
// underlying writer.
func (w *Writer) Close() error {
	// A reader of version 1 would take one revision for another.
	if slices.ContainsFunc(w.Manifest.Files, func(f File) bool { return f.Revision != 0 }) || w.Manifest.Revisions != nil {
		w.Manifest.Version = version
	}
	dst, err := w.create(manifestName)
	if err == nil {
		enc := json.NewEncoder(dst)
		enc.SetIndent("", "\t")
		err = enc.Encode(w.Manifest)
	}
	if err == nil {
		err = w.zip.Close()
	}
	if err != nil {
		return fmt.Errorf("archive: %w", err)
	}
	return nil
}
