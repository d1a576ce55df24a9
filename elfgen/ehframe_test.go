package elfgen_test

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	. "github.com/perfsym/perfsym/elfgen"
	"github.com/perfsym/perfsym/internal/testenv"
)

// Call frame information as runtimes wrote it, for 0x415 and 8 bytes of code.
// They reserve 88 and 80 bytes for it and its header.
const (
	v8Frames = "\x18\x00\x00\x00\x00\x00\x00\x00\x03zLR\x00\x01x\x10\x02\xff\x1b\x0c\x07\x08\x90\x01\x00\x00\x00\x00" +
		" \x00\x00\x00 \x00\x00\x00\xc4\xfb\xff\xff\x15\x04\x00\x00\x00O\x0e\x10\x86\x02C\r\x06\x02\x98\r\x07A\x0e\x08R\x0c\x06\x10\x00\x00\x00\x00"
	pythonFrames = "\x14\x00\x00\x00\x00\x00\x00\x00\x01zR\x00\x01x\x10\x01\x1b\x0c\x07\x08\x90\x01\x00\x00" +
		"\x1c\x00\x00\x00\x1c\x00\x00\x00\xd8\xff\xff\xff\x08\x00\x00\x00\x00A\x0e\x10\x86\x02C\r\x06C\x0c\x07\x08\x00\x00\x00"
)

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// frames returns a CIE, and an FDE for each pair of start and length.
func frames(o byteOrder, aug, augData string, width int, ranges ...int64) []byte {
	var b []byte
	entry := func(id int, body []byte) {
		body = append(body, make([]byte, -len(body)&7)...)
		b = append(o.AppendUint32(o.AppendUint32(b, uint32(4+len(body))), uint32(id)), body...)
	}
	if aug != "" {
		augData = string(rune(len(augData))) + augData
	}
	entry(0, []byte("\x01"+aug+"\x00\x01\x7c\x08"+augData+"\x0c\x07\x08"))
	for pair := range slices.Chunk(ranges, 2) {
		var body []byte
		for _, v := range pair {
			if width == 4 {
				body = o.AppendUint32(body, uint32(v))
			} else {
				body = o.AppendUint64(body, uint64(v))
			}
		}
		entry(len(b)+4, append(body, 0))
	}
	return b
}

// relativeFrames returns frames for size bytes of code, as perf expects them.
func relativeFrames(o byteOrder, size int64) []byte {
	const field = 32 // the offset of the FDE's start
	return frames(o, "zR", "\x1b", 4, -((size+7)&^7 + field), size)
}

// searchTable returns the rows of .eh_frame_hdr: the addresses of code and FDE.
func searchTable(t testing.TB, f *elf.File) (rows [][2]uint64) {
	t.Helper()
	s := f.Section(".eh_frame_hdr")
	if s == nil {
		return nil
	}
	b, err := s.Data()
	if err != nil {
		t.Fatal(err)
	}
	addr := func(off int) uint64 { return s.Addr + uint64(int32(f.ByteOrder.Uint32(b[off:]))) }
	if string(b[:4]) != "\x01\x1b\x03\x3b" || addr(4)+4 != f.Section(".eh_frame").Addr || len(b) != 12+8*int(f.ByteOrder.Uint32(b[8:])) {
		t.Fatalf("bad .eh_frame_hdr: %x", b)
	}
	for off := 12; off < len(b); off += 8 {
		rows = append(rows, [2]uint64{addr(off), addr(off + 4)})
	}
	return rows
}

