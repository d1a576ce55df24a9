package procmaps

import (
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const sample = `7f9c9e136000-7f9c9e140000 r-xp 00027000 fe:01 15630363                   /opt/my app/lib\012x.so (deleted)
7f9c9e142000-7f9c9e144000 rw-s 00000000 00:00 0 
ffffffffff600000-ffffffffff601000 --xp 00000000 103:00 0                  [vsyscall]
`

func TestParse(t *testing.T) {
	want := []Mapping{
		{
			Start: 0x7f9c9e136000, End: 0x7f9c9e140000, Read: true, Exec: true, Offset: 0x27000,
			Major: 0xfe, Minor: 1, Inode: 15630363, Path: "/opt/my app/lib\nx.so (deleted)",
		},
		{Start: 0x7f9c9e142000, End: 0x7f9c9e144000, Read: true, Write: true, Shared: true},
		{Start: 0xffffffffff600000, End: 0xffffffffff601000, Exec: true, Major: 0x103, Path: "[vsyscall]"},
	}
	for name, text := range map[string]string{
		"plain":           sample,
		"CRLF":            strings.ReplaceAll(sample, "\n", "\r\n"),
		"blank lines":     strings.ReplaceAll(sample, "\n", "\n\n"),
		"byte-order mark": "\ufeff" + sample,
		"no last newline": strings.TrimSpace(sample),
	} {
		got, err := Parse(strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v, diff (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestBadLineIsNamedAndEarlierLinesAreKept(t *testing.T) {
	for line, want := range map[string]string{
		"1000-2000 r-xp":             "line 4: want an address range",
		"1000 r-xp 0 00:00 0":        `line 4: bad end address ""`,
		"2000-1000 r-xp 0 00:00 0":   "line 4: range 2000-1000 ends before it starts",
		"1000-2000 rx 0 00:00 0":     `line 4: bad permissions "rx"`,
		"1000-2000 r-xp zz 00:00 0":  `line 4: bad offset "zz"`,
		strings.Repeat("x", maxLine): "line 4: bufio.Scanner: token too long",
	} {
		got, err := Parse(strings.NewReader(sample + line + "\n"))
		if len(got) != 3 || err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.40q: got %d mappings and error %v, want 3 and %q", line, len(got), err, want)
		}
	}
}

func TestReadFindsOwnCode(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /proc/PID/maps")
	}
	exe, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	maps, err := Read(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	pc := uint64(reflect.ValueOf(Read).Pointer())
	for _, m := range maps {
		if m.Start <= pc && pc < m.End && m.Exec && m.Path == exe {
			return
		}
	}
	t.Errorf("no executable mapping of %s holds %#x: %+v", exe, pc, maps)
}
