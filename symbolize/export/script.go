package export

import (
	"io"

	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export/internal/script"
)

// ScriptOptions configure [Script]. Nil and zero mean the defaults.
type ScriptOptions struct {
	_ [0]func()

	NoInline bool // write no line for an inlined call
}

// Script writes the samples of src as perf script does by default, for the
// tools that read that text:
//
//	make  4939 [002]   287.873229:    1000000 cpu-clock:
//		           5c410 hash+0x10 (inlined)
//		           5c410 lookup+0x10 (/usr/bin/make)
//		            4865 main+0xa5 (/usr/bin/make)
//
// A sample of an event without call chains takes one line. As with perf 6.1,
// a frame of a chain that lies in a program or library shows its offset in
// that file; every other address is as recorded.
func Script(w io.Writer, src symbolize.Source, o *ScriptOptions) error {
	return script.Write(w, relay.Batches(src), script.Options{NoInline: o != nil && o.NoInline})
}
