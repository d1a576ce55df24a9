package perfdata_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

const sampleSize = 56 // of what the function sample makes

func TestFileCutAnywhere(t *testing.T) {
	file := build(t, &perfdata.Info{Arch: "x86_64"}, nil, samples(4, 3, 2, 1)...)
	start, _ := dataSection(file)
	for n := 8; n < len(file); n++ {
		r, err := perfdata.NewReader(bytes.NewReader(file[:n]), nil)
		if n < start {
			wantDamage(t, err, true, "")
			continue
		}
		testenv.Check(t, err)
		recs, err := drain(r)
		wantDamage(t, err, true, "")
		whole := min(4, (n-start)/sampleSize)
		equal(t, "samples", ips(recs), ips(samples(1, 2, 3, 4)[4-whole:]))
		equal(t, "event", r.Info().Events[0].Name, "cpu-clock")
		r.Close()
	}
}

func TestKilledRecorder(t *testing.T) {
	for _, form := range []string{"file", "zstd-file"} {
		var f memFile
		w, err := perfdata.NewWriter(&f, nil, forms[form])
		testenv.Check(t, err)
		for _, rec := range samples(2, 1) {
			testenv.Check(t, w.Write(rec))
		}
		testenv.Check(t, w.Flush())
		f.b[72] = 0xfc // perf sets the feature bits from the start
		for _, tail := range []string{"", "\x09\x00\x00", strings.Repeat("\x00", 100)} {
			recs, err := drain(open(t, bytes.NewReader(append(slices.Clone(f.b), tail...)), nil))
			wantDamage(t, err, true, "the recorder was killed")
			equal(t, "samples", ips(recs), []uint64{1, 2})
		}
	}
}

func TestDamagedStream(t *testing.T) {
	head := build(t, nil, forms["pipe"], samples(2, 1)...)
	last := build(t, nil, forms["pipe"], samples(2, 1, 3)...)[len(head):]
	longChain := slices.Clone(last)
	le.PutUint64(longChain[sampleSize-8:], 1<<61)
	for _, tt := range []struct {
		name string
		tail []byte
		cut  bool
		text string
		more []uint64 // the samples after the damage
	}{
		{"text", []byte("[ perf record: Woken up 1 times ]\n"), true, "text follows the last record", nil},
		{"newline", []byte("\n"), true, "cut after 1 of its 8 bytes", nil},
		{"cut record", last[:20], true, "cut after 20 of its 56 bytes", nil},
		{"small size", pack(le, uint32(9), uint16(0), uint16(4), last), false, "record size 4 is below 8", nil},
		{"wild type", pack(le, uint32(1<<31), uint16(0), uint16(8), last), false, "0x80000000 is not a record type", nil},
		{"long chain", pack(le, longChain, last), false, "SAMPLE record of 56 bytes is too short", []uint64{3}},
		{"short mmap, then a cut", pack(le, rawRecord(le, 10, 0), last, last[:9]), false, "MMAP2 record of 8 bytes is too short", []uint64{3}},
		{"huge trace", rawRecord(le, 71, 0, uint64(1<<40), [32]byte{}), false, "the limit is 1073741824", nil},
		{"bad zstd", rawRecord(le, 81, 0, "not zstd data"), false, "cannot decompress", nil},
		{"bad length", rawRecord(le, 83, 0, uint64(9), "12345678"), false, "cannot hold its 9 bytes", nil},
		{"bad attribute", pack(le, rawRecord(le, 64, 0, uint32(0), uint32(72), [56]byte{}), last), false, "attribute size 72", []uint64{3}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := open(t, unseekable(slices.Concat(head, tt.tail)), nil)
			recs, err := drain(r)
			equal(t, "offset", wantDamage(t, err, tt.cut, tt.text), int64(len(head)))
			equal(t, "samples", ips(recs), append([]uint64{1, 2}, tt.more...))
			if _, again := r.Next(); !errors.Is(again, err) {
				t.Errorf("the error did not stick: got %v", again)
			}
		})
	}
}

func TestStreamWithoutEvents(t *testing.T) {
	_, err := perfdata.NewReader(unseekable(pack(le, "PERFILE2", uint64(16))), nil)
	wantDamage(t, err, true, "before its first event")
}

func TestDamagedHeader(t *testing.T) {
	for _, tt := range []struct {
		at    int
		value uint64
		text  string
	}{
		{8, 40, "header size 40"},
		{16, 0, "attribute size 0"},
		{32, 1 << 60, "the limit is 65536"},
		{40, 8, "within the header"},
		{104 + 72, 1 << 60, "event IDs; the limit"},
	} {
		file := build(t, nil, nil, samples(1)...)
		le.PutUint64(file[tt.at:], tt.value)
		_, err := perfdata.NewReader(bytes.NewReader(file), nil)
		wantDamage(t, err, false, tt.text)
	}
}

