package symbolize_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize"
)

// nameAt names an offset in the file of dso.
func nameAt(ctx context.Context, s *symbolize.Symbolizer, dso maps.DSO, off uint64) (string, error) {
	f := []symbolize.Frame{{Addr: off, Map: &maps.Map{Size: 1 << 30, DSO: &dso}}}
	err := s.Mapped(ctx, f)
	if f[0].Symbol == nil {
		return "?" + f[0].Reason.String(), err
	}
	return f[0].Name(), err
}

// A server has one file, whose every fetch takes a minute.
type server struct {
	kind  buildid.Kind
	data  []byte
	down  atomic.Bool
	asked atomic.Int32
}

func (s *server) Find(ctx context.Context, q buildid.Request) (fs.File, error) {
	if q.Kind != s.kind {
		return nil, fs.ErrNotExist
	}
	s.asked.Add(1)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(time.Minute):
	}
	if s.down.Load() {
		return nil, errors.New("the server is down")
	}
	return fstest.MapFS{"f": {Data: s.data}}.Open("f")
}

// eachKindOfFetch runs a test for a program that is fetched, and for one whose
// debug file is. The function that it passes names the function hidden.
func eachKindOfFetch(t *testing.T, test func(*testing.T, *server, func(context.Context) (string, error))) {
	dir := t.TempDir()
	prog := compileC(t, dir, "static int hidden(void) { return 0; } int main(void) { return hidden(); }", "-g", "-Wl,--build-id")
	testenv.Run(t, dir, testenv.Tool(t, "objcopy"), "--strip-all", prog, "stripped")
	_, off := symbolIn(t, prog, "hidden")
	for path, kind := range map[string]buildid.Kind{"gone": buildid.Executable, "stripped": buildid.Debug} {
		t.Run(path, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				srv := &server{kind: kind, data: testenv.ReadFile(t, prog)}
				s := symbolize.NewSymbolizer(&symbolize.Options{Finder: srv})
				defer s.Close()
				dso := maps.DSO{Path: dir + "/" + path, BuildID: idIn(t, prog)}
				test(t, srv, func(ctx context.Context) (string, error) { return nameAt(ctx, s, dso, off) })
			})
		})
	}
}

func TestBuildIsFetchedOnce(t *testing.T) {
	eachKindOfFetch(t, func(t *testing.T, srv *server, name func(context.Context) (string, error)) {
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() {
				for range 3 {
					if got, err := name(t.Context()); got != "hidden" || err != nil {
						t.Errorf("got %s, %v", got, err)
					}
					time.Sleep(time.Hour)
				}
			})
		}
		calls.Wait()
		if n := srv.asked.Load(); n != 1 {
			t.Errorf("%d fetches, want 1", n)
		}
	})
}

func TestFailedFetchIsRetriedAfterAPause(t *testing.T) {
	eachKindOfFetch(t, func(t *testing.T, srv *server, name func(context.Context) (string, error)) {
		srv.down.Store(true)
		for range 5 {
			if got, _ := name(t.Context()); got[0] != '?' || srv.asked.Load() != 1 {
				t.Fatalf("within the pause: got %s after %d fetches", got, srv.asked.Load())
			}
			srv.down.Store(false)
		}
		time.Sleep(time.Second)
		if got, err := name(t.Context()); got != "hidden" || srv.asked.Load() != 2 {
			t.Errorf("after the pause: got %s, %v after %d fetches", got, err, srv.asked.Load())
		}
	})
}

func TestCallsKeepTheirOwnDeadlines(t *testing.T) {
	eachKindOfFetch(t, func(t *testing.T, _ *server, name func(context.Context) (string, error)) {
		var calls sync.WaitGroup
		// The first gives up its fetch, and the last must take over.
		for _, limit := range []time.Duration{30 * time.Second, time.Second, time.Hour} {
			calls.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				defer cancel()
				start := time.Now()
				got, err := name(ctx)
				if limit == time.Hour && got != "hidden" || limit != time.Hour && (time.Since(start) != limit || !errors.Is(err, context.DeadlineExceeded)) {
					t.Errorf("with %v: got %s, %v after %v", limit, got, err, time.Since(start))
				}
			})
			synctest.Wait()
		}
		calls.Wait()
	})
}

func TestSymbolizerNoticesAnotherBuild(t *testing.T) {
	testenv.LinuxAMD64(t)
	s := symbolize.NewSymbolizer(&symbolize.Options{Finder: buildid.Chain()})
	defer s.Close()
	dir := t.TempDir()
	for _, name := range []string{"alpha", "bravo"} {
		testenv.Check(t, testenv.AwaitFileClock(0))
		lib := makeELF(t, "", name)
		path := putFile(t, dir, "lib.so", lib.data)
		if err := os.Chtimes(path, time.Time{}, time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
		inode := inodeOf(t, path)
		for dso, want := range map[maps.DSO]string{
			{Path: path}: name, {Path: path, BuildID: lib.id}: name, {Path: path, Inode: inode}: name, {Path: path, Inode: inode + 1}: "?changed-file",
		} {
			if got, err := nameAt(t.Context(), s, dso, lib.text); got != want {
				t.Errorf("%+v: got %s, %v; want %s", dso, got, err, want)
			}
		}
	}
}
