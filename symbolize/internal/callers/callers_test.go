package callers_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

func TestFind(t *testing.T) {
	const user, kernel = perfdata.ModeUser, perfdata.ModeKernel
	at := func(addr uint64, mode perfdata.Mode) callers.PC { return callers.PC{Addr: addr, Mode: mode} }
	ret := func(addr uint64, mode perfdata.Mode) callers.PC {
		return callers.PC{Addr: addr, Mode: mode, Caller: true}
	}
	for name, tt := range map[string]struct {
		mode  perfdata.Mode
		chain []uint64
		calls []perfdata.Branch
		want  []callers.PC
		whole bool
	}{
		"no chain": {user, nil, nil, []callers.PC{at(1, user)}, true},
		"into the kernel": {
			kernel, []uint64{perfdata.ContextKernel, 1, 2, perfdata.ContextUser, 3, 4}, nil,
			[]callers.PC{at(1, kernel), ret(2, kernel), at(3, user), ret(4, user)}, true,
		},
		"junk":            {user, []uint64{perfdata.ContextUser, 1, 2, 1<<64 - 1, 3}, nil, []callers.PC{at(1, user), ret(2, user)}, false},
		"never delivered": {kernel, []uint64{perfdata.ContextKernel, 1, perfdata.ContextUserDeferred, 9}, nil, []callers.PC{at(1, kernel)}, false},
		"branch records": {
			user, []uint64{perfdata.ContextUser, 1, 2}, []perfdata.Branch{{From: 5, To: 1}, {From: 6, To: 4}},
			[]callers.PC{at(1, user), at(5, user), at(6, user)}, true,
		},
	} {
		info := fixture.Info(true)
		info.Events[0].Attr.BranchSampleType = perfdata.BranchCallStack
		s := &perfdata.Sample{IP: 1, Callchain: tt.chain, Branches: tt.calls}
		s.Event, s.Mode = info.Events[0], tt.mode
		f := callers.Finder{Config: callers.Config{Info: func() *perfdata.Info { return info }, Warn: miss.Ignore}}
		got, whole := f.Find(t.Context(), nil, s)
		if diff := cmp.Diff(tt.want, got); diff != "" || whole != tt.whole {
			t.Errorf("%s: whole is %v; addresses (-want +got):\n%s", name, whole, diff)
		}
	}
}
