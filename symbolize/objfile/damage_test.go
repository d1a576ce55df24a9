package objfile_test

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

func wantFormatError(t *testing.T, err error, section, cause string) {
	t.Helper()
	if e, ok := errors.AsType[*objfile.FormatError](err); !ok || e.Section != section || !strings.Contains(e.Error(), cause) {
		t.Errorf("got error %v, want a FormatError in section %q about %q", err, section, cause)
	}
}

// limitAllocation returns a function that fails the test if the process has
// allocated more than limit bytes meanwhile. The test must not be parallel.
func limitAllocation(t *testing.T, limit uint64) func() {
	total := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	before := total()
	return func() {
		if n := total() - before; n > limit {
			t.Fatalf("allocated %d MiB", n>>20)
		}
	}
}

func patch(b []byte, off int, values ...any) []byte {
	b = slices.Clone(b)
	copy(b[off:], pack(values...))
	return b
}

func TestBadHeaders(t *testing.T) {
	good := testenv.ReadFile(t, "testdata/sum.so")
	for cause, b := range map[string][]byte{
		"offset 0x0: not an ELF file":             []byte("#!/bin/sh\n"),
		"offset 0x14: ELF header: unexpected EOF": good[:20],
		"offset 0x4: unknown class 9":             patch(good, 4, "\x09"),
		"offset 0x5: unknown byte order 0":        patch(good, 5, "\x00"),
		"program header size is 1, want 56":       patch(good, 54, uint16(1)),
		"program headers: unexpected EOF":         patch(good, 56, uint16(0xfff0)),
	} {
		_, err := objfile.NewFile(bytes.NewReader(b), nil)
		wantFormatError(t, err, "", cause)
	}
}

func compressedInfo(size uint64, data []byte) []byte {
	var b bytes.Buffer
	w := zlib.NewWriter(&b)
	_, _ = w.Write(data)
	w.Close()
	header := elf.Chdr64{Type: uint32(elf.COMPRESS_ZLIB), Size: size}
	return buildDWARF(nil, buildLines(14, line7), section{name: ".debug_info", flags: elf.SHF_COMPRESSED, data: pack(header, b.Bytes())})
}

