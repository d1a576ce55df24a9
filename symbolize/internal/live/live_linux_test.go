package live_test

import (
	"errors"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/live"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/running"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

func TestNamesThisProcess(t *testing.T) {
	facts := &locate.Facts{Info: func() *perfdata.Info { return new(perfdata.Info) }}
	files := locate.New(locate.Config{
		Store: store.New(store.Config{}), Paths: locate.Paths{Root: rootfs.Host, Finder: buildid.Chain()},
		Origin: locate.Live(facts, new(running.Kallsyms)), Facts: facts, Warn: miss.Ignore,
	})
	defer files.Store.Close()
	ps := live.NewProcesses(jit.Config{Warn: miss.Ignore}, false)
	lookups := []live.Lookup{{Addr: uint64(reflect.ValueOf(TestNamesThisProcess).Pointer())}, {Addr: 8}}
	if err := ps.Name(t.Context(), files, os.Getpid(), lookups); err != nil {
		t.Fatal(err)
	}
	if sym := lookups[0].Symbol; sym == nil || !strings.HasSuffix(sym.Name, ".TestNamesThisProcess") || lookups[1].Reason != miss.Unmapped {
		t.Errorf("got %+v and %v", sym, lookups[1].Reason)
	}
	if err := ps.Name(t.Context(), files, 1<<30, nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("for no process, the error is %v", err)
	}
}
