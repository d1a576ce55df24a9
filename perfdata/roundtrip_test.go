package perfdata_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// A generator makes random events, and records as a Reader should return them.
type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 1))} }

func (g generator) flag() bool { return g.IntN(2) == 0 }
func (g generator) id() int    { return g.IntN(1<<22) - 1 }

func list[T any](n int, item func() T) (s []T) {
	for range n {
		s = append(s, item())
	}
	return s
}

func (g generator) words(n int) []uint64 { return list(n, g.Uint64) }
func (g generator) bytes(n int) []byte {
	return list(n, func() byte { return byte(1 + g.IntN(255)) })
}
func (g generator) name() string { return string(g.bytes(1 + g.IntN(20))) }

func (g generator) info(order binary.ByteOrder) *perfdata.Info {
	info := &perfdata.Info{
		ByteOrder: order, Hostname: g.name(), Release: g.name(), Arch: g.name(), Version: g.name(),
		Cmdline: list(3, g.name), CPUs: 8, OnlineCPUs: 6, CPUDesc: g.name(), CPUID: g.name(), TotalMem: g.Uint64(),
		PMUs:        []perfdata.PMU{{Type: 4, Name: g.name()}},
		CoreTypes:   []perfdata.CoreType{{PMU: g.name(), CPUs: "0-3"}},
		Groups:      []perfdata.Group{{Name: g.name(), Leader: 1, Members: 1}},
		FirstSample: 5, LastSample: 9,
		Clock: perfdata.Clock{ID: 1, Wall: g.Uint64(), Time: g.Uint64()},
		BuildIDs: []perfdata.BuildID{
			{Mode: perfdata.ModeKernel, PID: -1, ID: buildid.ID(g.bytes(20)), Path: g.name()},
			{Mode: perfdata.ModeUser, PID: 4, ID: buildid.ID(g.bytes(8)), Path: g.name()},
		},
		Features: map[perfdata.Feature][]byte{1: g.bytes(16), 15: nil, 33: g.bytes(8), 200: g.bytes(3)},
	}
	for i := range uint64(3) {
		info.Events = append(info.Events, &perfdata.Event{Name: g.name(), IDs: []uint64{10 + i, 522 + i}, Attr: perfdata.Attr{
			Type: perfdata.EventType(g.Uint32()), Config: g.Uint64(), SamplePeriod: g.Uint64(),
			SampleType: perfdata.SampleType(g.Uint64N(1<<25)) | perfdata.SampleIdentifier,
			ReadFormat: perfdata.ReadFormat(g.IntN(32)),
			Flags:      perfdata.AttrFlags(g.Uint64()&^(3<<15)) | perfdata.AttrSampleIDAll,
			PreciseIP:  uint8(g.IntN(4)), Wakeup: g.Uint32(), BPType: g.Uint32(), Config1: g.Uint64(), Config2: g.Uint64(),
			BranchSampleType: perfdata.BranchSampleType(g.IntN(1 << 20)),
			SampleRegsUser:   g.Uint64N(256), SampleStackUser: g.Uint32(), ClockID: g.Int32(), SampleRegsIntr: g.Uint64N(256),
			AuxWatermark: g.Uint32(), SampleMaxStack: uint16(g.Uint32()), AuxSampleSize: g.Uint32(), AuxAction: g.Uint32(),
			SigData: g.Uint64(), Config3: g.Uint64(), Tail: string(g.bytes(g.IntN(9))),
		}})
	}
	return info
}

// when returns v if the condition holds, or else the zero value.
func when[T any](cond bool, v T) (zero T) {
	if cond {
		return v
	}
	return zero
}

func (g generator) readValues(f perfdata.ReadFormat) perfdata.ReadValues {
	field := func(flag perfdata.ReadFormat) uint64 { return when(f&flag != 0, g.Uint64()) }
	return perfdata.ReadValues{
		TimeEnabled: field(perfdata.FormatTimeEnabled), TimeRunning: field(perfdata.FormatTimeRunning),
		Counters: list(1+when(f&perfdata.FormatGroup != 0, g.IntN(3)), func() perfdata.Counter {
			return perfdata.Counter{Value: g.Uint64(), ID: field(perfdata.FormatID), Lost: field(perfdata.FormatLost)}
		}),
	}
}