// checkRanges checks the FDEs that readelf finds against pairs of run-time
// address and length, and the search table against readelf.
func checkRanges(t *testing.T, f *File, want ...uint64) Layout {
	t.Helper()
	name, l := save(t, f)
	data, _ := write(t, f)
	ef := parse(t, data)
	out := testenv.Run(t, "", testenv.Tool(t, "readelf"), "--debug-dump=frames", name)
	var got []uint64
	var rows [][2]uint64
	for _, line := range regexp.MustCompile(`.* FDE .*`).FindAllString(out, -1) {
		var at, skip, start, end uint64
		if _, err := fmt.Sscanf(line, "%x %x %x FDE cie=%x pc=%x..%x", &at, &skip, &skip, &skip, &start, &end); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		got = append(got, start-l.TextOffset+l.Addr, end-start)
		rows = append(rows, [2]uint64{start, ef.Section(".eh_frame").Addr + at})
	}
	if !slices.Equal(got, want) {
		t.Errorf("FDEs cover %#x, want %#x", got, want)
	}
	slices.SortFunc(rows, func(a, b [2]uint64) int { return slices.Compare(a[:], b[:]) })
	if diff := cmp.Diff(rows, searchTable(t, ef)); diff != "" {
		t.Errorf("search table (-readelf +ours):\n%s", diff)
	}
	return l
}

func TestFramesOnEachTarget(t *testing.T) {
	forEachTarget(t, func(t *testing.T, f *File) {
		checkRanges(t, f, []uint64{base, 14, base + 300_000, 8}[:min(4, 2*len(f.Funcs))]...)
	})
}

func TestRealFramesFitReservedRoom(t *testing.T) {
	for _, tt := range []struct {
		frames         string
		size, reserved uint64
	}{{v8Frames, 0x415, 88}, {pythonFrames, 8, 80}} {
		l := checkRanges(t, x86(Func{Addr: base, Code: make([]byte, tt.size), EHFrame: []byte(tt.frames)}), base, tt.size)
		if room := -tt.size&7 + tt.reserved; l.UnwindSize > room {
			t.Errorf("UnwindSize is %d, but the runtime leaves %d bytes", l.UnwindSize, room)
		}
	}
}

func TestRelocation(t *testing.T) {
	const addr = 0x7f00_0000_1000
	for name, tt := range map[string]struct {
		frames []byte
		want   []uint64 // nil if the frames are left out
	}{
		// The code takes 32 bytes, and the FDEs' starts lie at 32 and 56.
		"two FDEs":        {frames(le, "zR", "\x1b", 4, -64+20, 10, -88+4, 16), []uint64{addr + 20, 10, addr + 4, 16}},
		"lay elsewhere":   {frames(le, "zR", "\x1b", 4, 5000, 10, 5000-24+10, 20), []uint64{addr, 10, addr + 10, 20}},
		"too long":        {frames(le, "zR", "\x1b", 4, -64, 99), []uint64{addr, 30}},
		"wide":            {frames(le, "zR", "\x1c", 8, -64+2, 5), []uint64{addr + 2, 5}},
		"absolute":        {frames(le, "zR", "\x00", 8, addr+2, 5), []uint64{addr + 2, 5}},
		"no augmentation": {frames(le, "", "", 8, addr+2, 5), []uint64{addr + 2, 5}},
		"personality":     {frames(le, "zPLR", "\x9b1234\xff\x1b", 4, -72+2, 5), []uint64{addr + 2, 5}},

		"cut":              {relativeFrames(le, 30)[:40], nil},
		"no CIE":           {relativeFrames(le, 30)[24:], nil},
		"unknown letter":   {frames(le, "zQ", "\x1b", 4, -64, 30), nil},
		"narrow addresses": {frames(le, "zR", "\x1a", 4, -64, 30), nil},
		"other code":       {frames(le, "zR", "\x1b", 4, -64, 30, 5000, 30), nil},
	} {
		t.Run(name, func(t *testing.T) {
			l := checkRanges(t, x86(
				Func{Addr: addr - 64, Code: make([]byte, 8), EHFrame: []byte(pythonFrames)},
				Func{Addr: addr, Code: make([]byte, 30), EHFrame: tt.frames},
				Func{Addr: addr + 64, Code: make([]byte, 0x415), EHFrame: []byte(v8Frames)},
			), slices.Concat([]uint64{addr - 64, 8}, tt.want, []uint64{addr + 64, 0x415})...)
			if (l.BadEHFrames == 1) != (tt.want == nil) {
				t.Errorf("BadEHFrames = %d", l.BadEHFrames)
			}
		})
	}
}
