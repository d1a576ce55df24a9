package symbolize_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// A stackScene is a constructed recording of the process that jitRun starts.
type stackScene struct {
	info    *perfdata.Info
	dump    []jitdump.Record
	records []perfdata.Record
	stream  bool
}

const kernelPC = 0xffffffff81000000

// read gives each stack as addresses in hex. Those in the arena are offsets, k
// is the kernel, = marks an address that is no return address, and ... ends a
// truncated stack.
func (sc stackScene) read(t *testing.T) (stacks, warnings []string) {
	var in io.Reader = bytes.NewReader(fx.Recording(t, sc.info, jitRun(sc.records...)...))
	if sc.stream {
		in = io.MultiReader(in)
	}
	r := sc.open(t, in, func(w symbolize.Warning) {
		if w.Kind == symbolize.WarnStack {
			warnings = append(warnings, w.String())
		}
	})
	for s, err := range r.All() {
		if err != nil {
			t.Fatal(err)
		}
		var words []string
		for _, f := range s.Stack.Frames {
			word := fmt.Sprintf("%x", f.Addr-arena)
			if f.Mode == perfdata.ModeKernel {
				word = "k"
			} else if !f.Caller {
				word = "=" + word
			}
			words = append(words, word)
		}
		if s.Stack.Truncated {
			words = append(words, "...")
		}
		stacks = append(stacks, strings.Join(words, " "))
	}
	return stacks, warnings
}

func (sc stackScene) open(t *testing.T, in io.Reader, warn func(symbolize.Warning)) *symbolize.Reader {
	root := fstest.MapFS{dumpPath[1:]: {Data: dumpFile(t, sc.dump...)[dumpPath]}}
	r, err := symbolize.NewReader(t.Context(), in, &symbolize.Options{Root: root, Warn: warn})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

// check reads the scene as a file and as a stream.
func (sc stackScene) check(t *testing.T, warning string, want ...string) {
	t.Helper()
	for _, sc.stream = range []bool{false, true} {
		got, warnings := sc.read(t)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("stream=%v: stacks (-want +got):\n%s", sc.stream, diff)
		}
		if len(warnings) != min(len(warning), 1) || warning != "" && !strings.Contains(warnings[0], warning) {
			t.Errorf("stream=%v: got the warnings %q, want %q", sc.stream, warnings, warning)
		}
	}
}

// inKernel returns a sample in the kernel whose chain goes on with rest.
func inKernel(time uint64, rest ...uint64) *perfdata.Sample {
	s := hit(time, kernelPC)
	s.Mode, s.Callchain = perfdata.ModeKernel, append([]uint64{perfdata.ContextKernel, kernelPC}, rest...)
	return s
}

func deferredChain(time uint64, tid int, cookie uint64, chain ...uint64) *perfdata.CallchainDeferred {
	return &perfdata.CallchainDeferred{RecordHeader: perfdata.RecordHeader{PID: jitPID, TID: tid, Time: time}, Cookie: cookie, Callchain: chain}
}

func TestDeferredChains(t *testing.T) {
	const deferred = perfdata.ContextUserDeferred
	other := inKernel(4*ms, deferred, 1)
	other.TID = 8
	stackScene{info: fx.Info(true), records: []perfdata.Record{
		inKernel(2*ms, deferred, 1),
		inKernel(3*ms, deferred, 1), // the same visit to the kernel
		other,                       // another thread, with the same cookie
		hit(5*ms, arena+0x50),
		deferredChain(6*ms, 8, 1, arena+0x80, arena+0x81),
		deferredChain(7*ms, jitPID, 9, arena+0x99), // for no sample
		deferredChain(8*ms, jitPID, 1, arena+0x10, arena+0x11),
		inKernel(9*ms, deferred, 2), // its record is lost
		inKernel(10*ms, deferred, 3),
		deferredChain(11*ms, jitPID, 3, perfdata.ContextUser, arena+0x30),
		inKernel(12*ms, deferred, 4), // the recording ends first
		hit(13*ms, arena+0x60),
	}}.check(t, "2 stacks lack their user frames", "k =10 11", "k =10 11", "k =80 81", "=50", "k ...", "k =30", "k ...", "=60")
}

