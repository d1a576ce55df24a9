package perfdata_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

var skipDamage = &perfdata.Options{SkipDamage: true, FileOrder: true}

// A workload is records that look like those of a real recording. The IP of a
// sample gives its number.
type workload struct {
	info *perfdata.Info
	recs []record
}

const firstIP = 0x55d0_0000_0000

func newWorkload(rng *rand.Rand, fields perfdata.SampleType, n int) *workload {
	attr := perfdata.Attr{Type: perfdata.EventSoftware, Flags: perfdata.AttrSampleIDAll, SampleStackUser: 512,
		SampleType: fields | perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SamplePeriod}
	w := &workload{info: &perfdata.Info{Events: []*perfdata.Event{{Attr: attr, IDs: []uint64{41}}}}}
	if fields&perfdata.SampleIdentifier != 0 {
		w.info.Events = append(w.info.Events, &perfdata.Event{Attr: attr, IDs: []uint64{42}})
	}
	for i := range uint64(n) {
		s := sample(5e12+i*250e3, firstIP+i)
		s.Event, s.Period = w.info.Events[rng.IntN(len(w.info.Events))], 250e3
		s.Callchain = append([]uint64{perfdata.ContextUser}, list(1+rng.IntN(12), func() uint64 { return 0x7f31_0000_0000 + rng.Uint64N(1<<24) })...)
		s.Raw, s.UserStack = make([]byte, 4+8*rng.IntN(4)), list(512, func() byte { return byte(rng.IntN(2) * rng.IntN(256)) })
		w.recs = append(w.recs, s)
		switch rng.IntN(50) {
		case 0:
			w.recs = append(w.recs, &perfdata.Mmap{RecordHeader: s.RecordHeader, Addr: i << 12, Len: 1 << 12, Path: fmt.Sprint("/lib/", i)})
		case 1:
			w.recs = append(w.recs, new(perfdata.FinishedRound))
		}
	}
	return w
}

// A span is a range of bytes.
type span struct{ start, end int }

func (s span) meets(o span) bool { return s.start < o.end && o.start < s.end }

// places returns the bytes of each sample of a sound recording, by IP, and where
// each record is. A compressed sample has the place of the record it ends in.
func places(t *testing.T, b []byte) (samples map[uint64][]byte, at map[uint64]span, starts []int) {
	t.Helper()
	samples, at = make(map[uint64][]byte), make(map[uint64]span)
	r := open(t, bytes.NewReader(b), fileOrder)
	for rec, err := range r.All() {
		testenv.Check(t, err)
		off := int(rec.Header().Offset)
		starts = append(starts, off)
		if s, ok := rec.(*perfdata.Sample); ok {
			samples[s.IP], at[s.IP] = bytes.Clone(r.Raw()), span{off, off + int(le.Uint16(b[off+6:]))}
		}
	}
	return samples, at, starts
}

// spoil damages b at a few places among the records at starts, and returns them.
func spoil(rng *rand.Rand, b []byte, starts []int, end int) (damaged []span) {
	for range 1 + rng.IntN(4) {
		rec := starts[rng.IntN(len(starts))]
		s := span{start: rec + rng.IntN(64)}
		s.end = min(end, s.start+1+rng.IntN(1<<rng.IntN(13)))
		s.start = min(s.start, s.end)
		switch rng.IntN(5) {
		case 0:
			clear(b[s.start:s.end])
		case 1:
			copy(b[s.start:], list(s.end-s.start, func() byte { return byte(rng.Uint32()) }))
		case 2:
			s = span{rec + 6, rec + 8}
			le.PutUint16(b[s.start:], uint16(rng.Uint32()>>rng.IntN(32)))
		case 3: // a size that reaches just to a later record
			s = span{rec + 6, rec + 8}
			later := starts[min(len(starts)-1, slices.Index(starts, rec)+2+rng.IntN(5))]
			le.PutUint16(b[s.start:], uint16(later-rec))
		case 4:
			s = span{rec, rec + 8}
			copy(b[rec:], "garbage!")
		}
		damaged = append(damaged, s)
	}
	return damaged
}

// asDirectory stores the records of a file as the one part of a directory.
func asDirectory(t *testing.T, info *perfdata.Info, parts map[string][]byte, recs ...record) string {
	t.Helper()
	// The Writer drops DIR_FORMAT, so the next feature is written and renumbered.
	withFeature := *info
	withFeature.Features = map[perfdata.Feature][]byte{perfdata.FeatureBPFProgInfo: pack(le, uint64(1))}
	head := build(t, &withFeature, nil, recs...)
	head[72+3] = 1
	dir := filepath.Dir(tempFile(t, "data", head))
	for name, b := range parts {
		testenv.Check(t, os.WriteFile(filepath.Join(dir, name), b, 0o666))
	}
	return dir
}

