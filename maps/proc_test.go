package maps_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/maps"
)

func TestParse(t *testing.T) {
	const text = "\ufeff5000-7000 r--p 00000000 fe:01 42     /opt/my app (deleted)\r\n" +
		"7000-9000 r-xp 00002000 fe:01 42     /opt/my app (deleted)\r\n" +
		"a000-b000 rwxp 00000000 00:00 0 \n" +
		"c000-d000 r-xp 00000000 00:00 0      [vdso]\n" +
		"e000-zzzz r-xp 00000000 00:00 0\n"
	app := &maps.DSO{Path: "/opt/my app (deleted)", Inode: 42}
	want := []*maps.Map{
		{Start: 0x5000, Size: 0x2000, DSO: app, Data: true},
		{Start: 0x7000, Size: 0x2000, Offset: 0x2000, DSO: app},
		{Start: 0xa000, Size: 0x1000, DSO: &maps.DSO{Path: "//anon", Kind: maps.Anon}},
		{Start: 0xc000, Size: 0x1000, DSO: &maps.DSO{Path: "[vdso]", Kind: maps.VDSO}},
	}
	got, err := maps.Parse(strings.NewReader(text))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
	if got[0].DSO != got[1].DSO || err == nil || !strings.HasPrefix(err.Error(), "maps: line 5: bad end address") {
		t.Errorf("the DSOs are %p and %p, and the error is %v", got[0].DSO, got[1].DSO, err)
	}
}
