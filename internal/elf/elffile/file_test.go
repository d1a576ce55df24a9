package elffile_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/elf/elffile"
	"github.com/perfsym/perfsym/internal/testenv"
)

const testdata = "../../../symbolize/objfile/testdata/"

func TestAgreesWithDebugELF(t *testing.T) {
	const link = " -O2 -g -fPIC -shared -nostdlib -fuse-ld=lld-19 "
	for name, flags := range map[string]string{
		"sum.so":            "",
		"32-bit":            "--target=i386-linux-gnu",
		"big-endian":        "--target=aarch64_be-linux-gnu",
		"32-bit big-endian": "--target=powerpc-linux-gnu",
		"zlib":              "-gz=zlib",
	} {
		t.Run(name, func(t *testing.T) {
			path := testdata + "sum.so"
			if flags != "" {
				testenv.Tool(t, "ld.lld-19")
				path = filepath.Join(t.TempDir(), "prog")
				testenv.Run(t, testdata+"src", testenv.Tool(t, "clang-19"), append(strings.Fields(flags+link+"sum.c -o"), path)...)
			}
			r := bytes.NewReader(testenv.Must(os.ReadFile(path)))
			got, want := testenv.Must(elffile.New(r)), testenv.Must(elf.NewFile(r))
			if got.Class != want.Class || got.Machine != want.Machine || got.ByteOrder != want.ByteOrder || got.Damage != nil {
				t.Errorf("header = %+v, want %+v", got, want.FileHeader)
			}
			if !slices.EqualFunc(got.Segments, want.Progs, func(a elf.ProgHeader, b *elf.Prog) bool { return a == b.ProgHeader }) {
				t.Errorf("segments = %+v", got.Segments)
			}
			for _, w := range want.Sections {
				if w.Type == elf.SHT_NOBITS {
					continue
				}
				s := got.Section(w.Name)
				if s.Addr != w.Addr || s.Flags != w.Flags || !bytes.Equal(testenv.Must(s.Data()), testenv.Must(w.Data())) {
					t.Errorf("section %+v or its data differ from %+v", s, w.SectionHeader)
				}
			}
			table := testenv.Must(got.Symtab(elf.SHT_SYMTAB))
			for i, w := range testenv.Must(want.Symbols()) {
				s := table.At(i + 1)
				if string(table.Name(&s)) != w.Name || s.Addr != w.Value || s.Size != w.Size || s.Info != w.Info || s.Defined != (w.Section != elf.SHN_UNDEF) {
					t.Errorf("symbol %d = %+v, want %+v", i+1, s, w)
				}
			}
		})
	}
}

// readelf -l shows the file's bytes [0, 0x43c) at 0, and [0x440, 0x550) at 0x1440.
func TestAddr(t *testing.T) {
	f := testenv.Must(elffile.New(bytes.NewReader(testenv.Must(os.ReadFile(testdata + "sum.so")))))
	for off, want := range map[uint64]uint64{0x300: 0x300, 0x440: 0x1440, 0x54f: 0x154f, 0x10000: 0} {
		if got, ok := f.Addr(off); ok != (want != 0) || ok && got != want {
			t.Errorf("Addr(%#x) = %#x, %t; want %#x", off, got, ok, want)
		}
	}
}

func TestCutFile(t *testing.T) {
	whole := testenv.Must(os.ReadFile(testdata + "sum.so"))
	for n := 4; n < len(whole); n += 7 {
		f, err := elffile.New(bytes.NewReader(whole[:n]))
		if err == nil {
			err = f.Damage // the section headers come last
		}
		if _, ok := errors.AsType[*elffile.Error](err); !ok || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut at %d: %v", n, err)
		}
		const loaded, dynamicSymbols = 0x550, 4
		if n >= loaded && testenv.Must(f.Symtab(elf.SHT_DYNSYM)).Len() != dynamicSymbols {
			t.Fatalf("cut at %d: the dynamic symbols are lost", n)
		}
	}
}

func TestCursor(t *testing.T) {
	type cursor = elffile.Cursor
	uleb := func(c *cursor) int64 { return int64(c.ULEB()) }
	three := func(c *cursor) int64 { return int64(c.Uint(3)) }
	length := func(c *cursor) int64 { n, size := c.Length(); return int64(n) * int64(size) }
	for _, tt := range []struct {
		data string
		big  bool
		read func(*cursor) int64
		want int64
	}{
		// The LEB128 numbers are the examples of DWARF 5, section 7.6.
		{"\x7f", false, uleb, 127},
		{"\xb9\x64", false, uleb, 12857},
		{"\x7e", false, (*cursor).SLEB, -2},
		{"\xff\x00", false, (*cursor).SLEB, 127},
		{"\xff\x7e", false, (*cursor).SLEB, -129},
		{string(binary.AppendUvarint(nil, 1<<63)), false, (*cursor).SLEB, -1 << 63},
		{"\x01\x02\x03", false, three, 0x030201},
		{"\x01\x02\x03", true, three, 0x010203},
		{"\xfe\xff", false, func(c *cursor) int64 { return c.Int(2) }, -2},
		{"\x05\x00\x00\x00", false, length, 5 * 4},
		{"\xff\xff\xff\xff\x05\x00\x00\x00\x00\x00\x00\x00", false, length, 5 * 8},
		{"ab\x00", false, func(c *cursor) int64 { return int64(len(c.CString())) }, 2},
		{"abc", false, func(c *cursor) int64 { return int64(len(c.Bytes(3))) }, 3},
	} {
		// Uint takes another path when eight bytes are left.
		for _, rest := range []string{"", "\xff\xff\xff\xff\xff\xff\xff\xff"} {
			c := cursor{Data: []byte(tt.data + rest), BigEndian: tt.big}
			if got := tt.read(&c); got != tt.want || c.Pos != len(tt.data) || c.Err != nil {
				t.Errorf("%q: got %d at %d, %v; want %d", c.Data, got, c.Pos, c.Err, tt.want)
			}
		}
		c := cursor{Data: []byte(tt.data[:len(tt.data)-1]), BigEndian: tt.big}
		if got := tt.read(&c); got != 0 || c.More() || c.Err == nil {
			t.Errorf("%q, which is cut: got %d at %d, %v", c.Data, got, c.Pos, c.Err)
		}
	}
}

func TestCursorErrorSticks(t *testing.T) {
	c := elffile.Cursor{Data: []byte("abc"), Section: ".x", Base: 0x10}
	c.Byte()
	c.Skip(3)
	c.MoveTo(0)
	c.Fail("later")
	if diff := cmp.Diff(`section ".x": offset 0x11: a field runs past the end of its table`, c.Err.Error()); diff != "" || c.Byte() != 0 {
		t.Errorf("the cursor reads on, or (-want +got):\n%s", diff)
	}
}