func TestDamagedDebugInfo(t *testing.T) {
	lines := buildLines(14, line7)
	fn := pack(dieFunc, "f\x00", allText)
	good := buildUnit(fn)
	afterFn := firstEntry + uint32(len(fn))
	call := pack(dieInlined, firstEntry, allText)
	table, module := goTable(0)
	f7 := objfile.Line{Func: "f", Mangled: "f", File: "a.c", Line: 7}
	manyRanges := append(bytes.Repeat(pack(uint64(0), uint64(1)), 2000), make([]byte, 16)...)

	for _, tt := range []struct {
		name           string
		file           []byte
		section, cause string        // no cause means no error
		first          *objfile.Line // what can still be read
	}{
		{"intact", buildDWARF(good, lines), "", "", &f7},
		{"intact Go", buildGo(table, module), "", "", &objfile.Line{Func: "main.g", Mangled: "main.g", File: "a.go", Line: 20, StartLine: 19}},
		{"unit of a later version first", buildDWARF(pack(sized(uint16(9), allText), good), lines), "", "", &f7},
		{"junk after the last unit", buildDWARF(pack(good, "junk"), lines), "", "", &f7},
		{"unit too long", buildDWARF(patch(good, 0, uint32(1<<30)), lines), ".debug_info", "offset 0x4: a unit of 1073741824 bytes", nil},
		{"unknown abbreviation", buildDWARF(buildUnit(fn, "\x63"), lines), ".debug_info", "unknown abbreviation code 99", &f7},
		{"line range 0", buildDWARF(good, buildLines(0, line7)), ".debug_line", "line range", &objfile.Line{Func: "f", Mangled: "f"}},
		{"cut line program", buildDWARF(good, buildLines(14, line7+"\x02")), ".debug_line", "runs past the end", &f7},
		{
			"cycle of origins", buildDWARF(buildUnit(fn, dieAbstract, afterFn, dieInlined, afterFn, allText), lines),
			".debug_info", "chain of references", &objfile.Line{File: "a.c", Line: 7},
		},
		{"deep inlining", buildDWARF(buildUnit(fn, bytes.Repeat(call, 5000)), lines), ".debug_info", "limit of 1024", &f7},
		{
			"one range list for every function",
			buildDWARF(buildUnit(bytes.Repeat(pack(dieRanges, uint32(0)), 20000)), lines, section{name: ".debug_ranges", data: manyRanges}),
			".debug_ranges", "above the limit", &objfile.Line{File: "a.c", Line: 7},
		},
		{"compression bomb", compressedInfo(1<<40, good), ".debug_info", "decompressed size 1099511627776 is above the limit", nil},
		{"millions of empty units", compressedInfo(16<<20, make([]byte, 16<<20)), ".debug_info", "above the limit", nil},
		{"short compressed stream", compressedInfo(16<<20, good[:20]), ".debug_info", "offset 0x14: decompressing: unexpected EOF", nil},
		{"Go call inlined into itself", buildGo(patch(table, len(table)-8, uint32(16)), module), ".gopclntab", "limit of 1024", &objfile.Line{Func: "main.g", Mangled: "main.g", File: "a.go", Line: 20, StartLine: 19}},
		{"too many Go functions", buildGo(patch(table, 8, uint64(1<<40)), module), ".gopclntab", "functions do not fit", nil},
	} {
		t.Run(tt.name, func(t *testing.T) {
			defer limitAllocation(t, 128<<20)()
			got, err := newFile(t, tt.file, nil).Lines(textAddr + 16)
			if tt.cause != "" {
				wantFormatError(t, err, tt.section, tt.cause)
			} else if err != nil {
				t.Error(err)
			}
			var first *objfile.Line
			if len(got) > 0 {
				first = &got[0]
			}
			if diff := cmp.Diff(tt.first, first); diff != "" {
				t.Errorf("innermost line (-want +got):\n%s", diff)
			}
		})
	}
}

// A zstd section is decoded at once if it is small, and else as a stream.
// Neither may cost more than its size warrants, whatever window it asks for.
func TestZstdSections(t *testing.T) {
	for _, size := range []int{1 << 20, 17 << 20} {
		want := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(want[:size/100])
		var packed bytes.Buffer
		w, err := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest))
		if err != nil {
			t.Fatal(err)
		}
		_, _ = w.Write(want)
		w.Close()
		const window128MiB = uint8(17 << 3)
		data := pack(elf.Chdr64{Type: uint32(elf.COMPRESS_ZSTD), Size: uint64(size)}, patch(packed.Bytes(), 5, window128MiB))
		f := newFile(t, buildELF(elf.EM_X86_64, section{name: ".debug_frame", flags: elf.SHF_COMPRESSED, data: data}), nil)

		check := limitAllocation(t, 16*uint64(size))
		got, err := objfile.Inner(f).Section(".debug_frame")
		if check(); err != nil || !bytes.Equal(got.Data, want) {
			t.Errorf("got %d of %d bytes, or other ones: %v", len(got.Data), size, err)
		}
	}
}

func TestDamagedSymbols(t *testing.T) {
	defer limitAllocation(t, 16<<20)()
	good := buildSymbols(elf.EM_X86_64, elf.SHT_SYMTAB, sym{"f", textAddr, 8, elf.STB_GLOBAL, elf.STT_FUNC})
	symtabSize := len(good) - 3*64 + 32
	// An xz block that asks for a dictionary of 4 GiB, and then ends.
	const greedy = "\xfd7zXZ\x00\x00\x00CRC_" + "\x02\x00\x21\x01\x28\x00\x00\x00CRC_"
	for _, tt := range []struct {
		file           []byte
		section, cause string
	}{
		{patch(good, symtabSize, uint64(1<<30)), "", `section ".symbols": unexpected EOF`},
		{patch(good, symtabSize-8, int64(-1<<30), uint64(1<<30+1)), "", "unexpected EOF"}, // ends at offset 0
		{patch(good, symtabSize, uint64(1<<40)), "", "above the limit of 4 GiB"},
		{buildELF(elf.EM_X86_64, section{name: ".gnu_debugdata", data: []byte(greedy)}), ".gnu_debugdata", "unpacking"},
	} {
		_, err := objfile.Inner(newFile(t, tt.file, nil)).Stripped()
		if err == nil || !strings.Contains(err.Error(), tt.cause) || !strings.Contains(err.Error(), tt.section) {
			t.Errorf("got error %v, want one in section %q about %q", err, tt.section, tt.cause)
		}
	}
}

