package main

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

const firstRelease = "testdata/873c884/"

// untar unpacks a tar file into a new directory.
func untar(t *testing.T, name string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for r := tar.NewReader(bytes.NewReader(testenv.ReadFile(t, name))); ; {
		h, err := r.Next()
		if err == io.EOF {
			return dir
		} else if err != nil {
			t.Fatal(err)
		}
		switch path := filepath.Join(dir, h.Name); h.Typeflag {
		case tar.TypeDir:
			err = os.MkdirAll(path, 0o777)
		case tar.TypeSymlink:
			err = os.Symlink(h.Linkname, path)
		default:
			data, _ := io.ReadAll(r) // Next gives any error again
			err = os.WriteFile(path, data, 0o666)
		}
		if err != nil {
			testenv.Missing(t, "cannot unpack %s: %v", name, err)
		}
	}
}

func TestFilesOfFirstReleaseOpen(t *testing.T) {
	check := func(args ...string) {
		t.Helper()
		o := succeed(t, append([]string{"script", "--json", "--strict"}, args...)...)
		if strings.Count(o.stdout, `"symbol":"hot","file":"app.js","line":3}]`) != 3 {
			t.Errorf("%q: want three samples in hot at app.js:3, got %+v", args, o)
		}
	}
	for _, name := range []string{"file.data", "pipe.data", "zstd.data", "injected.data"} {
		check("--symfs", firstRelease+"root", firstRelease+name)
	}
	check(firstRelease + "archive.zip")
	t.Setenv("PERF_BUILDID_DIR", untar(t, firstRelease+"cache.tar"))
	check(firstRelease + "injected.data")
}
