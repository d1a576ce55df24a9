package export

import (
	"io"

	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export/internal/json"
)

// JSONOptions configure [JSON]. Nil and zero mean the defaults.
type JSONOptions struct {
	_ [0]func()

	// NoInline leaves inlined calls out of "stack". The enclosing function
	// keeps its file and line, which are then those of the outermost call.
	NoInline bool
}

// JSON writes each sample of src as an object on a line of its own. Keys may
// be added, but these keep their meaning:
//
//	event, comm      names, as perf gives them
//	time             nanoseconds of the recording's clock; 0 if unknown
//	pid, tid, cpu    -1 if unknown
//	period           how many events the sample stands for
//	ip               the sampled address, as a string such as "0x401000"
//	dso              the file or memory that holds it, or "[unknown]"
//	symbol           the enclosing function, never an inlined one
//	reason           in place of symbol: a [symbolize.Reason], as text
//	file, line       the innermost source position, where known
//	fields           those of a tracepoint, by name; see docs/events.md
//	spe              the details of an Arm SPE sample; see docs/arm-spe.md
//	truncated        true if the stack is known to have had more frames
//	stack            the frames, innermost first; never empty
//
// A frame has ip, dso, symbol or reason, file and line. Each inlined call is
// one more frame, with the same ip and with inlined set to true.
func JSON(w io.Writer, src symbolize.Source, o *JSONOptions) error {
	if err := nilarg.Check("export.JSON", w, src); err != nil {
		return err
	}
	return json.Write(w, relay.Batches(src), json.Options{NoInline: o != nil && o.NoInline})
}
