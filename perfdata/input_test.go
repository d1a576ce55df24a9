package perfdata_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

func wrapper[W io.WriteCloser](newWriter func(io.Writer) (W, error)) func(testing.TB, []byte) []byte {
	return func(t testing.TB, b []byte) []byte {
		var buf bytes.Buffer
		w, err := newWriter(&buf)
		testenv.Check(t, err)
		_, err = w.Write(b)
		testenv.Check(t, errors.Join(err, w.Close()))
		return buf.Bytes()
	}
}

var wrappers = map[string]func(testing.TB, []byte) []byte{
	"gzip": wrapper(func(w io.Writer) (*gzip.Writer, error) { return gzip.NewWriter(w), nil }),
	"zstd": wrapper(func(w io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(w, zstd.WithWindowSize(1<<16)) }),
	"xz":   wrapper(xz.WriterConfig{DictCap: 1 << 16}.NewWriter),
}

func TestAnyWayOfHandingOver(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	sources := map[string]func([]byte) io.Reader{
		"file":     func(b []byte) io.Reader { return bytes.NewReader(b) },
		"seeker":   func(b []byte) io.Reader { return struct{ io.ReadSeeker }{bytes.NewReader(b)} },
		"pipe":     unseekable,
		"bytewise": func(b []byte) io.Reader { return iotest.DataErrReader(iotest.OneByteReader(bytes.NewReader(b))) },
		"embedded": func(b []byte) io.Reader {
			r := bytes.NewReader(append([]byte{0}, b...))
			_, err := r.ReadByte()
			testenv.Check(t, err)
			return r
		},
	}
	for form, o := range forms {
		plain := build(t, &perfdata.Info{Arch: "riscv64"}, o, samples(3, 1, 2)...)
		inputs := map[string][]byte{"plain": plain, "twice": wrappers["gzip"](t, wrappers["xz"](t, plain))}
		for name, wrap := range wrappers {
			inputs[name] = wrap(t, plain)
		}
		for wrapping, b := range inputs {
			for source, newSource := range sources {
				t.Run(form+"/"+wrapping+"/"+source, func(t *testing.T) {
					r := open(t, newSource(b), nil)
					recs, err := drain(r)
					testenv.Check(t, err)
					equal(t, "samples", ips(recs), []uint64{1, 2, 3})
					equal(t, "arch", r.Info().Arch, "riscv64")
				})
			}
		}
	}
	left, err := os.ReadDir(tmp)
	testenv.Check(t, err)
	equal(t, "temporary files left", len(left), 0)
}

func TestCutWrapperKeepsRecords(t *testing.T) {
	g := newGenerator(1)
	var recs []record
	for i := range uint64(8000) {
		s := sample(i+1, i)
		s.Callchain = g.words(1)
		recs = append(recs, s)
	}
	for _, form := range []string{"file", "pipe"} {
		for name, wrap := range wrappers {
			t.Run(form+"/"+name, func(t *testing.T) {
				b := wrap(t, build(t, nil, forms[form], recs...))
				got, err := drain(open(t, bytes.NewReader(b[:len(b)*3/4]), nil))
				wantDamage(t, err, true, name+" data around the recording are cut")
				if len(got) < len(recs)/2 {
					t.Fatalf("three quarters of the file gave %d of %d records", len(got), len(recs))
				}
				equal(t, "samples", ips(got), ips(recs[:len(got)]))
			})
		}
	}
}

func TestForeignInputIsNamed(t *testing.T) {
	var archive, pprof bytes.Buffer
	testenv.Check(t, tar.NewWriter(&archive).WriteHeader(&tar.Header{Name: "perf.data"}))
	testenv.Check(t, (&profile.Profile{
		SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, {Type: "cpu", Unit: "nanoseconds"}},
		Sample:     []*profile.Sample{{Value: []int64{1, 2}}},
	}).Write(&pprof))
	gz := wrappers["gzip"]
	for _, tt := range []struct{ in, want string }{
		{"", "empty"},
		{"\x7fELF\x02\x01\x01", "an ELF file"},
		{"DTiJ\x01\x00\x00\x00", "a jitdump"},
		{"PK\x03\x04\x14\x00", "a zip archive"},
		{archive.String(), "a tar archive"},
		{string(gz(t, archive.Bytes())), "a tar archive"},
		{pprof.String(), "a pprof profile"},
		{"    node  4242 [001] 8123.456789:     250000 cpu-clock: \n", `"perf script"`},
		{"# To display the perf.data header info, please use --header\n", `"perf report"`},
		{"node;main;work 12\n", "folded stacks"},
		{"7f0000001000 40 LazyCompile:f\n", "a perf map"},
		{"ffffffff81000000 T _text\n", "kallsyms"},
		{"PERFFILE\x68\x00\x00\x00\x00\x00\x00\x00", "before 3.4"},
		{"\x00\x01\x02", `unknown data that start with "\x00\x01\x02"`},
		{string(gz(t, gz(t, gz(t, nil)))), "compressed more than 2 times"},
		{"\x1f\x8bnot gzip at all", "cannot undo gzip compression"},
	} {
		_, err := perfdata.NewReader(strings.NewReader(tt.in), nil)
		wantDamage(t, err, false, tt.want)
	}
	_, err := perfdata.Open(t.TempDir(), nil)
	wantDamage(t, err, false, "a directory without")
}

