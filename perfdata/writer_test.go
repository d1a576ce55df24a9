package perfdata_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

func TestWriteRefuses(t *testing.T) {
	attr := perfdata.Attr{SampleType: perfdata.SampleIP | perfdata.SampleCallchain | perfdata.SampleRegsUser, SampleRegsUser: 3}
	second := &perfdata.Event{Attr: attr}
	var f memFile
	w, err := perfdata.NewWriter(&f, &perfdata.Info{Events: []*perfdata.Event{{Attr: attr}, second}}, nil)
	testenv.Check(t, err)
	_, levelErr := perfdata.NewWriter(io.Discard, nil, &perfdata.WriterOptions{Compression: 23})
	_, featureErr := perfdata.NewWriter(io.Discard, &perfdata.Info{Features: map[perfdata.Feature][]byte{13: make([]byte, 1<<16)}}, nil)
	for want, err := range map[string]error{
		"larger than 65535 bytes":    w.Write(&perfdata.Sample{Callchain: make([]uint64, 8192)}),
		"registers do not match":     w.Write(&perfdata.Sample{UserRegs: perfdata.Regs{ABI: perfdata.Regs64}}),
		"cannot be told apart":       w.Write(&perfdata.Sample{RecordHeader: header{Event: second}}),
		"not one of the writer's":    w.Write(&perfdata.Comm{RecordHeader: header{Event: new(perfdata.Event)}}),
		"holds a NUL":                w.Write(&perfdata.Comm{Name: "a\x00b"}),
		"needs a Type":               w.Write(new(perfdata.Unknown)),
		"not a whole record":         w.WriteRaw([]byte{9}),
		"do not hold it whole":       w.WriteRaw(rawRecord(le, 71, 0, uint64(8))),
		"another byte order":         w.Copy(open(t, bytes.NewReader(build(t, &perfdata.Info{ByteOrder: be}, nil)), nil), nil),
		"not between 1 and 22":       levelErr,
		"too many for the pipe form": featureErr,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
	testenv.Check(t, w.Write(sample(0, 1)))
	testenv.Check(t, errors.Join(w.Close(), w.Close()))
	if w.Write(sample(0, 2)) == nil {
		t.Error("Write succeeded after Close")
	}
	_, recs := read(t, f.b)
	equal(t, "records", describe(recs...), []string{"SAMPLE"})
}

// A fullDisk fails the first write that takes it past its room.
type fullDisk struct {
	memFile
	room int
}

var errFull = errors.New("disk full")

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.room >= 0 {
		if d.room -= len(p); d.room < 0 {
			return 0, errFull
		}
	}
	return d.memFile.Write(p)
}

func TestFullDisk(t *testing.T) {
	for form, o := range forms {
		size := len(build(t, nil, o, samples(1)...))
		for room := size - 1; room >= 0; room -= 29 {
			w, err := perfdata.NewWriter(&fullDisk{room: room}, nil, o)
			if err == nil {
				_ = w.Write(sample(1, 1))
				_ = w.Flush()
				err = w.Close()
			}
			if !errors.Is(err, errFull) {
				t.Fatalf("%s with room for %d of %d bytes: got error %v", form, room, size, err)
			}
		}
	}
}

func TestEmptyFileIsComplete(t *testing.T) {
	info, recs := read(t, build(t, &perfdata.Info{Arch: "x86_64"}, nil))
	equal(t, "arch", info.Arch, "x86_64")
	equal(t, "records", describe(recs...), []string{"FINISHED_ROUND"})
}

func TestPipeWithManyIDs(t *testing.T) {
	info := new(perfdata.Info)
	var id uint64
	for i := range 40 { // too much for one EVENT_DESC record
		info.Events = append(info.Events, &perfdata.Event{Name: fmt.Sprint("e", i),
			Attr: perfdata.Attr{SampleType: perfdata.SampleID}, IDs: list(256, func() uint64 { id++; return id })})
	}
	got, _ := read(t, build(t, info, forms["pipe"]))
	equal(t, "events", got.Events, info.Events)
}

func TestCopyWithEdits(t *testing.T) {
	id := perfdata.BuildID{Mode: perfdata.ModeUser, PID: -1, ID: "id", Path: "/jit.so"}
	src := append(build(t, nil, forms["zstd-pipe"], samples(1, 2, 3, 4)...), "and some text"...)
	for form, o := range forms {
		r := open(t, bytes.NewReader(src), fileOrder)
		var f memFile
		w, err := perfdata.NewWriter(&f, r.Info(), o)
		testenv.Check(t, err)
		err = w.Copy(r, func(rec record) (bool, error) {
			switch s := rec.(*perfdata.Sample); s.IP {
			case 1:
				return false, w.AddBuildID(id)
			case 2:
				s.IP = 20
				return false, w.Write(s)
			case 3:
				return true, w.Write(sample(3, 30))
			}
			return true, nil
		})
		wantDamage(t, err, true, "text follows")
		testenv.Check(t, w.Close())
		info, recs := read(t, f.b)
		equal(t, form, ips(recs), []uint64{20, 30, 3, 4})
		equal(t, "build IDs", info.BuildIDs, []perfdata.BuildID{id})
		if !info.Pipe {
			equal(t, "sample times", []uint64{info.FirstSample, info.LastSample}, []uint64{2, 4})
		}
	}
}

// perf finds the traces of a file through an index of their offsets.
func TestTraceIndex(t *testing.T) {
	for _, form := range []string{"file", "zstd-file"} {
		file := build(t, nil, forms[form], sample(1, 1), &perfdata.Auxtrace{Data: []byte("abc")}, new(perfdata.Auxtrace))
		_, recs := read(t, file)
		index := pack(le, []int64{2, recs[1].Header().Offset, 48, recs[2].Header().Offset, 48})
		if file[72+2]&(1<<2) == 0 || !bytes.Contains(file, index) {
			t.Errorf("%s lacks the AUXTRACE feature %x", form, index)
		}
	}
}

func TestCopyOfCompressedIsPlain(t *testing.T) {
	recs := slices.Repeat(samples(1), 100)
	equal(t, "copy", copyOf(t, build(t, nil, forms["zstd-file"], recs...), nil), build(t, nil, nil, recs...))
}
