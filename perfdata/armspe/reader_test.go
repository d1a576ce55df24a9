package armspe

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.Join(strings.Fields(s), ""))
	if err != nil {
		panic(err)
	}
	return b
}

// Three constructed records, which hold every kind of packet between them.
var (
	loadBytes = unhex(`b0 1020000800 80ff c0  65 39300000  49 00  52 2e02  99 0400  98 2c01  9a 0700
		b2 1800aaaa000000 5a  b3 0010000001000080  43 0e  00 00  71 80610f0000000000`)
	load = Record{
		Has: HasPC | HasContext | HasOp | HasEvents | HasLatency | HasIssueLatency | HasTranslationLatency |
			HasDataAddr | HasPhysAddr | HasSource | HasTicks,
		PC: 0xffff800008002010, EL: 2, Context: 12345, Op: OpLoad,
		Events:  Retired | L1DAccess | L1DMiss | TLBMiss | LLCMiss,
		Latency: 300, IssueLatency: 4, TranslationLatency: 7,
		DataAddr: 0xaaaa0018, PhysAddr: 0x100001000, Source: 14, Ticks: 1008000,
	}

	branchBytes = unhex(`b0 0010400000000080  4a 01  42 82  b1 0020400000000080  b4 0030400000000080  01`)
	branch      = Record{
		Has: HasPC | HasOp | HasEvents | HasTarget | HasPrevTarget,
		PC:  0x401000, Op: OpBranch, Subclass: 1, Events: Retired | BranchMiss, Target: 0x402000, PrevTarget: 0x403000,
	}

	// Extended headers, two of them with indexes that have no meaning yet.
	storeBytes = unhex(`20 b0 0050400000000080  49 01  20 98 0900  21 98 ffff  23 b7 ffffffffffffffff
		b2 00100000 0000ff 12  62 00000200  64 00000000  01`)
	store = Record{
		Has: HasPC | HasOp | HasLatency | HasDataAddr | HasEvents | HasContext,
		PC:  0x405000, Op: OpStore, Subclass: 1, Latency: 9, DataAddr: 0xffff000000001000, Events: PartialPredicate,
	}

	trace = slices.Concat(loadBytes, branchBytes, storeBytes)
)

var ignoreOffset = cmpopts.IgnoreFields(Record{}, "Offset")

func readAll(r *Reader) (recs []Record, err error) {
	for rec, err := range r.All() {
		if err != nil {
			return recs, err
		}
		recs = append(recs, *rec)
	}
	return recs, nil
}

func TestRecords(t *testing.T) {
	want := []Record{load, branch, store}
	want[1].Offset = int64(len(loadBytes))
	want[2].Offset = int64(len(loadBytes) + len(branchBytes))
	got, err := readAll(NewReader(iotest.DataErrReader(bytes.NewReader(trace))))
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, diff (-want +got):\n%s", err, diff)
	}
}

func TestRecordSplitAcrossBuffers(t *testing.T) {
	for cut := range len(trace) {
		var src bytes.Buffer
		r := NewReader(&src)
		src.Write(trace[:cut])
		first, err := readAll(r)
		whole := cut == 0 || cut == len(loadBytes) || cut == len(loadBytes)+len(branchBytes)
		if errors.Is(err, io.ErrUnexpectedEOF) == whole {
			t.Errorf("cut at %d: error %v", cut, err)
		}
		src.Write(trace[cut:])
		rest, err := readAll(r)
		if diff := cmp.Diff([]Record{load, branch, store}, append(first, rest...), ignoreOffset); err != nil || diff != "" {
			t.Errorf("cut at %d: error %v, diff (-want +got):\n%s", cut, err, diff)
		}
	}
}

func TestDamageCostsOnlyItsRecord(t *testing.T) {
	for name, damaged := range map[string][]byte{
		"junk between records": unhex("ff fe 07"),
		"bad byte in a record": slices.Concat(loadBytes[:16], unhex("ff"), loadBytes[16:]),
		"bad extended header":  slices.Concat(loadBytes[:16], unhex("20 42 00"), loadBytes[16:]),
		"record without end":   loadBytes[:16],
	} {
		r := NewReader(bytes.NewReader(slices.Concat(branchBytes, damaged, storeBytes)))
		got, err := readAll(r)
		if diff := cmp.Diff([]Record{branch, store}, got, ignoreOffset); err != nil || diff != "" || r.Damaged() != 1 {
			t.Errorf("%s: error %v, %d damaged, diff (-want +got):\n%s", name, err, r.Damaged(), diff)
		}
	}
}

func TestAlignmentPacketSkipsToItsBoundary(t *testing.T) {
	// The branch ends at 32, so the boundary of 16 is at 48.
	in := slices.Concat(branchBytes, unhex("00 23 00"), bytes.Repeat([]byte{0xff}, 13), storeBytes)
	r := NewReader(bytes.NewReader(in))
	got, err := readAll(r)
	if err != nil || len(got) != 2 || got[1].Offset != 48 || r.Damaged() != 0 {
		t.Errorf("got %+v, %d damaged, error %v", got, r.Damaged(), err)
	}
}

func TestContextOfEL2WinsUnlessZero(t *testing.T) {
	for in, want := range map[string]uint32{
		"64 01000000 65 02000000 01": 2,
		"65 02000000 64 01000000 01": 2,
		"64 01000000 65 00000000 01": 1,
		"65 00000000 64 01000000 01": 1,
		"65 00000000 01":             0,
	} {
		rec, err := NewReader(bytes.NewReader(unhex(in))).Next()
		if err != nil || rec.Context != want || rec.Has != HasContext {
			t.Errorf("%s: got %+v, %v; want context %d", in, rec, err, want)
		}
	}
}

