package symbolize_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"github.com/google/pprof/profile"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

// FuzzPipeline takes a recording, a jitdump and a perf map to each output.
func FuzzPipeline(f *testing.F) {
	dump := fx.Dump(f, jitdump.Header{PID: jitPID},
		fx.Lines(arena, "a.js", 0, 8), fx.Load(2*ms, arena, 16, "f;\n\x1b\xff"), fx.Move(4*ms, 1, arena, arena+32, 16), fx.Load(6*ms, arena, 16, "g"))
	kernel := fx.Mmap(0, -1, 0xffffffff81000000, 0x1000000, "[kernel.kallsyms]_text")
	kernel.Mode = perfdata.ModeKernel
	dumped := hit(8*ms, arena, kernel.Addr)
	dumped.UserRegs, dumped.UserStack = perfdata.Regs{ABI: perfdata.Regs64, Values: []uint64{0x7008, 0x7000, arena}}, make([]byte, 32)
	var seeds [][][]byte
	for _, mono := range []bool{true, false} {
		info := fx.Info(mono)
		records := jitRun(kernel, hit(3*ms, arena, arena+0x104), fx.Fork(5*ms, 8, jitPID), &perfdata.FinishedRound{},
			fx.Mmap(6*ms, 8, 0x400000, 0x1000, "/lib.so"), fx.Sample(7*ms, 8, arena+32, 0x400010), fx.Exit(7*ms, 8))
		seeds = append(seeds, [][]byte{fx.Recording(f, info, records...), dump, []byte("10100 10 listed\n")})
		attr := &info.Events[0].Attr
		attr.SampleType |= perfdata.SampleRegsUser | perfdata.SampleStackUser
		attr.SampleRegsUser, attr.SampleStackUser = 0x1c0, 32
		seeds = append(seeds, [][]byte{fx.Recording(f, info, jitRun(dumped)...), dump, {}})
	}

	testenv.FuzzEdits(f, seeds, func(t *testing.T, files [][]byte) {
		recording, dump, listed := files[0], files[1], files[2]
		// Only an edited recording may be refused.
		refused := t.Skip
		if slices.ContainsFunc(seeds, func(seed [][]byte) bool { return bytes.Equal(seed[0], recording) }) {
			refused = t.Fatal
		}
		root := fstest.MapFS{dumpPath[1:]: {Data: dump}, mapPath[1:]: {Data: listed}, "lib.so": {Data: listed}}
		run := func(write func(io.Writer, symbolize.Source) error) []byte {
			r, err := symbolize.NewReader(t.Context(), bytes.NewReader(recording), &symbolize.Options{Root: root, Warn: func(symbolize.Warning) {}})
			if err != nil {
				refused(err)
			}
			defer r.Close()
			var out bytes.Buffer
			if err := write(&out, r); err != nil {
				if _, ok := errors.AsType[*perfdata.FormatError](err); !ok {
					t.Fatalf("the error names no place: %v", err)
				}
				refused(err)
			}
			return out.Bytes()
		}
		for line := range bytes.Lines(run(func(w io.Writer, src symbolize.Source) error { return export.JSON(w, src, nil) })) {
			if !json.Valid(line) {
				t.Errorf("not JSON: %q", line)
			}
		}
		for _, text := range [][]byte{
			run(func(w io.Writer, src symbolize.Source) error { return export.Script(w, src, nil) }),
			run(func(w io.Writer, src symbolize.Source) error { return export.Folded(w, src, nil) }),
		} {
			if !utf8.Valid(text) || bytes.ContainsAny(text, "\x00\x1b\r") {
				t.Errorf("not plain text: %q", text)
			}
		}
		if _, err := profile.ParseData(run(func(w io.Writer, src symbolize.Source) error { return export.WritePprof(w, src, nil) })); err != nil {
			t.Errorf("not a valid profile: %v", err)
		}
	})
}
