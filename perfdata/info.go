package perfdata

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/perfdata/tracepoint"
)

// Info describes a recording: its events and its header features. What the
// recording does not say is zero. An Info from a [Reader] must not be changed;
// change a copy.
type Info struct {
	_      [0]func()
	Events []*Event
	Groups []Group

	ByteOrder binary.ByteOrder // for a Writer, nil means little-endian
	Pipe      bool             // the recording has the pipe form; a Writer ignores it

	Hostname string
	Release  string   // of the kernel, as from uname -r
	Arch     string   // as from uname -m
	Version  string   // of perf
	Cmdline  []string // of perf

	CPUs       int // available, whether online or not
	OnlineCPUs int
	CPUDesc    string
	CPUID      string
	TotalMem   uint64 // in KiB
	PMUs       []PMU
	CoreTypes  []CoreType // on a hybrid CPU

	BuildIDs                []BuildID
	FirstSample, LastSample uint64 // their times
	Clock                   Clock

	// Interval is set if the samples at hand are those of one stretch of time,
	// as in a window of a live stream. A [Reader] never sets it, and a [Writer]
	// ignores it.
	Interval *Interval

	// Features holds the header features that have no field above or could
	// not be decoded, in the recording's byte order. It leaves out those that
	// describe only how the records are stored.
	Features map[Feature][]byte
}

// An Event is something that was counted or sampled.
type Event struct {
	_    [0]func()
	Name string // as perf names it, such as "cycles:u"
	Attr Attr
	IDs  []uint64 // one for each CPU or thread on which it was opened

	// Format describes Sample.Raw for a tracepoint, if the recording has its
	// format. A Writer ignores it, and takes the formats from [Info.Features].
	Format *tracepoint.Format
}

// A Group is a set of events that are scheduled together: the Members events
// of [Info.Events] from index Leader on.
type Group struct {
	Name            string
	Leader, Members int
}

// A PMU is a source of events.
type PMU struct {
	Type EventType
	Name string
}

// A CoreType is one kind of core in a hybrid CPU.
type CoreType struct {
	PMU  string // such as "cpu_atom"
	CPUs string // such as "16-23"
}

// A BuildID gives the ID of a file that the recording refers to.
type BuildID struct {
	Mode Mode       // ModeKernel for the kernel and its modules
	PID  int        // that of a guest's machine, or -1 for the host
	ID   buildid.ID // may be cut or padded to 20 bytes; compare with Matches
	Path string
}

// A Clock ties the recording's times to the time of day. perf records it only
// with the option -k.
type Clock struct {
	ID   int32  // as for clock_gettime(2)
	Wall uint64 // nanoseconds since 1970
	Time uint64 // the recording's time at that moment
}

// An Interval is a stretch of a recording's time. A profile of it has its start
// and length, whatever samples it holds.
type Interval struct {
	_      [0]func()
	Start  time.Time
	Length time.Duration
	Lost   int64 // samples and other records that the kernel reported as dropped in it
}

// A Feature is the number of a section in a recording's header, one of perf's
// HEADER_* constants.
type Feature uint8

// The features of perf, HEADER_*.
const (
	FeatureTracingData Feature = iota + 1
	FeatureBuildID
	FeatureHostname
	FeatureOSRelease
	FeatureVersion
	FeatureArch
	FeatureNrCPUs
	FeatureCPUDesc
	FeatureCPUID
	FeatureTotalMem
	FeatureCmdline
	FeatureEventDesc
	FeatureCPUTopology
	FeatureNUMATopology
	FeatureBranchStack
	FeaturePMUMappings
	FeatureGroupDesc
	FeatureAuxtrace
	FeatureStat
	FeatureCache
	FeatureSampleTime
	FeatureMemTopology
	FeatureClockID
	FeatureDirFormat
	FeatureBPFProgInfo
	FeatureBPFBTF
	FeatureCompressed
	FeatureCPUPMUCaps
	FeatureClockData
	FeatureHybridTopology
	FeaturePMUCaps
	FeatureCPUDomainInfo
	FeatureEMachine
	FeatureClnSize
)

// Features that Android's simpleperf adds, FEAT_*.
const (
	FeatureSimpleperfFile     Feature = 128 // the symbols of the sampled files
	FeatureSimpleperfMetaInfo Feature = 129 // keys and values, among them the events' names
	FeatureSimpleperfFile2    Feature = 132 // as FeatureSimpleperfFile, in protocol buffers
)

var featureNames = [...]string{
	1: "TRACING_DATA", "BUILD_ID", "HOSTNAME", "OSRELEASE", "VERSION", "ARCH", "NRCPUS", "CPUDESC",
	"CPUID", "TOTAL_MEM", "CMDLINE", "EVENT_DESC", "CPU_TOPOLOGY", "NUMA_TOPOLOGY", "BRANCH_STACK",
	"PMU_MAPPINGS", "GROUP_DESC", "AUXTRACE", "STAT", "CACHE", "SAMPLE_TIME", "MEM_TOPOLOGY",
	"CLOCKID", "DIR_FORMAT", "BPF_PROG_INFO", "BPF_BTF", "COMPRESSED", "CPU_PMU_CAPS", "CLOCK_DATA",
	"HYBRID_TOPOLOGY", "PMU_CAPS", "CPU_DOMAIN_INFO", "E_MACHINE", "CLN_SIZE",
	FeatureSimpleperfFile: "SIMPLEPERF_FILE", "SIMPLEPERF_META_INFO", FeatureSimpleperfFile2: "SIMPLEPERF_FILE2",
}

// String returns the C name without HEADER_, such as "CPU_TOPOLOGY".
func (f Feature) String() string {
	if int(f) < len(featureNames) && featureNames[f] != "" {
		return featureNames[f]
	}
	return fmt.Sprintf("FEATURE_%d", uint8(f))
}