func TestErrors(t *testing.T) {
	_, err := readAll(NewReader(bytes.NewReader(slices.Concat(branchBytes, loadBytes[:9]))))
	if want := "armspe: offset 0x20: the trace ends inside a record: unexpected EOF"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	r := NewReader(iotest.TimeoutReader(bytes.NewReader(trace)))
	for _, want := range []int{3, 0} {
		if got, err := readAll(r); len(got) != want || !errors.Is(err, iotest.ErrTimeout) {
			t.Errorf("got %d records and %v, want %d and the source's error", len(got), err, want)
		}
	}
}

func TestPacketString(t *testing.T) {
	for in, want := range map[string]string{
		"00 00 00":               "padding",
		"01":                     "end",
		"ff":                     "bad byte 0xff",
		"71 80610f0000000000":    "timestamp 1008000",
		"b0 102000080080ffc0":    "pc 0xffff800008002010 el2 ns=1",
		"b1 0020400000000080":    "target 0x402000 el0 ns=1",
		"b4 0020400000000020":    "previous-target 0x402000 el1 ns=0",
		"b2 1800aaaa0000005a":    "data 0xaaaa0018 tag=0x5a",
		"b3 00100000000000c3":    "physical 0x1000 ns=1 checked=1 tag=0x3",
		"23 b7 0100000000000000": "address[31] 0x1",
		"9a 0700":                "translation-latency 7",
		"21 9e 0500":             "counter[14] 5",
		"64 07000000":            "context 7 el1",
		"66 07000000":            "context[2] 7",
		"53 0b00":                "source 11",
		"72 0210000000000080":    "events retired,bit12,bit63",
		"48 01":                  "op other conditional",
		"48 2e":                  "op other sve 128-bit floating-point predicated",
		"49 00":                  "op load general-register",
		"49 05":                  "op store simd",
		"49 1f":                  "op store atomic exclusive acquire-release",
		"49 bc":                  "op load sve 256-bit predicated scatter-gather",
		"4a 0a":                  "op branch indirect call",
		"4b 07":                  "op[3] 0x7",
	} {
		p, err := NewReader(bytes.NewReader(unhex(in))).NextPacket()
		if err != nil || p.String() != want || p.Size != len(unhex(in)) {
			t.Errorf("%s: got %q of %d bytes, %v; want %q", in, p, p.Size, err, want)
		}
	}
}

func TestParseEvents(t *testing.T) {
	for in, want := range map[string]Events{
		"cache-miss":           1<<3 | 1<<9,
		"TLB-miss, mispredict": 1<<5 | 1<<7,
		"bit40":                1 << 40,
		"none":                 0,
	} {
		if got, err := ParseEvents(in); got != want || err != nil {
			t.Errorf("ParseEvents(%q) = %v, %v; want %v", in, got, err, want)
		}
	}
	if _, err := ParseEvents("l3-miss"); err == nil || !strings.Contains(err.Error(), "llc-miss") {
		t.Errorf("got %v, want an error that lists the events", err)
	}
}

func TestNextDoesNotAllocate(t *testing.T) {
	r := NewReader(bytes.NewReader(bytes.Repeat(trace, 11000)))
	allocs := testing.AllocsPerRun(10, func() {
		for range 3000 {
			if _, err := r.Next(); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations for 3000 records, want 0", allocs)
	}
}

func BenchmarkNext(b *testing.B) {
	in := bytes.Repeat(loadBytes, 1<<14)
	src := bytes.NewReader(in)
	r := NewReader(src)
	b.ReportAllocs()
	b.SetBytes(int64(len(loadBytes)))
	for b.Loop() {
		if _, err := r.Next(); err != nil {
			src.Reset(in)
		}
	}
}

// FuzzReader checks that packets tile the input, and that records do not
// depend on how the input is cut into reads.
func FuzzReader(f *testing.F) {
	f.Add(trace)
	f.Add(unhex("23 00 ff 20 20 b0 01 71"))
	f.Fuzz(func(t *testing.T, in []byte) {
		var off int64
		for r := NewReader(bytes.NewReader(in)); ; {
			p, err := r.NextPacket()
			if err != nil {
				if errors.Is(err, io.EOF) != (off == int64(len(in))) {
					t.Fatalf("%v at %d of %d bytes", err, off, len(in))
				}
				break
			}
			if p.Offset != off || p.Size <= 0 || p.String() == "" {
				t.Fatalf("packet %#v at %d", p, off)
			}
			off += int64(p.Size)
		}
		whole, _ := readAll(NewReader(bytes.NewReader(in)))
		bytewise, _ := readAll(NewReader(iotest.OneByteReader(bytes.NewReader(in))))
		if !slices.Equal(whole, bytewise) {
			t.Fatalf("got %+v at once, but %+v byte by byte", whole, bytewise)
		}
	})
}

func TestWrappedEOFIsAFailure(t *testing.T) {
	broken := fmt.Errorf("fetching: %w", io.EOF)
	for n := range len(loadBytes) + 1 {
		var err error
		for _, err = range NewReader(io.MultiReader(bytes.NewReader(loadBytes[:n]), iotest.ErrReader(broken))).All() {
		}
		if !errors.Is(err, broken) {
			t.Errorf("failing after %d bytes: %v", n, err)
		}
	}
}