// Every sample outside the damage must come, once and unchanged, and none may
// come that was not there. Records have no checksum, so one that the damage
// touches may come with a wrong field. A compressed one may not.
func TestRandomDamageCostsOnlyItself(t *testing.T) {
	layouts := []perfdata.SampleType{0, perfdata.SampleCallchain, perfdata.SampleIdentifier | perfdata.SampleCallchain | perfdata.SampleRaw,
		perfdata.SampleCallchain | perfdata.SampleStackUser}
	rounds := 25
	if testing.Short() {
		rounds = 5
	}
	for _, form := range []string{"file", "pipe", "directory", "zstd-file", "zstd-pipe"} {
		for seed, fields := range layouts {
			rng := rand.New(rand.NewPCG(uint64(seed), uint64(len(form))))
			w := newWorkload(rng, fields, 1500)
			sound := build(t, w.info, forms[form], w.recs...)
			samples, at, starts := places(t, sound)
			start, end := starts[0], len(sound)
			if !strings.HasSuffix(form, "pipe") {
				start, end = dataSection(sound)
			}
			for round := range rounds {
				b := slices.Clone(sound)
				damaged := spoil(rng, b, slices.Compact(slices.Clone(starts)), end)
				var r *perfdata.Reader
				var err error
				shift := 0
				switch {
				case form == "directory":
					r, err = perfdata.Open(asDirectory(t, w.info, map[string][]byte{"data.0": b[start:end]}), skipDamage)
					shift = start
				case strings.HasSuffix(form, "pipe"):
					r, err = perfdata.NewReader(iotest.HalfReader(bytes.NewReader(b)), skipDamage)
				default:
					r, err = perfdata.NewReader(bytes.NewReader(b), skipDamage)
				}
				testenv.Check(t, err)
				found, got, retyped := make(map[uint64]bool), 0, false
				fail := func(format string, args ...any) {
					t.Helper()
					t.Errorf("%s of %v, round %d, damage at %v: %s", form, fields, round, damaged, fmt.Sprintf(format, args...))
				}
				for rec, e := range r.All() {
					err = e
					s, ok := rec.(*perfdata.Sample)
					if !ok {
						// A sample with another type that exists is a sound record.
						retyped = retyped || e == nil && slices.ContainsFunc(damaged, span{int(rec.Header().Offset) + shift, int(rec.Header().Offset) + shift + 4}.meets)
						continue
					}
					off := int(s.Offset) + shift
					_, wasRecord := slices.BinarySearch(starts, off)
					touched := slices.ContainsFunc(damaged, span{off, off + len(r.Raw())}.meets) && !strings.HasPrefix(form, "zstd")
					got++
					if bytes.Equal(r.Raw(), samples[s.IP]) && !found[s.IP] {
						found[s.IP] = true
					} else if !touched || !wasRecord {
						fail("invented a sample at %d: %x", off, r.Raw())
					}
				}
				r.Close()
				for ip, place := range at {
					if !found[ip] && !slices.ContainsFunc(damaged, place.meets) {
						fail("lost the sample at %v; the error is %v", place, err)
					}
				}
				if got < len(samples) && err == nil && !retyped {
					fail("%d samples are lost, and there is no error", len(samples)-got)
				}
			}
		}
	}
}

func TestSkippingChangesNothingInSoundRecordings(t *testing.T) {
	for seed := range uint64(20) {
		g := newGenerator(seed)
		info := g.info(le)
		for _, o := range forms {
			b := build(t, info, o, g.records(info.Events[1])...)
			_, want := read(t, b)
			got, err := drain(open(t, bytes.NewReader(b), skipDamage))
			testenv.Check(t, err)
			equal(t, "records", describe(got...), describe(want...))
		}
	}
}

