package stream

import (
	"cmp"
	"context"
	"fmt"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// An input is the first stage. It passes on the records of a recording, and
// hands over to an speSource at the one that announces an SPE trace.
type input struct {
	Config
	ctx  context.Context
	data *perfdata.Reader

	modes modes
	kind  perfdata.AuxtraceKind
	clock perfdata.TimeConv
	spe   *speSource // nil until then

	maxHeld int // bytes of records that may wait for a trace
	store   traceStore
}

// Next returns the next record, which may be an *SPESample.
func (in *input) Next() (perfdata.Record, error) {
	if in.spe != nil {
		return in.spe.Next()
	}
	rec, err := in.data.Next()
	if _, ok := rec.(*perfdata.Sample); ok || rec == nil {
		return rec, err
	}
	in.modes.mend(rec)
	switch rec := rec.(type) {
	case *perfdata.TimeConv:
		in.clock = *rec
	case *perfdata.AuxtraceInfo:
		in.kind = rec.Kind
		if in.kind == perfdata.AuxtraceArmSPE {
			in.spe = &speSource{input: in, traces: make(map[int]*speTrace), threads: speThreads{running: make(map[int]turn)}}
			err = in.spe.start(rec)
			in.spe.err = err
		}
	case *perfdata.Unknown:
		if rec.Type == perfdata.TypeStatConfig {
			in.Warn(miss.WarnFile, "", errStat)
		}
	case *perfdata.Auxtrace:
		name := cmp.Or(traceNames[in.kind], "hardware")
		in.Warn(miss.WarnTrace, "", fmt.Errorf("the %s trace is not decoded; perf inject --itrace can turn it into samples", name))
	}
	return rec, err
}

var traceNames = map[perfdata.AuxtraceKind]string{
	perfdata.AuxtraceIntelPT:    "Intel PT",
	perfdata.AuxtraceIntelBTS:   "Intel BTS",
	perfdata.AuxtraceCoreSight:  "CoreSight",
	perfdata.AuxtraceS390CPUMSF: "s390 CPUMSF",
	perfdata.AuxtraceHisiPTT:    "HiSilicon PTT",
}
