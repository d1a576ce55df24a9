package perfdata_test

// The inputs here are packed by hand from linux/perf_event.h and perf's
// documents, so that the Reader and the Writer cannot share a mistake.

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/klauspost/compress/zstd"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

const magic uint64 = 0x32454c4946524550

// rawAttr packs a cpu-clock attribute of size bytes.
func rawAttr(o binary.ByteOrder, size int, sampleType perfdata.SampleType, flags uint64, rest ...any) []byte {
	b := pack(o, uint32(1), uint32(size), uint64(0), uint64(4000), uint64(sampleType), uint64(0), flags, pack(o, rest...))
	return append(b, make([]byte, max(size, 64)-len(b))...)
}

func rawStream(o binary.ByteOrder, attr []byte, recs ...[]byte) []byte {
	return pack(o, magic, uint64(16), rawRecord(o, 64, 0, attr, uint64(77)), slices.Concat(recs...))
}

var ignorePlace = cmpopts.IgnoreFields(header{}, "Offset", "Event")

func TestSampleFieldOrder(t *testing.T) {
	for _, tt := range []struct {
		order       binary.ByteOrder
		attrFlags   uint64 // disabled, precise_ip 1, sample_id_all
		branchFlags uint64 // mispredicted, in_tx, 0x1234 cycles, type 6, spec 1, new_type 2, priv 3
	}{
		{le, 1 | 1<<15 | 1<<18, 1 | 1<<2 | 0x1234<<4 | 6<<20 | 1<<24 | 2<<26 | 3<<30},
		{be, 1<<63 | 1<<47 | 1<<45, 1<<63 | 1<<61 | 0x1234<<44 | 6<<40 | 1<<38 | 2<<34 | 3<<31},
	} {
		o := tt.order
		attr := rawAttr(o, 104, 1<<24-1, tt.attrFlags, [24]byte{}, uint64(1<<17|1<<19), uint64(0b101), uint64(0), uint64(0b10))
		o.PutUint64(attr[32:], 0b11111) // read_format
		b := rawStream(o, attr, rawRecord(o, 9, 2|1<<14,
			[]uint64{77, 0x1000}, []int32{10, 11}, []uint64{12, 0x2000, 77, 13}, []uint32{3, 0}, uint64(14),
			[]uint64{1, 15, 16, 17, 77, 18},  // read
			[]uint64{2, 1<<64 - 512, 0x1000}, // call chain
			uint32(4), "raw!",                // raw
			[]uint64{1, 19, 20, 21, tt.branchFlags, 22}, // branches
			[]uint64{2, 23, 24},                         // user registers
			uint64(16), "stack...garbage.", uint64(5),
			[]uint64{25, 26, 27, 1, 28, 29, 30, 4096, 8192, 8}, "auxbytes"))
		info, recs := read(t, b)
		equal(t, "flags", info.Events[0].Attr.Flags, perfdata.AttrDisabled|perfdata.AttrSampleIDAll)
		equal(t, "precise_ip", info.Events[0].Attr.PreciseIP, 1)
		equal(t, o.String(), recs, []record{&perfdata.Sample{
			RecordHeader: header{Type: perfdata.TypeSample, Mode: perfdata.ModeUser, PID: 10, TID: 11, CPU: 3, Time: 12, EventID: 77, StreamID: 13},
			IP:           0x1000, ExactIP: true, Addr: 0x2000, Period: 14,
			Read:      perfdata.ReadValues{TimeEnabled: 15, TimeRunning: 16, Counters: []perfdata.Counter{{Value: 17, ID: 77, Lost: 18}}},
			Callchain: []uint64{perfdata.ContextUser, 0x1000}, Raw: []byte("raw!"), BranchIndex: 19,
			Branches: []perfdata.Branch{{From: 20, To: 21, Mispredicted: true, InTx: true, Cycles: 0x1234,
				Type: 6, Spec: 1, NewType: 2, Priv: 3, Counters: 22}},
			UserRegs: perfdata.Regs{ABI: perfdata.Regs64, Values: []uint64{23, 24}}, UserStack: []byte("stack"),
			Weight: 25, DataSrc: 26, Transaction: 27, IntrRegs: perfdata.Regs{ABI: perfdata.Regs32, Values: []uint64{28}},
			PhysAddr: 29, Cgroup: 30, DataPageSize: 4096, CodePageSize: 8192, Aux: []byte("auxbytes"),
		}}, ignorePlace)
	}
}