func TestSkippedDamageIsExplained(t *testing.T) {
	times := []uint64{5e12 + 1, 5e12 + 2, 5e12 + 3, 5e12 + 4, 5e12 + 5}
	sound := build(t, nil, forms["pipe"], samples(times...)...)
	third := len(sound) - 3*sampleSize
	for _, tt := range []struct {
		name  string
		edit  func(b []byte) []byte
		text  string
		bytes int64
		lost  int // samples, from the third on
	}{
		{"long chain", func(b []byte) []byte { b[third+sampleSize-1] = 1; return b }, "skipped 56 bytes, which held only samples", 56, 1},
		{"wild time", func(b []byte) []byte { b[third+24+7] = 1; return b }, "time far from those around it", 56, 1},
		{"zeros from within", func(b []byte) []byte { clear(b[third+20:][:sampleSize]); return b }, "later names may be wrong", 112, 2},
		{"bytes left out", func(b []byte) []byte { return slices.Delete(b, third+45, third+48) }, "skipped 53 bytes", 53, 1},
		{"size past the end", func(b []byte) []byte { b[third+7] = 1; return b }, "does not have its 312 bytes", 56, 1},
		{"text between", func(b []byte) []byte { return slices.Insert(b, third, []byte("Hello, world\n")...) }, "text lies between the records", 13, 0},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := open(t, unseekable(tt.edit(slices.Clone(sound))), skipDamage)
			recs, err := drain(r)
			equal(t, "offset", wantDamage(t, err, false, tt.text), int64(third))
			equal(t, "samples", ips(recs), slices.Delete(slices.Clone(times), 2, 2+tt.lost))
			equal(t, "bytes", r.Stats().Skipped, tt.bytes)
		})
	}
}

func TestBadEndIsNoLoss(t *testing.T) {
	stream := build(t, nil, forms["pipe"], samples(1, 2)...)
	file := build(t, nil, nil, samples(1, 2)...)
	for text, b := range map[string][]byte{
		"text follows":  append(slices.Clone(stream), "[ perf record: Woken up 1 times ]\n"...),
		"zeros follow":  append(slices.Clone(stream), make([]byte, 100)...),
		"record is cut": slices.Concat(stream, stream[len(stream)-sampleSize:][:20]),
		fmt.Sprint("split the input at byte ", len(stream)): slices.Concat(stream, stream),
		fmt.Sprint("split the input at byte ", len(file)):   slices.Concat(file, file),
	} {
		for _, o := range []*perfdata.Options{nil, skipDamage} {
			recs, err := drain(open(t, bytes.NewReader(b), o))
			wantDamage(t, err, true, text)
			equal(t, "samples", ips(recs), []uint64{1, 2})
		}
	}
}

// A profile of perf itself has records on its stacks.
func TestRecordInStackDumpIsNotResumedAt(t *testing.T) {
	w := newWorkload(rand.New(rand.NewPCG(1, 1)), perfdata.SampleStackUser, 4)
	h := w.recs[1].Header()
	copy(w.recs[1].(*perfdata.Sample).UserStack[64:], rawRecord(le, 9, 2, uint64(0xbad), []int32{7, 7}, h.Time, uint64(1), uint64(0)))
	b := build(t, w.info, nil, w.recs...)
	_, at, _ := places(t, b)
	clear(b[at[firstIP+1].start:][:8])
	recs, _ := drain(open(t, bytes.NewReader(b), skipDamage))
	equal(t, "samples", ips(recs), []uint64{firstIP, firstIP + 2, firstIP + 3})
}

func TestDirectoryPartsAreNamed(t *testing.T) {
	part := func(time uint64) []byte {
		b := build(t, nil, nil, sample(time, time))
		start, end := dataSection(b)
		return b[start:end]
	}
	index := &perfdata.IDIndex{Entries: []perfdata.IDIndexEntry{{ID: 1, Index: 0}, {ID: 2, Index: 1}}}
	for _, tt := range []struct {
		parts map[string][]byte
		text  string
		want  []uint64
	}{
		{map[string][]byte{"data.0": part(1), "data.1": part(2), "data.1.gz": wrappers["gzip"](t, part(2))}, "", []uint64{1, 2}},
		{map[string][]byte{"data.0": part(1)}, "data.1; their samples", []uint64{1}},
		{map[string][]byte{"data.1": part(2)}, "data.0; their samples", []uint64{2}},
		{map[string][]byte{"data.0": part(1), "data.1.gz": wrappers["gzip"](t, part(2))}, "data.1.gz: this part is compressed with gzip", []uint64{1, 2}},
		{map[string][]byte{"data.0": wrappers["zstd"](t, part(1)), "data.1": part(2)}, "data.0: this part is compressed with zstd", []uint64{1, 2}},
	} {
		r, err := perfdata.Open(asDirectory(t, new(perfdata.Info), tt.parts, index), nil)
		testenv.Check(t, err)
		recs, err := drain(r)
		r.Close()
		if tt.text == "" {
			testenv.Check(t, err)
		} else {
			wantDamage(t, err, true, tt.text)
		}
		equal(t, "samples", ips(recs), tt.want)
	}
}
