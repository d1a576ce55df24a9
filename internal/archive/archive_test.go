package archive_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// oddName has bytes that neither JSON nor zip carries as they are.
const oddName = "tmp/a\\b %41 é\xff\n/jit-1.dump"

// sample returns an archive with one entry of each sort, and its manifest.
func sample(t testing.TB) ([]byte, archive.Manifest) {
	t.Helper()
	recording := filepath.Join(t.TempDir(), "perf.data")
	if err := os.WriteFile(recording, fixture.Recording(t, fixture.Info(true), fixture.Sample(1, 7, 0x1000)), 0o666); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(recording)
	if err != nil {
		t.Fatal(err)
	}
	var buf bytes.Buffer
	w := archive.NewWriter(&buf)
	entry, err := w.AddFile("/../../lib/x y.so", strings.NewReader("library"))
	w.Manifest.Files = []archive.File{{Recorded: archive.Recorded{Path: "/" + oddName}, Entry: entry}}
	if err := errors.Join(err, w.AddRecording(recording), w.AddToRoot(oddName, info, strings.NewReader("dump")), w.Close()); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes(), w.Manifest
}

func read(ctx context.Context, data []byte) (*archive.Reader, error) {
	return archive.NewReader(ctx, bytes.NewReader(data), int64(len(data)))
}

func TestRoundTrip(t *testing.T) {
	data, manifest := sample(t)
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	r, err := read(t.Context(), data)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(manifest, r.Manifest); diff != "" {
		t.Errorf("manifest (-written +read):\n%s", diff)
	}
	f, err := r.Open("files/1-x_y.so")
	if err != nil {
		t.Fatal(err)
	}
	if text, err := io.ReadAll(f); string(text) != "library" {
		t.Errorf("the file holds %q, %v", text, err)
	}
	if text, err := fs.ReadFile(r.Root(), oddName); string(text) != "dump" {
		t.Errorf("the root's file holds %q, %v", text, err)
	}
	if _, err := rootfs.Open(r.Root(), "/../files/1-x_y.so"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening a path above the root: %v", err)
	}
	recording, err := r.Recording(nil)
	if err != nil {
		t.Fatal(err)
	}
	if rec, err := recording.Next(); err != nil || rec.Header().PID != 7 {
		t.Errorf("first record: %+v, %v", rec, err)
	}
	if err := errors.Join(recording.Close(), r.Close()); err != nil {
		t.Error(err)
	}
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("left behind %v", left)
	}
}

func TestOnlyADirectoryHeaderHasParts(t *testing.T) {
	file := func(features map[perfdata.Feature][]byte) []byte {
		f, err := os.Create(filepath.Join(t.TempDir(), "f"))
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		w, err := perfdata.NewWriter(f, &perfdata.Info{Features: features}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(w.Write(new(perfdata.FinishedRound)), w.Close()); err != nil {
			t.Fatal(err)
		}
		b, err := os.ReadFile(f.Name())
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	// The Writer drops DIR_FORMAT, so feature 25 is written and renumbered.
	threads := file(map[perfdata.Feature][]byte{25: {1, 0, 0, 0, 0, 0, 0, 0}})
	threads[72+3] = 1
	for form, test := range map[string]struct {
		header []byte
		want   []string
	}{
		"pipe":    {fixture.Recording(t, fixture.Info(true)), []string{"perf.data/data"}},
		"file":    {file(nil), []string{"perf.data/data"}},
		"threads": {threads, []string{"perf.data/data", "perf.data/data.10", "perf.data/data.2"}},
	} {
		dir := t.TempDir()
		for name, data := range map[string][]byte{"data": test.header, "data.2": nil, "data.10": nil, "data.old": nil} {
			if err := os.WriteFile(filepath.Join(dir, name), data, 0o666); err != nil {
				t.Fatal(err)
			}
		}
		for _, name := range []string{dir, filepath.Join(dir, "data")} {
			var buf bytes.Buffer
			w := archive.NewWriter(&buf)
			if err := errors.Join(w.AddRecording(name), w.Close()); err != nil {
				t.Fatal(err)
			}
			z, err := zip.NewReader(bytes.NewReader(buf.Bytes()), int64(buf.Len()))
			if err != nil {
				t.Fatal(err)
			}
			got, _ := fs.Glob(z, "perf.data/*")
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("%s, named %s (-want +got):\n%s", form, name, diff)
			}
		}
	}
}

func TestOtherToolsReadIt(t *testing.T) {
	data, _ := sample(t)
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.zip"), data, 0o666); err != nil {
		t.Fatal(err)
	}
	if got := testenv.Run(t, dir, testenv.Tool(t, "unzip"), "-p", "a.zip", "files/*"); got != "library" {
		t.Errorf("unzip gives %q", got)
	}
}

type entry struct {
	zip.FileHeader
	text string
}

func named(name, text string) entry { return entry{zip.FileHeader{Name: name}, text} }

