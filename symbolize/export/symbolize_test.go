package export_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func TestSymbolizePprof(t *testing.T) {
	const kallsyms = "ffffffff81000000 T _text\nffffffff81000100 T sys_read\nffffffff81000200 T _etext\n" +
		"ffffffffc0000000 t ext4_read\t[ext4]\nffffffffc0000100 t ext4_write\t[ext4]\n"
	root := t.TempDir()
	file, offset := fixture.ELF(t, "\xab\xcd", "work")
	for name, data := range map[string][]byte{"app": file, "kallsyms": []byte(kallsyms)} {
		if err := os.WriteFile(filepath.Join(root, name), data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	const slid = 0xffffffff95000000 // where KASLR put the profiled kernel
	app := func(id string) profile.Mapping {
		return profile.Mapping{Start: 0x50000, Limit: 0x60000, File: "/app", BuildID: id}
	}
	cases := []struct {
		mapping   profile.Mapping
		addr      uint64
		had, want string
	}{
		{app("abcd"), 0x50004 + offset, "", "work"},
		{app("ABCD"), 0x50004 + offset, "[app]", "work"},
		{app("abcd"), 0x50004 + offset, "its own", "its own"},
		{app("1234"), 0x50004 + offset, "", ""},
		{app("not hex"), 0x50004 + offset, "[app]", "[app]"},
		{profile.Mapping{Limit: math.MaxUint64, File: "/app"}, 4 + offset, "", ""},
		{profile.Mapping{Start: slid, Limit: slid + 0x200, Offset: slid, File: "[kernel.kallsyms]_text"}, slid + 0x104, "", "sys_read"},
		{profile.Mapping{Start: slid, Limit: slid + 0x200, File: "[kernel.kallsyms]_text"}, slid + 0x104, "", "sys_read"},
		{profile.Mapping{Limit: math.MaxUint64, File: "[kernel.kallsyms]"}, 0xffffffff81000104, "", "sys_read"},
		{profile.Mapping{Start: 0xffffffffc0500000, Limit: 0xffffffffc0501000, File: "/lib/ext4.ko"}, 0xffffffffc0500004, "", "ext4_read"},
		{profile.Mapping{Start: 0x50000, Limit: 0x60000, File: "/gone"}, 0x50004, "", ""},
		{profile.Mapping{Start: 0x50000, Limit: 0x60000, File: "/tmp/perf-7.map"}, 0x50004, "", ""},
	}
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "samples"}}}
	var want []string
	for i, c := range cases {
		c.mapping.ID = uint64(i + 1)
		l := &profile.Location{ID: uint64(i + 1), Mapping: &c.mapping, Address: c.addr}
		if c.had != "" {
			l.Line = []profile.Line{{Function: &profile.Function{ID: math.MaxUint64 - uint64(i), Name: c.had}}}
			p.Function = append(p.Function, l.Line[0].Function)
		}
		p.Mapping, p.Location, want = append(p.Mapping, l.Mapping), append(p.Location, l), append(want, c.want)
	}
	sym := symbolize.NewSymbolizer(&symbolize.Options{Root: symbolize.Dir(root), Kallsyms: filepath.Join(root, "kallsyms")})
	defer sym.Close()

	before := p.String()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := export.SymbolizePprof(ended, sym, p); err == nil || p.String() != before {
		t.Errorf("with an ended context, the error is %v and the profile is\n%s", err, p)
	}

	sum, err := export.SymbolizePprof(t.Context(), sym, p)
	if err == nil {
		err = p.CheckValid()
	}
	if err != nil {
		t.Fatal(err)
	}
	got := make([]string, len(p.Location))
	for i, l := range p.Location {
		for _, line := range l.Line {
			got[i] += line.Function.Name
		}
	}
	for _, g := range sum.Gaps {
		got = append(got, fmt.Sprint(g.Path, " ", g.Reason, g.Frames))
		if says := map[symbolize.Reason]string{symbolize.NoFile: "not found", symbolize.WrongBuildID: "not the one", symbolize.NoJITFile: "only from a recording"}; !strings.Contains(g.Advice, says[g.Reason]) {
			t.Errorf("the advice for %v is %q", g.Reason, g.Advice)
		}
	}
	got = append(got, fmt.Sprint(sum.Named, sum.Frames, len(p.Function), p.Mapping[0].HasFunctions, p.Mapping[3].HasFunctions))
	if diff := cmp.Diff(append(want, "/app wrong-build-id 2", "/app unmapped 1", "/gone no-file 1", "/tmp/perf-7.map no-jit-file 1", "6 11 5 true false"), got); diff != "" {
		t.Error(diff)
	}
}