// header returns a header with what the event records, and with the thread if
// the record's body has it.
func (g generator) header(ev *perfdata.Event, typ perfdata.Type, thread bool) header {
	t := ev.Attr.SampleType
	h := header{
		Type: typ, Mode: perfdata.Mode(g.IntN(6)), Misc: when[uint16](g.flag(), 1<<12), Event: ev, PID: -1, TID: -1, CPU: -1,
		EventID: ev.IDs[g.IntN(2)], Time: when(t&perfdata.SampleTime != 0, g.Uint64()),
		StreamID: when(t&perfdata.SampleStreamID != 0, g.Uint64()),
	}
	if thread || t&perfdata.SampleTID != 0 {
		h.PID, h.TID = g.id(), g.id()
	}
	if t&perfdata.SampleCPU != 0 {
		h.CPU = g.id()
	}
	return h
}

func (g generator) sample(ev *perfdata.Event) *perfdata.Sample {
	a := &ev.Attr
	has := func(f perfdata.SampleType) bool { return a.SampleType&f != 0 }
	field := func(f perfdata.SampleType) uint64 { return when(has(f), g.Uint64()) }
	regs := func(f perfdata.SampleType, mask uint64) perfdata.Regs {
		return when(has(f) && g.flag(), perfdata.Regs{ABI: perfdata.Regs64, Values: g.words(bits.OnesCount64(mask))})
	}
	branch := func() perfdata.Branch {
		return perfdata.Branch{
			From: g.Uint64(), To: g.Uint64(), Mispredicted: g.flag(), Predicted: g.flag(), InTx: g.flag(), Abort: g.flag(),
			Cycles: uint16(g.Uint32()), Type: uint8(g.IntN(16)), Spec: uint8(g.IntN(4)), NewType: uint8(g.IntN(16)),
			Priv: uint8(g.IntN(8)), Counters: when(a.BranchSampleType&perfdata.BranchCounters != 0, g.Uint64()),
		}
	}
	return &perfdata.Sample{
		RecordHeader: g.header(ev, perfdata.TypeSample, false),
		IP:           field(perfdata.SampleIP), ExactIP: g.flag(), Addr: field(perfdata.SampleAddr),
		Period:      field(perfdata.SamplePeriod) + when(!has(perfdata.SamplePeriod), a.SamplePeriod),
		Read:        when(has(perfdata.SampleRead), g.readValues(a.ReadFormat)),
		Callchain:   when(has(perfdata.SampleCallchain), g.words(g.IntN(5))),
		Raw:         when(has(perfdata.SampleRaw), g.bytes(4+8*g.IntN(3))),
		Branches:    when(has(perfdata.SampleBranchStack), list(g.IntN(3), branch)),
		BranchIndex: when(a.BranchSampleType&perfdata.BranchHWIndex != 0, field(perfdata.SampleBranchStack)),
		UserRegs:    regs(perfdata.SampleRegsUser, a.SampleRegsUser),
		UserStack:   when(has(perfdata.SampleStackUser), g.bytes(g.IntN(12))),
		Weight:      field(perfdata.SampleWeight | perfdata.SampleWeightStruct),
		DataSrc:     field(perfdata.SampleDataSrc), Transaction: field(perfdata.SampleTransaction),
		IntrRegs: regs(perfdata.SampleRegsIntr, a.SampleRegsIntr),
		PhysAddr: field(perfdata.SamplePhysAddr), Cgroup: field(perfdata.SampleCgroup),
		DataPageSize: field(perfdata.SampleDataPageSize), CodePageSize: field(perfdata.SampleCodePageSize),
		Aux: when(has(perfdata.SampleAux), g.bytes(8*g.IntN(3))),
	}
}