func zipOf(t testing.TB, entries ...entry) []byte {
	t.Helper()
	var buf bytes.Buffer
	z := zip.NewWriter(&buf)
	for _, e := range entries {
		create := z.CreateHeader
		if e.UncompressedSize64 != 0 {
			create = z.CreateRaw
		}
		w, err := create(&e.FileHeader)
		if err == nil {
			_, err = io.WriteString(w, e.text)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := z.Close(); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

func TestRefusals(t *testing.T) {
	manifest := named("perfsym.json", `{"version":1}`)
	link := named("root/tmp", "/etc")
	link.SetMode(fs.ModeSymlink)
	huge := named("perf.data", "x")
	huge.UncompressedSize64, huge.CompressedSize64 = 1<<40, 1
	whole, _ := sample(t)
	for name, test := range map[string]struct {
		data []byte
		want string
	}{
		"parent":        {zipOf(t, manifest, named("root/../../x", "")), `"root/../../x" points outside`},
		"parent folder": {zipOf(t, manifest, named("../", "")), "points outside"},
		"absolute":      {zipOf(t, manifest, named("/etc/passwd", "")), "points outside"},
		"backslash":     {zipOf(t, manifest, named(`..\x`, "")), "points outside"},
		"drive":         {zipOf(t, manifest, named("c:/x", "")), "points outside"},
		"link":          {zipOf(t, manifest, link), "is a link"},
		"in manifest":   {zipOf(t, named("perfsym.json", `{"version":1,"files":[{"entry":"../x"}]}`)), `"../x" points outside`},
		"twice":         {zipOf(t, manifest, manifest), "twice"},
		"huge":          {zipOf(t, manifest, huge), "times the archive's size"},
		"other zip":     {zipOf(t, named("notes.txt", "")), "has no perfsym.json"},
		"later version": {zipOf(t, named("perfsym.json", `{"version":3,"files":7}`)), "version 3"},
		"not JSON":      {zipOf(t, named("perfsym.json", "{")), "perfsym.json: unexpected end"},
		"cut":           {whole[:len(whole)/2], "cut or damaged"},
	} {
		if _, err := read(t.Context(), test.data); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: %v, want %q", name, err, test.want)
		}
	}
}

func TestDamagedEntryIsNotRead(t *testing.T) {
	data := zipOf(t, named("perfsym.json", `{"version":1}`), named("files/", ""), named("files/1-a", "contents"))
	r, err := read(t.Context(), bytes.Replace(data, []byte("contents"), []byte("conTents"), 1))
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if _, err := r.Open("files/1-a"); !errors.Is(err, zip.ErrChecksum) {
		t.Errorf("Open: %v, want a checksum error", err)
	}
}

// A failingAt fails where the bytes of bad begin.
type failingAt struct {
	data, bad []byte
	err       error
}

func (f failingAt) ReadAt(p []byte, off int64) (int, error) {
	if bytes.HasPrefix(f.data[off:], f.bad) {
		return 0, f.err
	}
	return bytes.NewReader(f.data).ReadAt(p, off)
}

func TestWrappedEOFDoesNotEndAnEntry(t *testing.T) {
	data := zipOf(t, named("perfsym.json", `{"version":1}`), named("files/1-a", "contents"))
	broken := fmt.Errorf("fetching: %w", io.EOF)
	r, err := archive.NewReader(t.Context(), failingAt{data, []byte("contents"), broken}, int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if _, err := r.Open("files/1-a"); !errors.Is(err, broken) {
		t.Errorf("Open: %v, want %v", err, broken)
	}
}

func FuzzReader(f *testing.F) {
	var seeds [][][]byte
	add := func(b []byte) { seeds = append(seeds, [][]byte{b}) }
	data, _ := sample(f)
	add(data)
	add(zipOf(f, named("perfsym.json", `{"version":1,"files":[{"path":"%zz","entry":"a"}],"kallsyms":{"entry":"b"}}`),
		named("a", "x"), named("root/tmp/perf-1.map", "1 1 f\n"), named("perf.data/data", "PERFILE2")))
	testenv.FuzzEdits(f, seeds, func(t *testing.T, files [][]byte) {
		data := files[0]
		r, err := read(t.Context(), data)
		if err != nil {
			return
		}
		defer r.Close()
		for _, file := range r.Manifest.Files {
			if f, err := r.Open(file.Entry); err == nil {
				info, _ := f.Stat()
				if n, err := io.Copy(io.Discard, f); err != nil || n != info.Size() {
					t.Errorf("read %d of %d bytes: %v", n, info.Size(), err)
				}
			}
		}
		list, _ := fs.ReadDir(r.Root(), "tmp")
		for _, e := range list {
			if strings.Contains(e.Name(), "/") || e.Name() == ".." {
				t.Errorf("listed %q", e.Name())
			}
		}
		if recording, err := r.Recording(nil); err == nil {
			recording.Close()
		}
	})
}
