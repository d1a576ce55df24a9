package locate

import (
	"testing"
	"testing/fstest"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/running"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

func TestStreamOfShortLivedProgramsStaysBounded(t *testing.T) {
	elf, off := fixture.ELF(t, "", "f")
	root := fstest.MapFS{"app": {Data: elf}}
	info := func() *perfdata.Info { return new(perfdata.Info) }
	facts := &Facts{Info: info, Times: &evidence.Recording{Info: info}}
	f := New(Config{
		Store: store.New(store.Config{}), Paths: Paths{Root: root, Finder: buildid.Chain()},
		Origin: Disk(root, facts, new(running.Kallsyms)), Facts: facts, Warn: miss.Ignore,
	})
	defer f.Store.Close()
	seen := make(map[maps.DSO]bool)
	for i := range uint64(3 * maxLiveBindings) {
		// Each is a new file, with one of a few inode numbers.
		m := &maps.Map{DSO: &maps.DSO{Path: "/app", Inode: 1 + i%3}}
		f.Identify(m, &perfdata.Mmap{InodeGeneration: 1 + i})
		if name := f.NameMapped(t.Context(), -1, maps.Span{Map: m}, off); name.Symbol == nil || seen[*m.DSO] {
			t.Fatalf("file %d is %+v, which was seen before: %v; miss: %v", i, m.DSO, seen[*m.DSO], name.Miss)
		}
		seen[*m.DSO] = true
	}
	remembered := 0
	for _, list := range f.mappings.first {
		remembered += len(list)
	}
	if len(f.bindings) > maxLiveBindings || remembered > maxLiveBindings {
		t.Errorf("%d bindings and %d maps, want at most %d", len(f.bindings), remembered, maxLiveBindings)
	}
}