// records returns one record of every type, and a few samples.
func (g generator) records(ev *perfdata.Event) []record {
	h := func(t perfdata.Type) header { return g.header(ev, t, false) }
	thread := func(t perfdata.Type) header { return g.header(ev, t, true) }
	own := func(t perfdata.Type) header { return header{Type: t, PID: -1, TID: -1, CPU: -1} }
	u, u32 := g.Uint64, g.Uint32
	return []record{
		g.sample(ev), g.sample(ev), g.sample(ev),
		&perfdata.Mmap{RecordHeader: thread(perfdata.TypeMmap), Addr: u(), Len: u(), PgOff: u(), Path: g.name(), Data: g.flag()},
		&perfdata.Mmap{RecordHeader: thread(perfdata.TypeMmap2), Addr: u(), Len: u(), PgOff: u(), Path: g.name(), Data: g.flag(),
			Major: u32(), Minor: u32(), Inode: u(), InodeGeneration: u(), Prot: u32(), Flags: u32()},
		&perfdata.Mmap{RecordHeader: thread(perfdata.TypeMmap2), Path: g.name(), BuildID: buildid.ID(g.bytes(1 + g.IntN(20))), Prot: u32()},
		&perfdata.Comm{RecordHeader: thread(perfdata.TypeComm), Name: g.name(), Exec: g.flag()},
		&perfdata.Fork{RecordHeader: thread(perfdata.TypeFork), PPID: g.id(), PTID: g.id(), Synthesized: g.flag()},
		&perfdata.Exit{RecordHeader: thread(perfdata.TypeExit), PPID: g.id(), PTID: g.id()},
		&perfdata.Lost{RecordHeader: h(perfdata.TypeLost), Count: u()},
		&perfdata.LostSamples{RecordHeader: h(perfdata.TypeLostSamples), Count: u(), Filtered: g.flag()},
		&perfdata.Throttle{RecordHeader: h(perfdata.TypeThrottle)},
		&perfdata.Throttle{RecordHeader: h(perfdata.TypeUnthrottle), Resumed: true},
		&perfdata.Read{RecordHeader: thread(perfdata.TypeRead), Values: g.readValues(ev.Attr.ReadFormat)},
		&perfdata.Switch{RecordHeader: h(perfdata.TypeSwitch), Out: g.flag(), Preempt: g.flag(), OtherPID: -1, OtherTID: -1},
		&perfdata.Switch{RecordHeader: h(perfdata.TypeSwitchCPUWide), Out: g.flag(), CPUWide: true, OtherPID: g.id(), OtherTID: g.id()},
		&perfdata.Namespaces{RecordHeader: thread(perfdata.TypeNamespaces), Links: []perfdata.NamespaceLink{{Dev: u(), Inode: u()}, {Dev: u()}}},
		&perfdata.Ksymbol{RecordHeader: h(perfdata.TypeKsymbol), Addr: u(), Len: u32(), Kind: perfdata.KsymbolBPF, Unregister: g.flag(), Name: g.name()},
		&perfdata.BPFEvent{RecordHeader: h(perfdata.TypeBPFEvent), Kind: 2, Flags: 3, ID: u32(), Tag: [8]byte(g.bytes(8))},
		&perfdata.Cgroup{RecordHeader: h(perfdata.TypeCgroup), ID: u(), Path: g.name()},
		&perfdata.TextPoke{RecordHeader: h(perfdata.TypeTextPoke), Addr: u(), Old: g.bytes(g.IntN(9)), New: g.bytes(g.IntN(9))},
		&perfdata.Aux{RecordHeader: h(perfdata.TypeAux), AuxOffset: u(), Size: u(), Flags: u()},
		&perfdata.ItraceStart{RecordHeader: thread(perfdata.TypeItraceStart)},
		&perfdata.AuxOutputHWID{RecordHeader: h(perfdata.TypeAuxOutputHWID), HWID: u()},
		&perfdata.CallchainDeferred{RecordHeader: h(perfdata.TypeCallchainDeferred), Cookie: u(), Callchain: g.words(g.IntN(4))},
		&perfdata.TimeConv{RecordHeader: own(perfdata.TypeTimeConv), Shift: u(), Mult: u(), Zero: u(), Cycles: u(), Mask: u(), HasZero: g.flag(), Short: g.flag()},
		&perfdata.AuxtraceInfo{RecordHeader: own(perfdata.TypeAuxtraceInfo), Kind: perfdata.AuxtraceArmSPE, Priv: g.words(g.IntN(4))},
		&perfdata.Auxtrace{RecordHeader: header{Type: perfdata.TypeAuxtrace, PID: -1, TID: g.id(), CPU: g.id()},
			AuxOffset: u(), Reference: u(), Index: g.id(), Data: g.bytes(8 * g.IntN(4))},
		&perfdata.IDIndex{RecordHeader: own(perfdata.TypeIDIndex), Entries: []perfdata.IDIndexEntry{
			{ID: u(), Index: 1, CPU: g.id(), TID: -1, MachinePID: when(g.flag(), 9)}}},
		&perfdata.BuildIDRecord{RecordHeader: own(perfdata.TypeHeaderBuildID), ID: buildid.ID(g.bytes(1 + g.IntN(20))), Path: g.name()},
		&perfdata.FinishedInit{RecordHeader: own(perfdata.TypeFinishedInit)},
		&perfdata.FinishedRound{RecordHeader: own(perfdata.TypeFinishedRound)},
		&perfdata.Unknown{RecordHeader: own(99), Data: g.bytes(1 + g.IntN(20))},
	}
}

