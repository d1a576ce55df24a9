package perfdata_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

type (
	header = perfdata.RecordHeader
	record = perfdata.Record
)

var (
	le = binary.LittleEndian
	be = binary.BigEndian

	fileOrder = &perfdata.Options{FileOrder: true}
)

// forms are the ways to store records.
var forms = map[string]*perfdata.WriterOptions{
	"file":      nil,
	"pipe":      {Pipe: true},
	"zstd-file": {Compression: 1},
	"zstd-pipe": {Compression: 1, Pipe: true},
}

// A memFile is an io.WriteSeeker in memory.
type memFile struct {
	b   []byte
	pos int
}

func (f *memFile) Write(p []byte) (int, error) {
	n := copy(f.b[f.pos:], p)
	f.b = append(f.b, p[n:]...)
	f.pos += len(p)
	return len(p), nil
}

func (f *memFile) Seek(off int64, whence int) (int64, error) {
	f.pos = int(off) + [...]int{0, f.pos, len(f.b)}[whence]
	return int64(f.pos), nil
}

// unseekable returns a reader of b that behaves like a pipe.
func unseekable(b []byte) io.Reader { return struct{ io.Reader }{bytes.NewReader(b)} }

func equal[T any](t testing.TB, what string, got, want T, opts ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, opts...); diff != "" {
		t.Fatalf("%s (-want +got):\n%.3000s", what, diff)
	}
}

// build returns a recording of recs.
func build(t testing.TB, info *perfdata.Info, o *perfdata.WriterOptions, recs ...record) []byte {
	t.Helper()
	var f memFile
	w, err := perfdata.NewWriter(&f, info, o)
	testenv.Check(t, err)
	for _, rec := range recs {
		testenv.Check(t, w.Write(rec))
	}
	testenv.Check(t, w.Close())
	return f.b
}

func open(t testing.TB, src io.Reader, o *perfdata.Options) *perfdata.Reader {
	t.Helper()
	r, err := perfdata.NewReader(src, o)
	testenv.Check(t, err)
	t.Cleanup(func() { r.Close() })
	return r
}

// drain returns the remaining records of r and the error after them.
func drain(r *perfdata.Reader) (recs []record, err error) {
	for rec, err := range r.All() {
		if err != nil {
			return recs, err
		}
		recs = append(recs, perfdata.Clone(rec))
	}
	return recs, nil
}

// read returns all that a sound recording holds, in file order.
func read(t testing.TB, b []byte) (*perfdata.Info, []record) {
	t.Helper()
	r := open(t, bytes.NewReader(b), fileOrder)
	recs, err := drain(r)
	testenv.Check(t, err)
	return r.Info(), recs
}

// sample returns a sample whose IP tells it from others of the same time.
func sample(time, ip uint64) *perfdata.Sample {
	return &perfdata.Sample{RecordHeader: header{Mode: perfdata.ModeUser, PID: 7, TID: 7, Time: time}, IP: ip, Period: 1}
}

// samples returns samples whose times and IPs are the given numbers.
func samples(times ...uint64) (recs []record) {
	for _, t := range times {
		recs = append(recs, sample(t, t))
	}
	return recs
}

func ips(recs []record) (ips []uint64) {
	for _, rec := range recs {
		if s, ok := rec.(*perfdata.Sample); ok {
			ips = append(ips, s.IP)
		}
	}
	return ips
}

// pack encodes values of fixed size without the help of the package.
func pack(o binary.ByteOrder, values ...any) (b []byte) {
	for _, v := range values {
		if s, ok := v.(string); ok {
			v = []byte(s)
		}
		var err error
		if b, err = binary.Append(b, o, v); err != nil {
			panic(err)
		}
	}
	return b
}

// rawRecord packs a record.
func rawRecord(o binary.ByteOrder, typ uint32, misc uint16, body ...any) []byte {
	b := pack(o, body...)
	return pack(o, typ, misc, uint16(8+len(b)), b)
}

// dataSection returns where the records of a little-endian file lie.
func dataSection(file []byte) (start, end int) {
	return int(le.Uint64(file[40:])), int(le.Uint64(file[40:]) + le.Uint64(file[48:]))
}

func tempFile(t testing.TB, name string, b []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	testenv.Check(t, os.WriteFile(path, b, 0o666))
	return path
}

// wantDamage checks that err is a FormatError that says text, and whether it
// counts as a bad end. It returns the offset.
func wantDamage(t testing.TB, err error, cut bool, text string) int64 {
	t.Helper()
	fe, ok := errors.AsType[*perfdata.FormatError](err)
	if !ok || errors.Is(err, io.ErrUnexpectedEOF) != cut || !bytes.Contains([]byte(err.Error()), []byte(text)) {
		t.Fatalf("got error %v; want a FormatError with %q that matches ErrUnexpectedEOF: %v", err, text, cut)
	}
	return fe.Offset
}
