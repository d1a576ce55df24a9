package symbolize_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// An embeddedFile is one of simpleperf's symbol tables, with a single symbol.
type embeddedFile struct {
	path                string
	kind, vaddr, offset uint64
	symbol              string
	addr, size          uint64
}

func sized(entry []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(entry))), entry...)
}

func (f embeddedFile) asStruct() []byte {
	le := binary.LittleEndian
	b := le.AppendUint32(le.AppendUint64(le.AppendUint32([]byte(f.path+"\x00"), uint32(f.kind)), f.vaddr), 1)
	b = append(le.AppendUint32(le.AppendUint64(b, f.addr), uint32(f.size)), f.symbol+"\x00"...)
	return sized(le.AppendUint64(b, f.offset))
}

func (f embeddedFile) asMessage() []byte {
	number := func(field byte, v uint64) []byte { return binary.AppendUvarint([]byte{field << 3}, v) }
	data := func(field byte, parts ...[]byte) []byte {
		b := slices.Concat(parts...)
		return append(binary.AppendUvarint([]byte{field<<3 | 2}, uint64(len(b))), b...)
	}
	return sized(slices.Concat(data(1, []byte(f.path)), number(2, f.kind), number(3, f.vaddr),
		data(4, number(1, f.addr), number(2, f.size), data(3, []byte(f.symbol))), data(6, number(1, f.offset))))
}

const androidKernel = 0xffffff8008080000

var embeddedFiles = []embeddedFile{
	{"/system/lib64/libart.so", 2, 0x15000, 0x14000, "_ZN3art6Thread3RunEv", 0x16100, 0x40},
	{"/data/app/base.vdex", 3, 0, 0, "com.example.Main.run", 0x2200, 0x20},
	{"/data/local/tmp/TemporaryFile-1", 2, 0, 0, "com.example.Main.hot", 0x90000, 0x80},
	{"[kernel.kallsyms]", 0, 0, 0, "try_to_wake_up", androidKernel + 0x100, 0x100},
}

func androidRecords() []perfdata.Record {
	mapped := func(addr, size, offset uint64, path string) *perfdata.Mmap {
		m := fixture.Mmap(1, 7, addr, size, path)
		m.PgOff = offset
		return m
	}
	kernel, inKernel := fixture.Mmap(1, -1, androidKernel, 1<<24, "[kernel.kallsyms]"), fixture.Sample(9, 7, androidKernel+0x180)
	kernel.Mode, inKernel.Mode, inKernel.Callchain = perfdata.ModeKernel, perfdata.ModeKernel, nil
	return []perfdata.Record{
		kernel, mapped(0x70000, 0x2000, 0x15000, embeddedFiles[0].path), mapped(0x80000, 0x1000, 0x2000, embeddedFiles[1].path),
		mapped(0x90000, 0x80, 0x40, embeddedFiles[2].path),
		fixture.Sample(5, 7, 0x7013f), fixture.Sample(6, 7, 0x70140), fixture.Sample(7, 7, 0x80200), fixture.Sample(8, 7, 0x90010), inKernel,
	}
}

func withFeatures(features map[perfdata.Feature][]byte) *perfdata.Info {
	info := fixture.Info(true)
	info.Arch, info.Features = "aarch64", features
	return info
}

func TestEmbeddedSymbols(t *testing.T) {
	for feature, encode := range map[perfdata.Feature]func(embeddedFile) []byte{
		perfdata.FeatureSimpleperfFile: embeddedFile.asStruct, perfdata.FeatureSimpleperfFile2: embeddedFile.asMessage,
	} {
		var tables []byte
		for _, f := range embeddedFiles {
			tables = append(tables, encode(f)...)
		}
		want := []string{"art::Thread::Run", "?no-file", "com.example.Main.run", "com.example.Main.hot", "try_to_wake_up"}
		scene{info: withFeatures(map[perfdata.Feature][]byte{feature: tables}), records: androidRecords(), want: want}.check(t)

		want[4] = "?no-kernel"
		scene{
			info: withFeatures(map[perfdata.Feature][]byte{feature: tables[:len(tables)-3]}), records: androidRecords(), want: want,
			warnings: []string{"symbol tables are damaged at byte", "[kernel.kallsyms]"},
		}.check(t)
	}
}

func FuzzEmbeddedSymbols(f *testing.F) {
	testenv.FuzzEdits(f, [][][]byte{{embeddedFiles[0].asStruct()}, {embeddedFiles[0].asMessage()}}, func(t *testing.T, files [][]byte) {
		for _, feature := range []perfdata.Feature{perfdata.FeatureSimpleperfFile, perfdata.FeatureSimpleperfFile2} {
			info := withFeatures(map[perfdata.Feature][]byte{feature: files[0][:min(len(files[0]), 1<<15)]})
			r, err := symbolize.NewReader(t.Context(), bytes.NewReader(fixture.Recording(t, info, androidRecords()...)), &symbolize.Options{Root: symbolize.Dir(t.TempDir())})
			if err != nil {
				t.Fatal(err)
			}
			for s, err := range r.All() {
				if err != nil || (s.Stack.Frames[0].Symbol == nil) == (s.Stack.Frames[0].Reason == 0) {
					t.Fatalf("got %+v, %v", s, err)
				}
			}
			r.Close()
		}
	})
}

func TestWhatIsNotReadIsNamed(t *testing.T) {
	const hiperfSymbols, hiperfTime, hiperfStacks = 192, 194, 197
	scene{info: withFeatures(map[perfdata.Feature][]byte{hiperfTime: {1}})}.check(t)
	scene{
		info:     withFeatures(map[perfdata.Feature][]byte{hiperfSymbols: {1}, hiperfStacks: {1}}),
		warnings: []string{"hiperf keeps its symbols in header feature 192 and its stacks in header feature 197"},
	}.check(t)
	scene{
		records:  []perfdata.Record{&perfdata.Unknown{RecordHeader: perfdata.RecordHeader{Type: perfdata.TypeStatConfig}, Data: make([]byte, 8)}},
		warnings: []string{"perf stat record"},
	}.check(t)
}
