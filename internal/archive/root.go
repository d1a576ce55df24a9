package archive

import (
	"archive/zip"
	"cmp"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// Root returns the part of the profiled machine's files that the archive has
// under their own paths: jitdumps, perf maps, and what /proc said of them.
func (r *Reader) Root() fs.FS { return root{r} }

type root struct{ r *Reader }

func (t root) Open(name string) (fs.File, error) { return t.r.Open(rootEntry(name)) }

// Stat describes a file without unpacking it.
func (t root) Stat(name string) (fs.FileInfo, error) {
	z := t.r.entries[rootEntry(name)]
	if z == nil {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
	}
	return t.r.info(z), nil
}

// ReadDir lists the files, but not the directories, in a directory.
func (t root) ReadDir(name string) ([]fs.DirEntry, error) {
	var list []fs.DirEntry
	dir := rootEntry(name)
	for entry, z := range t.r.entries {
		if path.Dir(entry) == dir {
			list = append(list, fs.FileInfoToDirEntry(t.r.info(z)))
		}
	}
	slices.SortFunc(list, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return list, nil
}

// HasProc says that the tree's /proc is the profiled machine's.
func (root) HasProc() bool { return true }

// A file is an open entry.
type file struct {
	*io.SectionReader
	info fs.FileInfo
}

func (f *file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *file) Close() error               { return nil }

type fileInfo struct {
	fs.FileInfo
	inode    uint64
	modified time.Time // zero if the manifest has none
}

func (r *Reader) info(z *zip.File) fs.FileInfo {
	return fileInfo{z.FileInfo(), r.Manifest.Inodes[z.Name], r.Manifest.Modified[z.Name]}
}

// ModTime returns the time that the file had on the profiled machine, if that is known.
func (fi fileInfo) ModTime() time.Time { return cmp.Or(fi.modified, fi.FileInfo.ModTime()) }

// Inode returns the number that the file had on the profiled machine, or 0.
func (fi fileInfo) Inode() uint64 { return fi.inode }
