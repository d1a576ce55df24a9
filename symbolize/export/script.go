package export

import (
	"fmt"
	"io"

	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/internal/scriptfields"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export/internal/script"
)

// ScriptOptions configure [Script]. Nil and zero mean the defaults.
type ScriptOptions struct {
	_ [0]func()

	NoInline bool // write no line for an inlined call

	// Fields chooses what is written of each sample. Each string is a list for
	// perf script's -F, such as "comm,ip,sym", "+pid,-period" or "trace:time,trace".
	// The fields are comm, pid, tid, cpu, time, period, event, trace, addr, ip,
	// sym, symoff, dso, srcline, brstack and brstacksym.
	Fields []string

	Header      bool // start with comments on the recording
	Nanoseconds bool // write times with nine decimals, not six
	NoStacks    bool // write each sample as if it had no call chain
	MaxStack    int  // the most frames of a stack, inlined calls aside; 0 means all, and less none

	// These add a line for each record of a kind. Only a [*symbolize.Reader] has
	// such records; a Source that wraps one gives just samples.
	ShowMmaps    bool // new maps
	ShowTasks    bool // forks, new names and exits
	ShowSwitches bool // context switches
	ShowLost     bool // losses
}

// Script writes the samples of src as perf script does, for the tools that read
// that text:
//
//	make  4939 [002]   287.873229:    1000000 cpu-clock:
//		           5c410 hash+0x10 (inlined)
//		           5c410 lookup+0x10 (/usr/bin/make)
//		            4865 main+0xa5 (/usr/bin/make)
//
// A sample of an event without call chains takes one line. As with perf 6.1,
// a frame of a chain that lies in a program or library shows its offset in
// that file; every other address is as recorded. A tracepoint has no period,
// and has its fields after its name, in the words of its format.
func Script(w io.Writer, src symbolize.Source, o *ScriptOptions) error {
	if err := nilarg.Check("export.Script", w, src); err != nil {
		return err
	}
	if o == nil {
		o = new(ScriptOptions)
	}
	fields, err := scriptfields.Parse(o.Fields)
	if err != nil {
		return fmt.Errorf("export: %w", err)
	}
	return script.Write(w, relay.Batches(src), script.Options{
		Fields: fields, NoInline: o.NoInline, Header: o.Header, Nanoseconds: o.Nanoseconds, NoStacks: o.NoStacks, MaxStack: o.MaxStack,
		ShowMmaps: o.ShowMmaps, ShowTasks: o.ShowTasks, ShowSwitches: o.ShowSwitches, ShowLost: o.ShowLost,
	})
}