func TestSideBandRecords(t *testing.T) {
	for o, idAll := range map[binary.ByteOrder]uint64{le: 1 << 18, be: 1 << 45} {
		trailer := pack(o, []int32{1, 2}, uint64(50), uint64(77), []int32{3, 0})
		h := func(typ perfdata.Type, pid, tid int) header {
			return header{Type: typ, PID: pid, TID: tid, CPU: 3, Time: 50, EventID: 77}
		}
		attr := rawAttr(o, 64, perfdata.SampleTID|perfdata.SampleTime|perfdata.SampleID|perfdata.SampleCPU, idAll)
		_, recs := read(t, rawStream(o, attr,
			rawRecord(o, 10, 1<<14, []int32{-1, 0}, []uint64{1, 2, 3}, "\x02\x00\x00\x00ab", [18]byte{}, []uint32{5, 2}, "/bin/sh\x00", trailer),
			rawRecord(o, 7, 1<<13, []int32{4, 5, 6, 7}, uint64(49), trailer),
			rawRecord(o, 15, 3<<13, []int32{8, 9}, trailer),
			rawRecord(o, 17, 0, uint64(1), uint32(2), []uint16{1, 1}, "bpf_x\x00\x00\x00", trailer),
			rawRecord(o, 20, 0, uint64(1), []uint16{1, 2}, "abc\x00", trailer),
			rawRecord(o, 22, 0, []uint64{5, 1, 6}, trailer),
			rawRecord(o, 79, 0, []uint64{1, 2, 3}),
			rawRecord(o, 40, 0, trailer),
		))
		equal(t, o.String(), recs, []record{
			&perfdata.Mmap{RecordHeader: h(10, -1, 0), Addr: 1, Len: 2, PgOff: 3, BuildID: "ab", Prot: 5, Flags: 2, Path: "/bin/sh"},
			&perfdata.Fork{RecordHeader: h(7, 4, 6), PPID: 5, PTID: 7, Synthesized: true},
			&perfdata.Switch{RecordHeader: h(15, 1, 2), Out: true, Preempt: true, CPUWide: true, OtherPID: 8, OtherTID: 9},
			&perfdata.Ksymbol{RecordHeader: h(17, 1, 2), Addr: 1, Len: 2, Kind: perfdata.KsymbolBPF, Unregister: true, Name: "bpf_x"},
			&perfdata.TextPoke{RecordHeader: h(20, 1, 2), Addr: 1, Old: []byte("a"), New: []byte("bc")},
			&perfdata.CallchainDeferred{RecordHeader: h(22, 1, 2), Cookie: 5, Callchain: []uint64{6}},
			&perfdata.TimeConv{RecordHeader: header{Type: 79, PID: -1, TID: -1, CPU: -1}, Shift: 1, Mult: 2, Zero: 3, HasZero: true},
			&perfdata.Unknown{RecordHeader: h(40, 1, 2), Data: trailer},
		}, ignorePlace)
	}
}

func TestAttrSizes(t *testing.T) {
	for _, size := range []int{0, 64, 72, 80, 96, 104, 112, 120, 128, 136, 144, 200} {
		attr := rawAttr(le, size, perfdata.SampleIP, 0)
		attr[len(attr)-8] = 1
		b := rawStream(le, attr, rawRecord(le, 9, 0, uint64(5)))
		info, recs := read(t, b)
		equal(t, "IDs", info.Events[0].IDs, []uint64{77})
		equal(t, "sample", recs, []record{&perfdata.Sample{
			RecordHeader: header{Type: perfdata.TypeSample, PID: -1, TID: -1, CPU: -1}, IP: 5, Period: 4000}}, ignorePlace)

		// The last field is in use, so no smaller size will do.
		le.PutUint32(attr[4:], uint32(len(attr)))
		equal(t, fmt.Sprint("attribute of size ", size), copyOf(t, b, nil)[104+8:][:len(attr)], attr)
	}
	small := copyOf(t, rawStream(le, rawAttr(le, 144, 0, 0)), nil)
	equal(t, "size of an entry whose new fields are unused", le.Uint64(small[16:]), 64+16)
}

// rawFile packs a file whose attribute comes after its records and features.
// The header ends with bitmap.
func rawFile(o binary.ByteOrder, bitmap []byte, features ...[]byte) []byte {
	data := rawRecord(o, 9, 0, uint64(5))
	size := uint64(72 + len(bitmap))
	off := size + uint64(len(data)+16*len(features))
	var table []byte
	for _, f := range features {
		table = append(table, pack(o, off, uint64(len(f)))...)
		off += uint64(len(f))
	}
	return pack(o, []uint64{magic, size, 80, off, 80, size, uint64(len(data)), 0, 0}, bitmap,
		data, table, slices.Concat(features...), rawAttr(o, 64, perfdata.SampleIP, 0), [16]byte{})
}

