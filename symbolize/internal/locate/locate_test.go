package locate_test

import (
	"testing"
	"testing/fstest"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/running"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

func TestBindHoldsFilesAgainstTheRecording(t *testing.T) {
	const ran, other buildid.ID = "aaaaaaaaaaaaaaaaaaaa", "bbbbbbbbbbbbbbbbbbbb"
	right, off := fixture.ELF(t, ran, "right")
	wrong, _ := fixture.ELF(t, other, "wrong")
	byID := "usr/lib/debug/.build-id/61/" + ran[1:].String() + ".debug"
	for name, tt := range map[string]struct {
		files  fstest.MapFS
		inMap  buildid.ID
		header []buildid.ID
		want   string
	}{
		"ID in the map":     {fstest.MapFS{"app": {Data: right}}, ran, nil, "right"},
		"another build":     {fstest.MapFS{"app": {Data: wrong}}, ran, nil, "wrong-build-id"},
		"ID in the header":  {fstest.MapFS{"app": {Data: wrong}}, "", []buildid.ID{ran}, "wrong-build-id"},
		"two in the header": {fstest.MapFS{"app": {Data: wrong}}, "", []buildid.ID{ran, other}, "changed-file"},
		"found by its ID":   {fstest.MapFS{"app": {Data: wrong}, byID: {Data: right}}, ran, nil, "right"},
		"no file":           {fstest.MapFS{}, ran, nil, "no-file"},
		"not ELF":           {fstest.MapFS{"app": {Data: []byte("#!/bin/sh")}}, "", nil, "bad-file"},
	} {
		t.Run(name, func(t *testing.T) {
			info := new(perfdata.Info)
			for _, id := range tt.header {
				info.BuildIDs = append(info.BuildIDs, perfdata.BuildID{Mode: perfdata.ModeUser, ID: id, Path: "/app"})
			}
			facts := &locate.Facts{Info: func() *perfdata.Info { return info }}
			files := locate.New(locate.Config{
				Store: store.New(store.Config{}), Paths: locate.Paths{Root: tt.files, Finder: buildid.Chain()},
				Origin: locate.Disk(tt.files, facts, new(running.Kallsyms)), Facts: facts, Warn: miss.Ignore,
			})
			defer files.Store.Close()
			m := &maps.Map{DSO: &maps.DSO{Path: "/app", BuildID: tt.inMap}}
			name := files.NameMapped(t.Context(), -1, maps.Span{Map: m}, off)
			got := name.Reason.String()
			if name.Symbol != nil {
				got = name.Symbol.Name
			}
			if got != tt.want {
				t.Errorf("got %s (%s), want %s", got, name.Text, tt.want)
			}
		})
	}
}
