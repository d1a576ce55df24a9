package debuginfod_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/perfsym/perfsym/buildid"
	. "github.com/perfsym/perfsym/buildid/debuginfod"
	"github.com/perfsym/perfsym/elfgen"
	"github.com/perfsym/perfsym/internal/testenv"
)

// TestMain keeps the user's servers and settings out of the tests.
func TestMain(m *testing.M) {
	for _, v := range os.Environ() {
		if name, _, _ := strings.Cut(v, "="); strings.HasPrefix(name, "DEBUGINFOD_") {
			os.Unsetenv(name)
		}
	}
	m.Run()
}

const id = buildid.ID("0123456789abcdefghij")

var (
	request = buildid.Request{ID: id, Kind: buildid.Debug}
	good    = elfFile(id)
)

func elfFile(id buildid.ID) []byte {
	var buf bytes.Buffer
	f := elfgen.File{Machine: elf.EM_X86_64, BuildID: id, Funcs: []elfgen.Func{{Name: "f", Code: make([]byte, 300_000)}}}
	if _, err := elfgen.Write(&buf, &f); err != nil {
		panic(err)
	}
	return buf.Bytes()
}

// A server runs on loopback and remembers what it was asked for.
type server struct {
	*httptest.Server
	mu    sync.Mutex
	paths []string
}

func serve(t *testing.T, h http.HandlerFunc) *server {
	s := new(server)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.paths = append(s.paths, r.URL.Path)
		s.mu.Unlock()
		h(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) asked() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.paths)
}

// sends returns a handler that sends header, as pairs of name and value, and data.
func sends(data []byte, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for kv := range slices.Chunk(header, 2) {
			w.Header().Set(kv[0], kv[1])
		}
		_, _ = w.Write(data)
	}
}

// stalls returns a handler that sends n bytes and waits for the client to leave.
func stalls(n int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if n > 0 {
			sends(good[:n])(w, r)
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func newClient(t *testing.T, servers ...*server) *Client {
	c := &Client{CacheDir: t.TempDir()}
	for _, s := range servers {
		c.URLs = append(c.URLs, s.URL)
	}
	return c
}

func fetch(ctx context.Context, c *Client, q buildid.Request) ([]byte, error) {
	f, err := c.Find(ctx, q)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

func mustFetch(t *testing.T, c *Client, q buildid.Request, want []byte) {
	t.Helper()
	if got, err := fetch(t.Context(), c, q); err != nil || !bytes.Equal(got, want) {
		t.Errorf("Find gave %d bytes, %v; want the file of %d", len(got), err, len(want))
	}
}

// mustFail checks for an error that is no miss, and leaves no file behind.
func mustFail(ctx context.Context, t *testing.T, c *Client, want string) error {
	t.Helper()
	_, err := fetch(ctx, c, request)
	if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Find: %v; want a failure with %q", err, want)
	}
	if left, err := os.ReadDir(filepath.Join(c.CacheDir, id.String())); err == nil {
		t.Errorf("left in the cache: %v", left)
	}
	return err
}

func TestFetchesOnce(t *testing.T) {
	s := serve(t, sends(good, "Content-Length", fmt.Sprint(len(good))))
	c := newClient(t, s)
	var reports []Progress
	c.Progress = func(p Progress) { reports = append(reports, p) }
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { mustFetch(t, c, request, good) })
	}
	wg.Wait()
	mustFetch(t, &Client{CacheDir: c.CacheDir}, request, good)

	path, size := "/buildid/"+id.String()+"/debuginfo", int64(len(good))
	if got := s.asked(); !slices.Equal(got, []string{path}) {
		t.Fatalf("requests: %q", got)
	}
	want := []Progress{{request, s.URL + path, 0, size, false}, {request, s.URL + path, size, size, true}}
	if diff := cmp.Diff(want, []Progress{reports[0], reports[len(reports)-1]}); diff != "" {
		t.Errorf("first and last progress (-want +got):\n%s", diff)
	}
}

func TestURLForms(t *testing.T) {
	s := serve(t, sends(good))
	for _, url := range []string{s.URL + "/", s.URL + "/buildid/", strings.TrimPrefix(s.URL, "http://")} {
		mustFetch(t, &Client{URLs: []string{url}, CacheDir: t.TempDir()}, buildid.Request{ID: id}, good)
	}
	if got := slices.Compact(s.asked()); !slices.Equal(got, []string{"/buildid/" + id.String() + "/executable"}) {
		t.Errorf("requests: %q", got)
	}
	if runtime.GOOS != "windows" {
		dir := t.TempDir()
		testenv.WriteFile(t, filepath.Join(dir, "buildid", id.String(), "debuginfo"), good)
		mustFetch(t, &Client{URLs: []string{"file://" + dir}, CacheDir: t.TempDir()}, request, good)
	}
}