// A cut file has lost its section headers, but the loader's tables remain.
func TestCutFileKeepsExportedNames(t *testing.T) {
	b := testenv.ReadFile(t, "testdata/sum.so")
	addr := function(t, parseELF(t, b), "checksum").Value
	f := newFile(t, b[:len(b)-100], nil)
	if got := name(f, addr); got != "checksum" {
		t.Errorf("got name %q, want checksum", got)
	}
	_, err := f.Lines(addr)
	wantFormatError(t, err, "", "section headers: unexpected EOF")
}

func TestFileCutWhileInUse(t *testing.T) {
	b := testenv.ReadFile(t, "testdata/sum.so")
	fn := function(t, parseELF(t, b), "checksum")
	want, _ := newFile(t, b, nil).Lines(fn.Value)
	path := filepath.Join(t.TempDir(), "prog")
	failed := 0
	for size := 0; size < len(b); size += 97 {
		if err := os.WriteFile(path, b, 0o600); err != nil {
			t.Fatal(err)
		}
		f := open(t, path, objfile.Options{})
		if err := os.Truncate(path, int64(size)); err != nil {
			t.Fatal(err)
		}
		if got := name(f, fn.Value); got != "" && got != fn.Name {
			t.Errorf("cut at %d: got name %q", size, got)
		}
		got, err := f.Lines(fn.Value)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			failed++
		} else if err != nil || !cmp.Equal(want, got) {
			t.Errorf("cut at %d: got %v, %v; want %v or io.ErrUnexpectedEOF", size, got, err, want)
		}
	}
	if failed == 0 {
		t.Error("no cut gave an error")
	}
}

func TestLongNameIsCut(t *testing.T) {
	const limit = 64 << 10
	for _, size := range []int{limit, 16 * limit} {
		long := sym{strings.Repeat("n", size), textAddr, 8, elf.STB_GLOBAL, elf.STT_FUNC}
		f := newFile(t, buildSymbols(elf.EM_X86_64, elf.SHT_SYMTAB, long), nil)
		if got := name(f, textAddr); got != long.name[:limit] {
			t.Errorf("a name of %d bytes gives one of %d, want %d", size, len(got), limit)
		}
	}
}

// The search for the symbol that encloses a label must not pass over the same
// nested symbols for each label: here that would be 10¹¹ steps.
func TestDeeplyNestedSymbols(t *testing.T) {
	const n = 320_000
	entries := []elf.Sym64{{}}
	for i := range uint64(n) {
		info := elf.ST_INFO(elf.STB_LOCAL, elf.STT_FUNC)
		entries = append(entries,
			elf.Sym64{Name: 1, Info: info, Shndx: 1, Value: textAddr + i, Size: n - i},
			elf.Sym64{Name: 1, Info: info, Shndx: 1, Value: textAddr + n + i})
	}
	f := newFile(t, buildELF(elf.EM_X86_64,
		section{name: ".symtab", typ: elf.SHT_SYMTAB, data: pack(entries), link: 3},
		section{name: ".strtab", typ: elf.SHT_STRTAB, data: []byte("\x00f\x00")}), nil)
	if last, after := name(f, textAddr+n-1), name(f, textAddr+n); last != "f" || after != "" {
		t.Errorf("got %q and %q, want f and no name", last, after)
	}
}