func TestExpansionIsLimited(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: not expanding 500 MiB")
	}
	// A zstd frame whose blocks each make 128 KiB out of 4 bytes. They hold
	// zeros, but for the headers of traces of 1 MiB.
	frame := []byte("\x28\xb5\x2f\xfd\x00\x38")
	trace := rawRecord(le, 71, 0, uint64(1<<20), [32]byte{})
	for range 700 {
		frame = pack(le, frame, uint16(len(trace)<<3), byte(0), trace, strings.Repeat("\x02\x00\x10\x00", 8))
	}
	r := open(t, bytes.NewReader(append(build(t, nil, forms["pipe"]), rawRecord(le, 81, 0, frame)...)), nil)
	var err error
	for _, err = range r.All() {
	}
	wantDamage(t, err, false, "expand to more than 256 MiB")
}

func TestHugeDictionaryIsRefused(t *testing.T) {
	plain := build(t, nil, forms["pipe"])
	b := wrappers["xz"](t, plain)
	block := b[12:][:4*int(b[12])]
	block[bytes.Index(block, []byte{0x21, 1})+2] = 40 // 4 GiB
	le.PutUint32(b[12+len(block):], crc32.ChecksumIEEE(block))
	_, err := perfdata.NewReader(bytes.NewReader(b), nil)
	wantDamage(t, err, false, "dictionary is larger than 128 MiB")

	first := wrappers["xz"](t, build(t, nil, forms["pipe"], &perfdata.Auxtrace{Data: newGenerator(1).bytes(50001)}))
	_, err = drain(open(t, bytes.NewReader(append(first, b...)), nil))
	wantDamage(t, err, false, "dictionary is larger than 128 MiB")

	_, err = perfdata.NewReader(strings.NewReader("\x28\xb5\x2f\xfd\x00\xa8\x01\x00\x00"), nil) // a window of 2 GiB
	wantDamage(t, err, false, "window size exceeded")
}

func TestReadErrorIsNotDamage(t *testing.T) {
	broken := errors.New("broken disk")
	for _, form := range []string{"pipe", "zstd-pipe"} {
		b := build(t, nil, forms[form], samples(2, 1)...)
		recs, err := drain(open(t, io.MultiReader(bytes.NewReader(b), iotest.ErrReader(broken)), nil))
		equal(t, "samples", ips(recs), []uint64{1, 2})
		if _, damage := errors.AsType[*perfdata.FormatError](err); damage || !errors.Is(err, broken) {
			t.Errorf("%s: got error %v, want %v", form, err, broken)
		}
	}
}

func TestWrappedEOFIsAFailure(t *testing.T) {
	broken := fmt.Errorf("fetching: %w", io.EOF)
	for form, o := range forms {
		plain := build(t, nil, o, samples(2, 1)...)
		inputs := map[string][]byte{"plain": plain}
		for name, wrap := range wrappers {
			inputs[name] = wrap(t, plain)
		}
		for wrapping, b := range inputs {
			for _, n := range []int{0, 9, len(b) / 2, len(b) - 1, len(b)} {
				r, err := perfdata.NewReader(io.MultiReader(bytes.NewReader(b[:n]), iotest.ErrReader(broken)), nil)
				if err == nil {
					for _, err = range r.All() {
					}
					r.Close()
				}
				if !errors.Is(err, broken) {
					t.Errorf("%s, %s, failing after %d of %d bytes: %v", form, wrapping, n, len(b), err)
				}
			}
		}
	}
}

func TestDirectory(t *testing.T) {
	// The Writer drops DIR_FORMAT, so feature 25 is written and renumbered.
	head := build(t, &perfdata.Info{Features: map[perfdata.Feature][]byte{25: pack(le, uint64(1))}}, nil,
		sample(9, 9), new(perfdata.FinishedRound), new(perfdata.FinishedRound))
	head[72+3] = 1
	dir := filepath.Join(t.TempDir(), "réc ord")
	testenv.Check(t, os.Mkdir(dir, 0o777))
	testenv.Check(t, os.WriteFile(filepath.Join(dir, "data"), head, 0o666))

	_, err := perfdata.Open(dir, nil)
	wantDamage(t, err, false, "give the whole directory")

	total := len(head)
	for i := range 10 {
		testenv.Check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("data.", i)), nil, 0o666))
	}
	for i, part := range map[int][]byte{
		0:  build(t, nil, forms["zstd-file"], samples(2, 6)...),
		2:  build(t, nil, forms["zstd-file"], sample(1, 1), sample(4, 4)),
		10: build(t, nil, nil, sample(4, 5), sample(3, 3), sample(7, 7)),
	} {
		start, end := dataSection(part)
		total += end - start
		testenv.Check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("data.", i)), part[start:end], 0o666))
	}
	readDir := func(name string) ([]uint64, error) {
		r, err := perfdata.Open(name, nil)
		testenv.Check(t, err)
		defer r.Close()
		recs, err := drain(r)
		equal(t, "stats", r.Stats(), perfdata.Stats{Bytes: int64(total), TotalBytes: int64(total)})
		return ips(recs), err
	}
	want := []uint64{1, 2, 3, 4, 5, 6, 7, 9}
	for _, name := range []string{dir, filepath.Join(dir, "data")} {
		got, err := readDir(name)
		testenv.Check(t, err)
		equal(t, "samples", got, want)
	}

	testenv.Check(t, os.WriteFile(filepath.Join(dir, "data.1"), []byte{9, 0, 0}, 0o666))
	total += 3
	got, err := readDir(dir)
	wantDamage(t, err, true, "data.1: the last record is cut")
	equal(t, "samples beside a cut part", got, want)
}

func TestWrapperCutBeforeItsFirstByteIsNotEmpty(t *testing.T) {
	for name, wrap := range wrappers {
		b := wrap(t, build(t, nil, nil, samples(100)...))
		_, err := perfdata.NewReader(bytes.NewReader(b[:32]), nil)
		wantDamage(t, err, true, name+" data around the recording are cut")
	}
}