func TestCompressedAnswer(t *testing.T) {
	var buf bytes.Buffer
	z := gzip.NewWriter(&buf)
	if _, err := z.Write(good); errors.Join(err, z.Close()) != nil {
		t.Fatal("cannot compress")
	}
	s := serve(t, sends(buf.Bytes(), "Content-Encoding", "gzip", "X-Debuginfod-Size", fmt.Sprint(len(good))))
	mustFetch(t, newClient(t, s), request, good)
}

func TestPaddedID(t *testing.T) {
	for _, id := range []buildid.ID{id[:8], id[:16], id[:15] + "\x00", id[:10], id[:19] + "\x00"} {
		data, path := elfFile(id), "/buildid/"+id.String()+"/debuginfo"
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != path {
				http.NotFound(w, r)
				return
			}
			sends(data)(w, r)
		})
		mustFetch(t, newClient(t, s), buildid.Request{ID: id + buildid.ID(make([]byte, 20-len(id))), Kind: buildid.Debug}, data)
		if n := len(s.asked()); n != 1 && len(id) != 10 {
			t.Errorf("%d requests for an ID of the usual length %d", n, len(id))
		}
	}
}

func TestMissIsRemembered(t *testing.T) {
	s := serve(t, http.NotFound)
	c := newClient(t, s)
	miss := func(q buildid.Request, requests int) {
		t.Helper()
		if _, err := c.Find(t.Context(), q); !errors.Is(err, fs.ErrNotExist) || len(s.asked()) != requests {
			t.Errorf("Find: %v after %d requests; want a miss after %d", err, len(s.asked()), requests)
		}
	}
	miss(buildid.Request{ID: id, Kind: buildid.Kallsyms}, 0)
	miss(buildid.Request{}, 0)
	miss(request, 1)
	miss(request, 1)
	testenv.WriteFile(t, filepath.Join(c.CacheDir, "cache_miss_s"), []byte("0\n"))
	miss(request, 2)
}

func TestBadServers(t *testing.T) {
	for want, h := range map[string]http.HandlerFunc{
		"status 500":               status(500),
		"status 403":               status(403),
		"not an ELF file":          sends([]byte("<html>Please log in</html>")),
		`has build ID "1234"`:      sends(elfFile("\x12\x34")),
		"cut short":                sends(good[:len(good)-100]),
		"unexpected EOF":           sends(good[:1000], "Content-Length", "2000"),
		"announced 400000 bytes":   sends(good, "X-Debuginfod-Size", "400000"),
		"announced 100 bytes":      sends(good, "X-Debuginfod-Size", "100"),
		"larger than the limit of": sends(append(good, make([]byte, 1<<20)...)),
		"limit of 500000 bytes":    status(406),
	} {
		bad := serve(t, h)
		c := newClient(t, bad, serve(t, http.NotFound))
		c.MaxSize = 500_000
		_ = mustFail(t.Context(), t, c, want)

		// A good server wins even if it answers last.
		answered := make(chan struct{})
		signal := sync.OnceFunc(func() { close(answered) })
		c = newClient(t,
			serve(t, func(w http.ResponseWriter, r *http.Request) {
				defer signal()
				h(w, r)
			}),
			serve(t, func(w http.ResponseWriter, r *http.Request) {
				select {
				case <-answered:
				case <-time.After(5 * time.Second): // the other request was cancelled
				}
				sends(good)(w, r)
			}))
		c.MaxSize = 500_000
		mustFetch(t, c, request, good)
	}
}

func TestRetries(t *testing.T) {
	for code, want := range map[int]int{503: 3, 403: 1} {
		s := serve(t, status(code))
		c := newClient(t, s)
		c.Retries = 2
		if _ = mustFail(t.Context(), t, c, fmt.Sprint("status ", code)); len(s.asked()) != want {
			t.Errorf("status %d: %d requests, want %d", code, len(s.asked()), want)
		}
	}
}

func TestStalledServerIsLeftAlone(t *testing.T) {
	for _, n := range []int{0, 2, 200_000} {
		c := newClient(t, serve(t, stalls(n)))
		c.Timeout, c.Retries = 100*time.Millisecond, 2
		_ = mustFail(t.Context(), t, c, "stalled: less than 100 KiB in 100ms")
		_ = mustFail(t.Context(), t, c, "not asked")
	}
}

func TestStalledServerDelaysNoOther(t *testing.T) {
	c := newClient(t, serve(t, stalls(0)), serve(t, sends(good)))
	c.Timeout = -1
	mustFetch(t, c, request, good)
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := newClient(t, serve(t, stalls(200_000)))
	c.Progress = func(Progress) { cancel() }
	if err := mustFail(ctx, t, c, "canceled"); !errors.Is(err, context.Canceled) {
		t.Errorf("%v does not match context.Canceled", err)
	}

	c = newClient(t, serve(t, stalls(0)))
	c.MaxTime = 50 * time.Millisecond
	_ = mustFail(t.Context(), t, c, "limit of 50ms")
}