// The user frames are named as of the sample, not as of the record that has them.
func TestDeferredChainKeepsItsTime(t *testing.T) {
	scene{
		files: dumpFile(t, fx.Load(2*ms, arena, 16, "old"), fx.Load(4*ms, arena, 16, "new")),
		records: jitRun(
			&perfdata.Sample{RecordHeader: hit(3*ms, 0).RecordHeader, Callchain: []uint64{perfdata.ContextUserDeferred, 1}},
			hit(5*ms, arena),
			deferredChain(6*ms, jitPID, 1, arena+1)),
		want: []string{"old", "new"},
	}.check(t)
}

func TestDeferredWaitIsBounded(t *testing.T) {
	records := []perfdata.Record{inKernel(2*ms, perfdata.ContextUserDeferred, 1)}
	for i := range uint64(90_000) {
		s := hit(3*ms+i, arena)
		s.TID = 8
		records = append(records, s)
	}
	late := deferredChain(4*ms, jitPID, 1, arena)
	if got, _ := (stackScene{info: fx.Info(true), records: append(records, late)}).read(t); got[0] != "k ..." || len(got) != len(records) {
		t.Errorf("the first of %d stacks is %q", len(got), got[0])
	}

	// A stream waits for a second of its own time.
	sc := stackScene{info: fx.Info(true), records: []perfdata.Record{records[0], hit(1500*ms, arena), deferredChain(1600*ms, jitPID, 1, arena)}}
	for stream, want := range map[bool]string{false: "k =0", true: "k ..."} {
		sc.stream = stream
		if got, _ := sc.read(t); got[0] != want {
			t.Errorf("stream=%v: got %q, want %q", stream, got[0], want)
		}
	}
}

func TestBranchCallStacks(t *testing.T) {
	info := fx.Info(true)
	attr := &info.Events[0].Attr
	attr.SampleType |= perfdata.SampleBranchStack
	attr.BranchSampleType = perfdata.BranchUser | perfdata.BranchCallStack
	info.Features = map[perfdata.Feature][]byte{28: []byte("\x02\x00\x00\x00" + // HEADER_CPU_PMU_CAPS
		"\x04\x00\x00\x00pmu\x00" + "\x04\x00\x00\x00x\x00\x00\x00" +
		"\x0c\x00\x00\x00branches\x00\x00\x00\x00" + "\x04\x00\x00\x003\x00\x00\x00")}
	calls := []perfdata.Branch{{From: arena + 0x25, To: arena + 0x10}, {From: arena + 0x35, To: arena + 0x20}, {From: arena + 0x45, To: arena + 0x30}}
	with := func(s *perfdata.Sample, n int) *perfdata.Sample {
		s.Branches = calls[:n]
		return s
	}
	sc := stackScene{info: info, records: []perfdata.Record{
		with(hit(2*ms, arena+0x12, arena+0xbad), 2),
		with(inKernel(3*ms, perfdata.ContextUser, arena+0x13, arena+0xbad), 2),
		with(inKernel(4*ms), 2),
		with(hit(5*ms, arena+0x12), 3),
		with(hit(6*ms, arena+0x12, arena+0x26), 0),
	}}
	sc.check(t, "", "=12 =25 =35", "k =13 =25 =35", "k =10 =25 =35", "=12 =25 =35 =45 ...", "=12 26")

	// Other branch records are no calls.
	attr.BranchSampleType = perfdata.BranchUser
	sc.records = sc.records[:1]
	sc.check(t, "", "=12 bad")
}

// framed returns the records of a JIT function of 0x100 bytes at an offset in
// the arena. The program is its call frame instructions; ra is the DWARF number
// of its return address.
func framed(time, off uint64, ra byte, program ...byte) []jitdump.Record {
	cie := []byte{16, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, ra, 1, 0x1b, 0, 0, 0}
	fde, _ := binary.Append(nil, binary.LittleEndian, []int32{int32(13 + len(program)), 24, -0x100 - 28, 0x100})
	return []jitdump.Record{
		&jitdump.Unwind{EHFrame: slices.Concat(cie, fde, []byte{0}, program)},
		fx.Load(time, arena+off, 0x100, fmt.Sprintf("f%x", off)),
	}
}