func TestFileHeaders(t *testing.T) {
	info, recs := read(t, rawFile(le, nil))
	equal(t, "samples after a header of 72 bytes", ips(recs), []uint64{5})
	equal(t, "event", info.Events[0].Name, "cpu-clock")

	for name, bitmap := range map[string][]byte{
		"64-bit": pack(be, []uint64{1<<3 | 1<<7 | 1<<40, 0, 0, 0}),
		"32-bit": pack(be, []uint32{1<<3 | 1<<7, 1 << 8, 0, 0, 0, 0, 0, 0}),
	} {
		info, _ := read(t, rawFile(be, bitmap, pack(be, uint32(4), "ppc\x00"), pack(be, []uint32{8, 6}), []byte("new")))
		equal(t, name, info, &perfdata.Info{Events: info.Events, ByteOrder: be, Hostname: "ppc", CPUs: 8, OnlineCPUs: 6,
			Features: map[perfdata.Feature][]byte{40: []byte("new")}})
	}
}

func TestBuildIDTable(t *testing.T) {
	id := "0123456789abcdef\x00\x00\x00\x00"
	table := slices.Concat(
		rawRecord(le, 0, 1, int32(-1), id, [4]byte{}, "[kernel.kallsyms]\x00"),
		make([]byte, 36), // as from early releases of 6.12
		rawRecord(le, 0, 2|1<<15, int32(9), id, []byte{16, 0, 0, 0}, "/bin/sh\x00"),
		rawRecord(le, 0, 2, [100]byte{})[:50],
	)
	info, _ := read(t, rawFile(le, pack(le, []uint64{1 << 2, 0, 0, 0}), table))
	equal(t, "build IDs", info.BuildIDs, []perfdata.BuildID{
		{Mode: perfdata.ModeKernel, PID: -1, ID: buildid.ID(id), Path: "[kernel.kallsyms]"},
		{Mode: perfdata.ModeUser, PID: 9, ID: buildid.ID(id[:16]), Path: "/bin/sh"},
	})
}

func TestCompressedSlices(t *testing.T) {
	var stream bytes.Buffer
	enc, err := zstd.NewWriter(&stream, zstd.WithWindowSize(1<<16))
	testenv.Check(t, err)
	var plain []byte
	for ip := range uint64(5) {
		plain = append(plain, rawRecord(le, 9, 0, ip)...)
	}
	for block := range slices.Chunk(plain, 19) { // records and their headers straddle blocks
		_, err := enc.Write(block)
		testenv.Check(t, err)
		testenv.Check(t, enc.Flush())
	}
	for name, wrap := range map[string]func([]byte) []byte{
		"COMPRESSED":  func(b []byte) []byte { return rawRecord(le, 81, 0, b) },
		"COMPRESSED2": func(b []byte) []byte { return rawRecord(le, 83, 0, uint64(len(b)), b, "\xff\xff\xff") },
	} {
		var recs [][]byte
		for slice := range slices.Chunk(stream.Bytes(), 5) {
			recs = append(recs, wrap(slice), rawRecord(le, 68, 0))
		}
		attr := rawAttr(le, 64, perfdata.SampleIP, 0)
		_, got := read(t, rawStream(le, attr, recs...))
		equal(t, name, ips(got), []uint64{0, 1, 2, 3, 4})
		equal(t, "records in all", len(got), 5+len(recs)/2)

		whole := rawStream(le, attr, wrap(stream.Bytes()))
		got, err := drain(open(t, bytes.NewReader(whole[:len(whole)-4]), nil))
		wantDamage(t, err, true, "the last record is cut")
		equal(t, "samples in a cut record", ips(got), []uint64{0, 1, 2, 3})
	}
}

