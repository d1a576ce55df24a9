// Package perfdata reads and writes the recordings of Linux perf.
//
// A [Reader] takes the file, pipe and directory forms, in either byte order,
// with or without compression, and yields records in time order. A [Writer]
// makes a recording from scratch or copies one. Types and flags follow
// linux/perf_event.h. Times are in nanoseconds. A PID, TID or CPU of -1 is
// unknown.
//
// The package does not interpret addresses, tracepoint payloads or hardware
// traces. It keeps the records and header features that it does not know as
// bytes. It does not read the PERFFILE format of perf before 3.4.
package perfdata