// amd64Frame returns the program of a function whose frame has the given size
// with its return address, and amd64Top that of the outermost one.
func amd64Frame(size byte) []byte { return []byte{0x0c, 7, size, 0x90, 1} }

var amd64Top = []byte{0x07, 16}

func dumpInfo(arch string, regs uint64, size uint32) *perfdata.Info {
	info := fx.Info(true)
	attr := &info.Events[0].Attr
	info.Arch, attr.SampleRegsUser, attr.SampleStackUser = arch, regs, size
	if attr.SampleType |= perfdata.SampleRegsUser; size > 0 {
		attr.SampleType |= perfdata.SampleStackUser
	}
	return info
}

const (
	amd64Regs = 7 << 6 // bp, sp, ip
	stackAddr = 0x7ff000
)

// dumped gives s the x86-64 registers and the stack of a thread at pc.
func dumped(s *perfdata.Sample, pc uint64, stack ...uint64) *perfdata.Sample {
	if s.Mode == perfdata.ModeUser {
		s.Callchain = nil
	}
	s.UserRegs = perfdata.Regs{ABI: perfdata.Regs64, Values: []uint64{stackAddr, stackAddr, pc}}
	s.UserStack, _ = binary.Append(nil, binary.LittleEndian, stack)
	return s
}

func TestDumpedStacks(t *testing.T) {
	const leaf, top, heap = arena + 0x10, arena + 0x110, 0x50000
	data := fx.Mmap(2*ms, jitPID, heap, 0x1000, "[heap]")
	data.Prot, data.Data = 3, true
	kernelThread := inKernel(6 * ms)
	sc := stackScene{
		info: dumpInfo("x86_64", amd64Regs, 16),
		dump: slices.Concat(framed(1*ms, 0, 16, amd64Frame(8)...), framed(1*ms, 0x100, 16, amd64Top...)),
		records: []perfdata.Record{
			dumped(hit(3*ms, leaf), leaf, leaf+1, top),
			dumped(inKernel(4*ms), leaf, top),
			dumped(hit(5*ms, leaf-1), leaf, top), // a precise event
			kernelThread,
			dumped(hit(7*ms, leaf), leaf, leaf+1), // the kernel could copy no more
		},
	}
	sc.check(t, "", "=10 11 110", "k =10 110", "=f 110", "k", "=10 11 ...")

	sc.records = []perfdata.Record{dumped(hit(3*ms, leaf), leaf, leaf+1, leaf+2), dumped(hit(4*ms, leaf), leaf, top)}
	sc.check(t, "1 of 2 stacks end early because only 16 bytes of stack were recorded; record with --call-graph dwarf,8192", "=10 11 12 ...", "=10 110")

	// Code with no table has a frame record at the stack pointer.
	const bare = arena + 0x800
	sc.records = []perfdata.Record{data, dumped(hit(3*ms, bare), bare, 0, top), dumped(hit(4*ms, bare), bare, 0, heap+8)}
	sc.check(t, "1 of 2 stacks end early in code that has neither", "=800 110", "=800 ...")

	sc.records = []perfdata.Record{dumped(hit(3*ms, leaf), leaf, top)}
	sc.info.Arch = "riscv64"
	sc.check(t, "1 stacks were not unwound", "=10 ...")
}

// deepScene has samples that are deep enough to be unwound in batches. Halfway,
// a function with another frame size takes the place of the first.
func deepScene(samples int) (sc stackScene, want []string) {
	const leaf, top, depth = arena + 0x10, arena + 0x110, 50
	half := 2*ms + uint64(samples/2)
	sc.info = dumpInfo("x86_64", amd64Regs, 8192)
	sc.dump = slices.Concat(framed(1*ms, 0, 16, amd64Frame(8)...), framed(1*ms, 0x100, 16, amd64Top...), framed(half, 0, 16, amd64Frame(16)...))
	for i := range uint64(samples) {
		ret := leaf + i%16
		frame, last := []uint64{ret}, []uint64{top}
		if 2*ms+i >= half {
			frame, last = []uint64{top, ret}, []uint64{ret, top}
		}
		sc.records = append(sc.records, dumped(hit(2*ms+i, leaf), leaf, append(slices.Repeat(frame, depth), last...)...))
		want = append(want, "=10"+strings.Repeat(fmt.Sprintf(" %x", ret-arena), depth)+" 110")
	}
	return sc, want
}

