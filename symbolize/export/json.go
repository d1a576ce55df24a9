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

// JSON writes each sample of src as an object on a line of its own, with its
// event, thread, time and period, and its stack, innermost frame first:
//
//	{"event":"cpu-clock","comm":"make","pid":4939,...,"stack":[{"ip":"0x401000","dso":"/usr/bin/make","symbol":"main"}]}
//
// docs/command.md lists the keys. More may be added, but those keep their meaning.
func JSON(w io.Writer, src symbolize.Source, o *JSONOptions) error {
	if err := nilarg.Check("export.JSON", w, src); err != nil {
		return err
	}
	return json.Write(w, relay.Batches(src), json.Options{NoInline: o != nil && o.NoInline})
}
