package buildid_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/elfgen"
	"github.com/perfsym/perfsym/internal/testenv"
)

// elfFile returns an ELF file that f describes, with one function if it has none.
func elfFile(t testing.TB, f elfgen.File) []byte {
	t.Helper()
	if f.Machine = elf.EM_X86_64; f.Funcs == nil {
		f.Funcs = []elfgen.Func{{Name: "f", Code: []byte{0xc3}}}
	}
	var buf bytes.Buffer
	if _, err := elfgen.Write(&buf, &f); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

func note(o binary.AppendByteOrder, name string, typ uint32, desc string) []byte {
	b := o.AppendUint32(o.AppendUint32(o.AppendUint32(nil, uint32(len(name))), uint32(len(desc))), typ)
	for _, s := range []string{name, desc} {
		b = append(append(b, s...), make([]byte, -len(s)&3)...)
	}
	return b
}

// A counter counts reads.
type counter struct {
	io.ReaderAt
	reads int
}

func (c *counter) ReadAt(b []byte, off int64) (int, error) {
	c.reads++
	return c.ReaderAt.ReadAt(b, off)
}

func TestReadAgreesWithReadelf(t *testing.T) {
	testenv.LinuxAMD64(t)
	gcc, readelf, objcopy := testenv.Tool(t, "gcc"), testenv.Tool(t, "readelf"), testenv.Tool(t, "objcopy")
	dir := t.TempDir()
	testenv.WriteFile(t, filepath.Join(dir, "a.c"), []byte("void _start(void) {}"))
	check := func(what, name string, maxReads int) {
		var want string
		if m := regexp.MustCompile(`Build ID: (\w+)`).FindStringSubmatch(testenv.Run(t, dir, readelf, "-n", name)); m != nil {
			want = m[1]
		}
		r := &counter{ReaderAt: bytes.NewReader(testenv.ReadFile(t, filepath.Join(dir, name)))}
		id, err := buildid.Read(r)
		if id.String() != want || err != nil || r.reads > maxReads || (want == "") != strings.Contains(what, "none") {
			t.Errorf("%s: Read = %v, %v in %d reads; want %q in %d", what, id, err, r.reads, want, maxReads)
		}
	}
	for _, flags := range []string{
		"-Wl,--build-id=sha1 -fcf-protection", // adds a note that is aligned to 8
		"-Wl,--build-id=md5 -m32",
		"-Wl,--build-id=0x0123456789abcdef -shared",
		"-Wl,--build-id=0x" + strings.Repeat("5a", 32),
		"-Wl,--build-id=sha1 -r", // like a kernel module
		"-Wl,--build-id=none",
	} {
		testenv.Run(t, dir, gcc, append(strings.Fields(flags), "-g", "-nostdlib", "-o", "a", "a.c")...)
		check(flags, "a", 2)
		testenv.Run(t, dir, objcopy, "--only-keep-debug", "a", "a.debug")
		check(flags+", debug file", "a.debug", 2)
	}
}

func TestReadGoNote(t *testing.T) {
	goTool := testenv.Tool(t, "go")
	dir := t.TempDir()
	testenv.WriteFile(t, filepath.Join(dir, "a.go"), []byte("package main; func main() {}"))
	t.Setenv("GOOS", "linux")
	testenv.Run(t, dir, goTool, "build", "-o", "both", "-ldflags=-B=0x0102030405060708", "a.go")
	testenv.Run(t, dir, goTool, "build", "-o", "only", "-ldflags=-B=none", "a.go")
	for name, want := range map[string]string{
		"both": "\x01\x02\x03\x04\x05\x06\x07\x08",
		"only": strings.TrimSpace(testenv.Run(t, dir, goTool, "tool", "buildid", "only")),
	} {
		if id, err := buildid.Read(bytes.NewReader(testenv.ReadFile(t, filepath.Join(dir, name)))); string(id) != want {
			t.Errorf("%s: Read = %q, %v; want %q", name, string(id), err, want)
		}
	}
}

func TestReadNeedsOneTable(t *testing.T) {
	const want = buildid.ID("eight by")
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		for class, tables := range map[elf.Class][2]int{elf.ELFCLASS32: {28, 32}, elf.ELFCLASS64: {32, 40}} {
			for _, field := range tables { // e_phoff and e_shoff
				data := elfFile(t, elfgen.File{Class: class, ByteOrder: order, BuildID: want})
				clear(data[field : field+4*int(class)])
				if id, err := buildid.Read(bytes.NewReader(data)); id != want {
					t.Errorf("%v, %v, field %d cleared: Read = %v, %v", class, order, field, id, err)
				}
			}
		}
	}
}

func TestReadErrors(t *testing.T) {
	data := elfFile(t, elfgen.File{})
	for want, data := range map[string][]byte{
		"not an ELF file":                   []byte("#!/bin/sh"),
		"ends 30 bytes into its ELF header": data[:30],
		"36 bytes at offset 0x104":          data[:0x110],
		"unknown class 7":                   slices.Concat(data[:4], []byte{7}, data[5:]),
	} {
		if id, err := buildid.Read(bytes.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Read = %v, %v; want an error with %q", id, err, want)
		}
	}
}

func TestFromNotes(t *testing.T) {
	o := binary.BigEndian
	xen, gnu, goNote := note(o, "Xen\x00", 3, "other"), note(o, "GNU\x00", 3, "gnu id"), note(o, "Go\x00\x00", 4, "go id")
	for i, tt := range []struct {
		notes []byte
		want  buildid.ID
	}{
		{slices.Concat(xen, note(o, "Linux\x00", 1, ""), goNote, gnu), "gnu id"},
		{slices.Concat(xen, goNote), "go id"},
		{gnu[:len(gnu)-2], "gnu id"}, // no padding
		{gnu[:len(gnu)-3], ""},
		{note(o, "GNU\x00", 3, strings.Repeat("x", 128)), ""},
	} {
		if got := buildid.FromNotes(tt.notes, o); got != tt.want {
			t.Errorf("case %d: FromNotes = %q, want %q", i, string(got), string(tt.want))
		}
	}
}

func TestRunningKernelAgreesWithPerf(t *testing.T) {
	notes, err := os.ReadFile("/sys/kernel/notes")
	if err != nil {
		t.Skipf("this %s kernel shows no notes: %v", runtime.GOOS, err)
	}
	want := strings.TrimSpace(testenv.Run(t, "", testenv.Tool(t, "perf"), "buildid-list", "--kernel"))
	if got := buildid.FromNotes(notes, binary.NativeEndian); got.String() != want {
		t.Errorf("FromNotes = %v, perf says %s", got, want)
	}
}

func FuzzRead(f *testing.F) {
	var seeds [][][]byte
	add := func(b []byte) { seeds = append(seeds, [][]byte{b}) }
	add(elfFile(f, elfgen.File{}))
	add(elfFile(f, elfgen.File{Class: elf.ELFCLASS32, ByteOrder: binary.BigEndian}))
	add(note(binary.LittleEndian, "Go\x00\x00", 4, "id"))
	testenv.FuzzEdits(f, seeds, func(t *testing.T, files [][]byte) {
		data := files[0]
		id, err := buildid.Read(bytes.NewReader(data))
		if err != nil && id != "" {
			t.Errorf("Read = %v, %v", id, err)
		}
		for _, id := range []buildid.ID{id, buildid.FromNotes(data, binary.LittleEndian)} {
			if len(id) > 127 || !bytes.Contains(data, []byte(id)) {
				t.Errorf("ID %v is too long or not in the input", id)
			}
		}
	})
}