func TestBadFeatureIsNotFatal(t *testing.T) {
	bad := pack(le, uint32(1<<31), "x")
	info := &perfdata.Info{Hostname: "h", Arch: "s390x", Features: map[perfdata.Feature][]byte{4: bad, 11: bad}}
	file := build(t, info, nil, samples(1)...)
	got, _ := read(t, file)
	equal(t, "undecodable features", got.Features, info.Features)
	equal(t, "arch", got.Arch, "s390x")

	_, table := dataSection(file)
	le.PutUint64(file[table+8:], 1<<62) // the size of HOSTNAME
	r := open(t, bytes.NewReader(file), nil)
	recs, err := drain(r)
	wantDamage(t, err, true, "feature HOSTNAME")
	equal(t, "samples", ips(recs), []uint64{1})
	equal(t, "arch", r.Info().Arch, "s390x")
}

func TestSampleOfUnknownEvent(t *testing.T) {
	attr := perfdata.Attr{SampleType: perfdata.SampleIdentifier | perfdata.SampleIP, Flags: perfdata.AttrSampleIDAll}
	info := &perfdata.Info{Events: []*perfdata.Event{{Attr: attr}, {Attr: attr}}}
	stray := header{EventID: 99}
	r := open(t, bytes.NewReader(build(t, info, nil,
		&perfdata.Ksymbol{RecordHeader: stray}, &perfdata.Sample{RecordHeader: stray, IP: 1}, sample(0, 2))), nil)
	recs, err := drain(r)
	wantDamage(t, err, false, "SAMPLE record belongs to none")
	equal(t, "event of a side-band record", recs[0].(*perfdata.Ksymbol).Event, r.Info().Events[0])
	equal(t, "bytes of the sample", recs[1].(*perfdata.Unknown).Data, pack(le, uint64(99), uint64(1)))
	equal(t, "samples", ips(recs), []uint64{2})
}

func TestCutTraceKeepsItsStart(t *testing.T) {
	trace := newGenerator(1).bytes(1 << 20)
	b := build(t, nil, forms["pipe"], &perfdata.Auxtrace{Data: trace})
	for _, cut := range []int{0, 13} {
		recs, err := drain(open(t, unseekable(b[:len(b)-cut]), nil))
		if cut == 0 {
			testenv.Check(t, err)
		} else {
			wantDamage(t, err, true, "the last record is cut")
		}
		if !bytes.Equal(recs[0].(*perfdata.Auxtrace).Data, trace[:(len(trace)-cut)&^7]) {
			t.Errorf("wrong trace with %d bytes cut", cut)
		}
	}
}

func TestClaimedSizeAllocatesNothing(t *testing.T) {
	b := append(build(t, nil, forms["pipe"]), rawRecord(le, 71, 0, uint64(1<<30), [64]byte{})...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := drain(open(t, unseekable(b), nil))
	runtime.ReadMemStats(&after)
	wantDamage(t, err, true, "the last record is cut")
	if n := after.TotalAlloc - before.TotalAlloc; n > 4<<20 {
		t.Errorf("allocated %d bytes", n)
	}
}

func TestFileShrinksWhileRead(t *testing.T) {
	var f memFile
	writeLong(t, &f, 1, 1, 8<<10, false)
	name := tempFile(t, "perf.data", f.b)
	r, err := perfdata.Open(name, fileOrder)
	testenv.Check(t, err)
	defer r.Close()
	start, end := dataSection(f.b)
	testenv.Check(t, os.Truncate(name, int64(start+(end-start)/2))) // beyond what is read ahead
	recs, err := drain(r)
	wantDamage(t, err, true, "cut while it was read")
	equal(t, "records", len(recs), 4<<10)
}

// waitForGoroutines waits until at most n are left. One that has signalled its
// end may still be counted for a moment.
func waitForGoroutines(t *testing.T, n int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > n; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines are left, want %d", runtime.NumGoroutine(), n)
		}
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	var f memFile
	writeLong(t, &f, 4, 8, 128, true)
	for _, b := range [][]byte{f.b, copyOf(t, f.b, forms["zstd-pipe"]), wrappers["zstd"](t, f.b)} {
		name := tempFile(t, "perf.data", b)
		goroutines, fds := runtime.NumGoroutine(), testenv.Descriptors()
		r, err := perfdata.Open(name, &perfdata.Options{SortBuffer: 1})
		testenv.Check(t, err)
		for range 10 {
			_, err = r.Next()
			testenv.Check(t, err)
		}
		testenv.Check(t, errors.Join(r.Close(), r.Close()))
		waitForGoroutines(t, goroutines)
		if n := testenv.Descriptors() - fds; n > 0 {
			t.Errorf("%d files are left open", n)
		}
		if _, err := r.Next(); err == nil || errors.Is(err, io.EOF) {
			t.Errorf("Next after Close returned %v", err)
		}
	}
}