func TestStreamSaysMoreLater(t *testing.T) {
	attr := rawAttr(le, 64, perfdata.SampleIdentifier|perfdata.SampleIP, 0)
	rename := func(name string) []byte { return rawRecord(le, 78, 0, []uint64{2, 77}, name+"\x00") }
	b := pack(le, magic, uint64(16),
		rawRecord(le, 80, 0, uint64(12), []uint32{1, 64}, attr, []uint32{0, 4}, "old\x00"), // before its event, as in 4.14
		rawRecord(le, 80, 0, uint64(22)),
		rawRecord(le, 64, 0, attr, uint64(77)),
		rename("new"),
		rawRecord(le, 66, 0, []uint32{8, 0}), "tracing!",
		rawRecord(le, 9, 0, []uint64{77, 1}),
		rename("too late"),
		rawRecord(le, 64, 0, attr, uint64(78)),
		rawRecord(le, 80, 0, uint64(6), uint32(4), "arm\x00"),
		rawRecord(le, 67, 2, int32(-1), strings.Repeat("i", 20), [4]byte{}, "/lib\x00"),
		rawRecord(le, 9, 0, []uint64{78, 2}),
	)
	r := open(t, unseekable(b), nil)
	first := r.Info()
	equal(t, "name at first", first.Events[0].Name, "old")
	recs, err := drain(r)
	testenv.Check(t, err)
	equal(t, "the first Info afterwards", first, &perfdata.Info{Events: first.Events[:1], ByteOrder: le, Pipe: true})

	// Writing the decoded records again must give the same bytes.
	stream := build(t, nil, forms["pipe"], recs[1])
	equal(t, "tracing data", string(stream[len(stream)-24:]), string(rawRecord(le, 66, 0, []uint32{8, 0}))+"tracing!")

	file, fileRecs := read(t, copyOf(t, b, nil))
	for info, recs := range map[*perfdata.Info][]record{r.Info(): recs, file: fileRecs} {
		equal(t, "names", []string{info.Events[0].Name, info.Events[1].Name}, []string{"new", "cpu-clock"})
		equal(t, "arch", info.Arch, "arm")
		equal(t, "build ID", info.BuildIDs[0].Path, "/lib")
		equal(t, "features", info.Features, map[perfdata.Feature][]byte{1: []byte("tracing!")})
		equal(t, "event of the last sample", recs[len(recs)-1].Header().Event, info.Events[1])
	}
	if r.Info().Events[0] != first.Events[0] {
		t.Error("the first event moved")
	}
}

func TestBranchCountersOfGroup(t *testing.T) {
	attr := perfdata.Attr{SampleType: perfdata.SampleIdentifier | perfdata.SampleBranchStack | perfdata.SampleWeight}
	counting := attr
	counting.BranchSampleType = perfdata.BranchCounters
	info := &perfdata.Info{
		Events: []*perfdata.Event{{Attr: attr}, {Attr: counting}, {Attr: attr}},
		Groups: []perfdata.Group{{Leader: 0, Members: 2}},
	}
	_, recs := read(t, append(build(t, info, forms["pipe"]), slices.Concat(
		rawRecord(le, 9, 0, []uint64{1, 1, 0, 0, 0, 42, 7}),
		rawRecord(le, 9, 0, []uint64{3, 1, 0, 0, 0, 7}))...))
	for i, counters := range []uint64{42, 0} {
		s := recs[i].(*perfdata.Sample)
		equal(t, "counters and weight", []uint64{s.Branches[0].Counters, s.Weight}, []uint64{counters, 7})
	}
}

func TestDefaultNames(t *testing.T) {
	for want, attr := range map[string]perfdata.Attr{
		"cycles":                {},
		"instructions:upp":      {Config: 8<<32 | 1, PreciseIP: 2, Flags: perfdata.AttrExcludeKernel | perfdata.AttrExcludeHV},
		"task-clock:G":          {Type: perfdata.EventSoftware, Config: perfdata.SoftwareTaskClock, Flags: perfdata.AttrExcludeHost},
		"dummy":                 {Type: perfdata.EventSoftware, Config: perfdata.SoftwareDummy, Flags: perfdata.AttrExcludeGuest},
		"L1-dcache-load-misses": {Type: perfdata.EventHWCache, Config: 1 << 16},
		"LLC-stores":            {Type: perfdata.EventHWCache, Config: 1<<8 | 2},
		"raw 0x1a8":             {Type: perfdata.EventRaw, Config: 0x1a8},
		"mem:0x1000:rw":         {Type: perfdata.EventBreakpoint, Config1: 0x1000, BPType: 3},
	} {
		info, _ := read(t, build(t, &perfdata.Info{Events: []*perfdata.Event{{Attr: attr}}}, nil))
		equal(t, "name", info.Events[0].Name, want)
	}
}

func TestExecutable(t *testing.T) {
	v1, kernel := header{Type: perfdata.TypeMmap}, header{Mode: perfdata.ModeKernel}
	for m, want := range map[*perfdata.Mmap]bool{
		{RecordHeader: v1}:              true,
		{RecordHeader: v1, Data: true}:  false,
		{Prot: 5}:                       true,
		{Prot: 3}:                       false,
		{RecordHeader: kernel, Prot: 1}: true,
		{Prot: 0o100600}:                true,
	} {
		equal(t, fmt.Sprintf("%+v", m), m.Executable(), want)
	}
}

func TestNanoseconds(t *testing.T) {
	// A tick is 2.5 ns, and the product needs more than 64 bits.
	conv := perfdata.TimeConv{Shift: 31, Mult: 5 << 30, Zero: 100}
	equal(t, "time", conv.Nanoseconds(1e15+1), 25e14+2+100)
	conv.Short, conv.Cycles, conv.Mask = true, 0x1f0, 0xff
	equal(t, "time after the counter wrapped", conv.Nanoseconds(0x10), 0x210*5/2+100)
}
