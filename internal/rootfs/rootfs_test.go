//go:build unix

package rootfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOpenStaysInside(t *testing.T) {
	outer := t.TempDir()
	root := filepath.Join(outer, "root")
	in := func(name string) string { return filepath.Join(root, name) }
	if err := errors.Join(
		os.MkdirAll(in("usr/lib"), 0o777),
		os.WriteFile(in("usr/lib/libé x.so"), []byte("inside"), 0o666),
		os.WriteFile(filepath.Join(outer, "secret"), []byte("outside"), 0o666),
		os.Symlink("/usr/lib", in("lib")),
		os.Symlink("../../lib/libé x.so", in("usr/lib/relative")),
		os.Symlink("../secret", in("up")),
		os.Symlink(filepath.Join(outer, "secret"), in("absolute")),
		os.Symlink("loop", in("loop")),
		unix.Mkfifo(in("fifo"), 0o666),
	); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]error{
		"/lib/libé x.so": nil, "/usr/lib/relative": nil, "/../../usr/./lib/libé x.so": nil,
		"/../secret": fs.ErrNotExist, "/up": fs.ErrNotExist, "/absolute": fs.ErrNotExist,
		"/loop": errLinks, "/fifo": errNotRegular, "/usr": errNotRegular,
	} {
		f, err := Open(Dir(root), name)
		if !errors.Is(err, want) {
			t.Errorf("Open(%q) = %v, want %v", name, err, want)
		}
		if err == nil {
			if got, _ := io.ReadAll(f); string(got) != "inside" {
				t.Errorf("%q holds %q", name, got)
			}
			f.Close()
		}
	}
	for _, fsys := range []fs.FS{Host, os.DirFS("/")} {
		if _, err := Open(fsys, in("fifo")); !errors.Is(err, errNotRegular) {
			t.Errorf("opening a FIFO in a %T gives %v, want %v", fsys, err, errNotRegular)
		}
	}
}
