package store

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/perfsym/perfsym/internal/rootfs"
)

// MemberSeparator stands between the path of a zip file and the name of one of
// its members, as in "base.apk!/lib/arm64-v8a/libc++.so".
const MemberSeparator = "!/"

// A Member is a file that a zip file stores uncompressed, so that it can be mapped.
type Member struct {
	Name         string
	Offset, Size int64 // in the zip file
}

// Members returns those of the zip file f that keep wants, by their names.
func Members(f rootfs.File, keep func(name string) bool) ([]Member, error) {
	fi, err := f.Stat()
	if err != nil {
		return nil, err
	}
	z, err := zip.NewReader(f, fi.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name becomes a path
		return nil, err
	}
	var members []Member
	for _, entry := range z.File {
		if entry.Method != zip.Store || entry.CompressedSize64 > uint64(fi.Size()) || !keep(entry.Name) {
			continue
		}
		// A damaged member costs only itself.
		if off, err := entry.DataOffset(); err == nil {
			members = append(members, Member{entry.Name, off, int64(entry.CompressedSize64)})
		}
	}
	return slices.Clip(members), nil
}

// InZip returns the place of the named member of the zip file at p.
func InZip(p Place, name string) Place {
	open := p.Open
	p.Name, p.member = p.Name+MemberSeparator+name, name
	p.Path += MemberSeparator + name
	p.Open = func(ctx context.Context) (rootfs.File, error) {
		f, err := open(ctx)
		if err != nil {
			return nil, err
		}
		members, err := Members(f, func(n string) bool { return n == name })
		if err == nil && len(members) == 0 {
			err = errors.New("the zip file has no such member, or has it compressed")
		}
		if err != nil {
			f.Close()
			return nil, fmt.Errorf("%s: %w", p.Name, err)
		}
		return memberFile{io.NewSectionReader(f, members[0].Offset, members[0].Size), f}, nil
	}
	return p
}

// A memberFile has the inode and the times of its zip file.
type memberFile struct {
	*io.SectionReader
	zip rootfs.File
}

func (f memberFile) Close() error { return f.zip.Close() }

func (f memberFile) Stat() (fs.FileInfo, error) {
	fi, err := f.zip.Stat()
	if err != nil {
		return nil, err
	}
	return memberInfo{fi, f.Size()}, nil
}

type memberInfo struct {
	fs.FileInfo
	size int64
}

func (fi memberInfo) Size() int64 { return fi.size }
