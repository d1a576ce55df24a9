package symbolize

import "github.com/perfsym/perfsym/perfdata/armspe"

// SPE describes an operation that Arm's Statistical Profiling Extension sampled.
type SPE struct {
	armspe.Record
	// SourceName is the name of Source on the CPU that ran the operation, as
	// from [armspe.Source.Name]. It is empty if the record has no source.
	SourceName string
}
