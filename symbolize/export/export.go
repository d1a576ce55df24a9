// Package export writes symbolized samples in the formats that other tools
// read: pprof profiles, folded stacks, timelines for the Firefox Profiler, the
// text of perf script, and JSON lines.
//
// Each function reads its [symbolize.Source] to the end, calling it only from
// the caller's goroutine, and does the rest of its work in other goroutines
// that end before it returns. The writer may be called from one of those, and
// needs no buffering. The output does not depend on the number of cores.
//
// [Script] and [JSON] write as they read, in bounded memory. If the recording
// has the pipe form, they hold a sample back for at most a tenth of a second.
// [Timeline] keeps every sample in memory, and the others grow with the number
// of distinct stacks. These write nothing if the source fails.
//
// Names in a recording can hold any bytes. JSON escapes them in its own way.
// The other formats write each byte of a control character or of invalid UTF-8
// as \xNN.
//
// On a hybrid CPU, perf opens one event for each core type. Profiles and
// folded stacks count "cpu_core/cycles/" and "cpu_atom/cycles/" as one event,
// "cycles".
package export

// orIgnore returns warn, or if that is nil a function that does nothing.
func orIgnore(warn func(error)) func(error) {
	if warn == nil {
		return func(error) {}
	}
	return warn
}