func (g generator) recording(order binary.ByteOrder) (info *perfdata.Info, recs []record) {
	info = g.info(order)
	for _, ev := range info.Events {
		recs = append(recs, g.records(ev)...)
	}
	return info, recs
}

var ignoreForm = cmpopts.IgnoreFields(perfdata.Info{}, "Pipe")

func TestRoundTrip(t *testing.T) {
	for form, o := range forms {
		for _, order := range []binary.ByteOrder{le, be} {
			t.Run(fmt.Sprint(form, "/", order), func(t *testing.T) {
				for seed := range uint64(10) {
					info, want := newGenerator(seed).recording(order)
					r := open(t, bytes.NewReader(build(t, info, o, want...)), fileOrder)
					equal(t, "info", r.Info(), info, ignoreForm, cmpopts.EquateEmpty())
					equal(t, "pipe form", r.Info().Pipe, o != nil && o.Pipe)
					got, err := drain(r)
					testenv.Check(t, err)
					equalRecords(t, got, r.Info(), want, info)
					equal(t, "build IDs at the end", len(r.Info().BuildIDs), 2+3)
				}
			})
		}
	}
}

// equalRecords compares records but for their offsets. It compares events by
// their place in each Info.
func equalRecords(t *testing.T, got []record, gotInfo *perfdata.Info, want []record, wantInfo *perfdata.Info) {
	t.Helper()
	equal(t, "number of records", len(got), len(want))
	for i, rec := range got {
		h := rec.Header()
		h.Offset = want[i].Header().Offset
		if j := slices.Index(gotInfo.Events, h.Event); j >= 0 {
			h.Event = wantInfo.Events[j]
		}
		if !reflect.DeepEqual(rec, want[i]) {
			equal(t, fmt.Sprint("record ", i), rec, want[i])
		}
	}
}

func TestCopyKeepsEverything(t *testing.T) {
	for from, src := range forms {
		for to, dst := range forms {
			for _, order := range []binary.ByteOrder{le, be} {
				t.Run(fmt.Sprint(from, "/", to, "/", order), func(t *testing.T) {
					info, want := newGenerator(1).recording(order)
					want = slices.DeleteFunc(want, func(r record) bool { return r.Header().Type == perfdata.TypeHeaderBuildID })
					got, recs := read(t, copyOf(t, build(t, info, src, want...), dst))
					equal(t, "info", got, info, ignoreForm, cmpopts.EquateEmpty())
					equalRecords(t, recs, got, want, info)
				})
			}
		}
	}
}

func copyOf(t testing.TB, b []byte, o *perfdata.WriterOptions) []byte {
	t.Helper()
	r := open(t, bytes.NewReader(b), fileOrder)
	var f memFile
	w, err := perfdata.NewWriter(&f, r.Info(), o)
	testenv.Check(t, err)
	testenv.Check(t, w.Copy(r, nil))
	testenv.Check(t, w.Close())
	return f.b
}

// A clone must survive the reuse of the record and of the bytes behind it.
func TestCloneSharesNothing(t *testing.T) {
	for seed := range uint64(10) {
		info, want := newGenerator(seed).recording(le)
		r := open(t, bytes.NewReader(build(t, info, nil, want...)), fileOrder)
		var got []record
		for rec, err := range r.All() {
			testenv.Check(t, err)
			got = append(got, perfdata.Clone(rec))
			wipe(reflect.ValueOf(rec).Elem())
		}
		equalRecords(t, got, r.Info(), want, info)
	}
}

func wipe(v reflect.Value) {
	switch v.Kind() {
	case reflect.Slice:
		v.Clear()
	case reflect.Struct:
		for _, field := range v.Fields() {
			wipe(field)
		}
	}
}