func TestPasswordIsNotShown(t *testing.T) {
	s := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for _, url := range []string{strings.Replace(s.URL, "//", "//me:secret@", 1), "http://me:secret@bad host"} {
		c := &Client{URLs: []string{url}, CacheDir: t.TempDir()}
		if err := mustFail(t.Context(), t, c, id.String()); strings.Contains(err.Error(), "secret") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}

func TestBadCacheEntryIsReplaced(t *testing.T) {
	for _, bad := range [][]byte{elfFile("other"), good[:len(good)-1], []byte("junk")} {
		c := newClient(t, serve(t, sends(good)))
		testenv.WriteFile(t, filepath.Join(c.CacheDir, id.String(), "debuginfo"), bad)
		mustFetch(t, c, request, good)
	}
}

func TestUnusedFilesAreRemoved(t *testing.T) {
	if runtime.GOOS != "linux" {
		testenv.Missing(t, "the cache is cleaned only on Linux")
	}
	c := newClient(t, serve(t, sends(good)))
	now, old := time.Now(), time.Now().AddDate(0, 0, -8)
	read := map[string]time.Time{
		"aa/debuginfo": old, "bb/debuginfo": now, "cc/other": old, "notes/debuginfo": old, "cache_clean_interval_s": old,
	}
	for name, at := range read {
		testenv.WriteFile(t, filepath.Join(c.CacheDir, name), []byte("86400"))
		if err := os.Chtimes(filepath.Join(c.CacheDir, name), at, old); err != nil {
			t.Fatal(err)
		}
	}
	mustFetch(t, c, request, good)
	for name := range read {
		if _, err := os.Stat(filepath.Join(c.CacheDir, name)); (err != nil) != (name == "aa/debuginfo") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDefaultCacheDir(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for _, tt := range []struct{ xdg, dir string }{
		{"", ".cache/debuginfod_client"},
		{filepath.Join(home, "xdg"), "xdg/debuginfod_client"},
		{filepath.Join(home, "xdg"), ".debuginfod_client_cache"},
	} {
		t.Setenv("XDG_CACHE_HOME", tt.xdg)
		entry := filepath.Join(home, tt.dir, id.String(), "debuginfo")
		testenv.WriteFile(t, entry, good)
		mustFetch(t, new(Client), request, good)
		os.Remove(entry)
	}
}

func TestFromEnv(t *testing.T) {
	check := func(want *Client) {
		t.Helper()
		got, err := FromEnv()
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Client{})); diff != "" {
			t.Errorf("FromEnv: %v (-want +got):\n%s", err, diff)
		}
	}
	check(&Client{Timeout: 90 * time.Second, Retries: 2})

	headers, malformed := filepath.Join(t.TempDir(), "headers"), filepath.Join(t.TempDir(), "malformed")
	testenv.WriteFile(t, headers, []byte("x-token: a:b\r\n \n"))
	testenv.WriteFile(t, malformed, []byte("\nBearer secret\n# note: no\n#off: no\nkept: yes"))
	for name, value := range map[string]string{
		"URLS": " a  ima:ignore b a ", "CACHE_PATH": "dir", "TIMEOUT": "0", "MAXTIME": "7",
		"MAXSIZE": "5000000000", "RETRY_LIMIT": "0", "HEADERS_FILE": headers,
	} {
		t.Setenv("DEBUGINFOD_"+name, value)
	}
	check(&Client{
		URLs: []string{"a", "b"}, CacheDir: "dir", Timeout: -1, MaxTime: 7 * time.Second,
		MaxSize: 5e9, Header: http.Header{"X-Token": {"a:b"}},
	})

	// As in elfutils, which takes numbers with atoi.
	t.Setenv("DEBUGINFOD_TIMEOUT", "2.5")
	t.Setenv("DEBUGINFOD_MAXTIME", "none")
	t.Setenv("DEBUGINFOD_HEADERS_FILE", malformed)
	want := &Client{URLs: []string{"a", "b"}, CacheDir: "dir", Timeout: 2 * time.Second, MaxSize: 5e9, Header: http.Header{"Kept": {"yes"}}}
	check(want)
	t.Setenv("DEBUGINFOD_HEADERS_FILE", malformed+".missing")
	want.Header = nil
	check(want)

	t.Setenv("DEBUGINFOD_URLS", "ima:enforcing a")
	if _, err := FromEnv(); err == nil || !strings.Contains(err.Error(), "DEBUGINFOD_URLS") {
		t.Errorf("with ima:enforcing: %v", err)
	}
}

func TestHeadersAreSent(t *testing.T) {
	c := newClient(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Token") == "t" && r.Header.Get("X-DEBUGINFOD-MAXSIZE") == "1000000" {
			sends(good)(w, r)
		}
	}))
	c.Header, c.MaxSize = http.Header{"X-Token": {"t"}}, 1e6
	mustFetch(t, c, request, good)
}