func TestBatchEndsAtJITLoad(t *testing.T) {
	sc, want := deepScene(600)
	sc.check(t, "", want...)

	// With no common clock, a function that had its address to itself still unwinds.
	sc.info.Events[0].Attr.Flags &^= perfdata.AttrUseClockID
	sc.dump, sc.records = sc.dump[:4], sc.records[:300]
	sc.check(t, "", want[:300]...)
}

func TestKnownDumpedStackDoesNotAllocate(t *testing.T) {
	sc, _ := deepScene(8000)
	r := sc.open(t, bytes.NewReader(fx.Recording(t, sc.info, jitRun(sc.records...)...)), nil)
	next := func() {
		for range 1000 {
			if _, err := r.Next(); err != nil {
				t.Fatal(err)
			}
		}
	}
	if n := testing.AllocsPerRun(2, next); n > 50 { // a few for each batch
		t.Errorf("%v allocations for 1000 samples", n)
	}
}

// A stream gives a sample without reading further than time order needs.
func TestStreamIsNotBatched(t *testing.T) {
	sc, _ := deepScene(200)
	var records []perfdata.Record
	for _, rec := range sc.records[:100] {
		records = append(records, rec, &perfdata.FinishedRound{})
	}
	data := fx.Recording(t, sc.info, jitRun(records...)...)
	rest := bytes.NewReader(data)
	r := sc.open(t, iotest.OneByteReader(rest), nil)
	for range 50 {
		if _, err := r.Next(); err != nil {
			t.Fatal(err)
		}
	}
	if rest.Len() < len(data)/3 {
		t.Errorf("half of the samples took all but %d of %d bytes", rest.Len(), len(data))
	}
}

func TestARM64(t *testing.T) {
	const leaf, inner, top = arena + 0x10, arena + 0x110, arena + 0x210
	dump := slices.Concat(
		framed(1*ms, 0, 30, 0x0c, 31, 0),                              // no frame
		framed(1*ms, 0x100, 30, 0x2d, 0x0c, 31, 16, 0x9d, 2, 0x9e, 1), // a record, with a signed return address
		framed(1*ms, 0x200, 30, 0x07, 30))
	with := func(s *perfdata.Sample, regs ...uint64) *perfdata.Sample {
		s.UserRegs = perfdata.Regs{ABI: perfdata.Regs64, Values: regs}
		return s
	}
	stackScene{info: dumpInfo("aarch64", 1<<30, 0), dump: dump, records: []perfdata.Record{
		with(hit(2*ms, leaf, top), inner),
		with(inKernel(3*ms, perfdata.ContextUser, leaf, top), inner),
		with(hit(4*ms, inner, top), inner+4), // the link register is stale
		with(hit(5*ms, leaf, inner, top), inner),
		with(hit(6*ms, leaf, top), 0xbad),
	}}.check(t, "", "=10 110 210", "k =10 110 210", "=110 210", "=10 110 210", "=10 210")

	s := with(dumped(hit(2*ms, leaf), 0, 0, 0x5a<<48|top), 0, inner, stackAddr, leaf)
	stackScene{info: dumpInfo("aarch64", 0xf<<29, 8192), dump: dump, records: []perfdata.Record{s}}.check(t, "", "=10 110 210")
}

// BenchmarkDeepStacks shows what batches gain: a stream is read without them.
func BenchmarkDeepStacks(b *testing.B) {
	sc, _ := deepScene(20_000)
	data := fx.Recording(b, sc.info, jitRun(sc.records...)...)
	root := fstest.MapFS{dumpPath[1:]: {Data: fx.Dump(b, jitdump.Header{PID: jitPID}, sc.dump...)}}
	for _, form := range []string{"file", "stream"} {
		b.Run(form, func(b *testing.B) {
			for b.Loop() {
				var in io.Reader = bytes.NewReader(data)
				if form == "stream" {
					in = io.MultiReader(in)
				}
				r, err := symbolize.NewReader(b.Context(), in, &symbolize.Options{Root: root})
				for err == nil {
					_, err = r.Next()
				}
				if !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
				r.Close()
			}
		})
	}
}
