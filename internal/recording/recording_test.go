package recording_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/recording"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/testenv"
)

const ip = 0x1234

// inputs returns a recording of one sample, and an archive of it.
func inputs(t *testing.T) (plain, zipped []byte) {
	plain = fixture.Recording(t, fixture.Info(true), fixture.Sample(1, 7, ip))
	var buf bytes.Buffer
	z := zip.NewWriter(&buf)
	for name, data := range map[string][]byte{"perf.data": plain, "perfsym.json": []byte(`{"version":1}`)} {
		w, err := z.Create(name)
		testenv.Check(t, err)
		_, err = w.Write(data)
		testenv.Check(t, err)
	}
	testenv.Check(t, z.Close())
	return plain, buf.Bytes()
}

// readTwice checks the first record of in, and whether it comes again.
func readTwice(t *testing.T, in *recording.Input, isArchive, rereadable bool) {
	t.Helper()
	if (in.Archive != nil) != isArchive || in.Rereadable() != rereadable {
		t.Errorf("archive: %v, rereadable: %v; want %v, %v", in.Archive != nil, in.Rereadable(), isArchive, rereadable)
	}
	for pass := range 2 {
		r, err := in.Records(nil)
		if pass == 1 && !rereadable {
			if err == nil || !strings.Contains(err.Error(), "only once") {
				t.Errorf("second reading: %v", err)
			}
			break
		}
		testenv.Check(t, err)
		rec, err := r.Next()
		if err != nil || rec.Header().PID != 7 {
			t.Errorf("reading %d starts with %+v, %v", pass, rec, err)
		}
		testenv.Check(t, r.Close())
	}
	testenv.Check(t, in.Close())
}

func TestOpen(t *testing.T) {
	plain, zipped := inputs(t)
	dir, written := t.TempDir(), time.Unix(1e9, 0)
	for name, data := range map[string][]byte{"data": plain, "perf.data": plain, "a.zip": zipped} {
		testenv.Check(t, os.WriteFile(filepath.Join(dir, name), data, 0o666))
		testenv.Check(t, os.Chtimes(filepath.Join(dir, name), written, written))
	}
	for name, want := range map[string]recording.Input{
		".":         {Dir: dir, Stamp: rootfs.Stamp{Modified: written}},
		"data":      {Dir: dir, Stamp: rootfs.Stamp{Modified: written}},
		"perf.data": {Stamp: rootfs.Stamp{Modified: written}},
		"a.zip":     {},
	} {
		t.Run(name, func(t *testing.T) {
			in, err := recording.Open(t.Context(), filepath.Join(dir, name))
			testenv.Check(t, err)
			if in.Dir != want.Dir || !in.Stamp.Modified.Equal(want.Stamp.Modified) {
				t.Errorf("in %q at %v, want %q at %v", in.Dir, in.Stamp.Modified, want.Dir, want.Stamp.Modified)
			}
			readTwice(t, in, name == "a.zip", true)
		})
	}
	if _, err := recording.Open(t.Context(), filepath.Join(dir, "missing")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	if in, err := recording.Open(t.Context(), os.DevNull); err != nil || in.Rereadable() {
		t.Errorf("a device gives %+v, %v", in, err)
	}
}

func TestFromReader(t *testing.T) {
	plain, zipped := inputs(t)
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	embedded := func(b []byte) io.Reader {
		r := bytes.NewReader(append([]byte{0}, b...))
		_, err := r.ReadByte()
		testenv.Check(t, err)
		return r
	}
	for name, test := range map[string]struct {
		r                   io.Reader
		archive, rereadable bool
	}{
		"file":                {embedded(plain), false, true},
		"seeker":              {struct{ io.ReadSeeker }{bytes.NewReader(plain)}, false, false},
		"stream":              {bytes.NewBuffer(plain), false, false},
		"archive":             {embedded(zipped), true, true},
		"archive on a stream": {bytes.NewBuffer(zipped), true, true},
	} {
		t.Run(name, func(t *testing.T) {
			in, err := recording.FromReader(t.Context(), test.r)
			testenv.Check(t, err)
			readTwice(t, in, test.archive, test.rereadable)
		})
	}
	if _, err := recording.FromReader(t.Context(), bytes.NewBuffer(zipped[:40])); err == nil || !strings.Contains(err.Error(), "cut or damaged") {
		t.Errorf("a cut archive: %v", err)
	}
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("left behind %v", left)
	}
}

func TestCancelEndsBlockedRead(t *testing.T) {
	r, w := net.Pipe()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = w.Write([]byte("P")) // returns once the reading has begun
		cancel()
	}()
	if _, err := recording.FromReader(ctx, r); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
