package symbolize

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// jitAdvice is what the frames so far say about how JIT code was recorded.
type jitAdvice struct {
	live bool            // the recording is read as it is made
	told []*miss.Runtime // whose recipe has been given; nil stands for any unknown one

	// V8's interpreter runs all functions from one piece of code, unless a flag
	// gives each a copy, under its name.
	interpreter, interpreted bool
}

// warnJIT explains the first unnamed JIT frame of each cause.
func (t *frameTable) warnJIT(why miss.Reason) {
	if why == miss.JITClock || why == miss.JITBehind {
		t.warn(miss.WarnJIT, "", fmt.Errorf("some frames have no name: %s", miss.Miss{Reason: why}.Advice(nil)))
	}
}

// giveRecipe says, once for each runtime, how to get names for the code in m.
func (t *frameTable) giveRecipe(at moment, m *maps.Map) {
	runtime, pid := at.JIT.Runtime, at.Thread.PID
	if slices.Contains(t.advice.told, runtime) || at.JIT.HasFiles(at.time) {
		return
	}
	t.advice.told = append(t.advice.told, runtime)
	var step string
	switch {
	case runtime == nil:
		step = "see whether what generates the code has an option to write one for perf"
	case runtime.AtExit && t.advice.live:
		step = runtime.Recipe + " writes one only as it exits, so save the recording to a file, and read it then"
	case runtime.WasAsked(t.native.files.Facts.Info().Cmdline):
		step = "the command line asked for one, so it was moved or removed, or the process ended before it wrote it"
	default:
		step = "to get one, run with " + runtime.Recipe
	}
	t.warn(miss.WarnJIT, "", fmt.Errorf("%s (process %d) ran code in %s, but it mapped no jit-%d.dump and there is no /tmp/perf-%d.map; %s",
		at.Thread.Comm, pid, m.DSO.Path, pid, pid, step))
}

// see takes in the name of a new frame.
func (a *jitAdvice) see(name string) {
	switch {
	case strings.HasSuffix(name, "InterpreterEntryTrampoline"):
		a.interpreter = true
	case strings.HasPrefix(name, "JS:~"), strings.HasPrefix(name, "InterpretedFunction:"):
		a.interpreted = true
	}
}

const interpreterFlag = "--interpreted-frames-native-stack"

// warnInterpreter says how to see interpreted functions, if only their
// interpreter was seen. The command line is that of the recorder.
func (t *frameTable) warnInterpreter(cmdline []string) {
	a := &t.advice
	if a.interpreter && !a.interpreted && !slices.Contains(a.told, miss.Node) && !slices.Contains(cmdline, interpreterFlag) {
		t.warn(miss.WarnJIT, "", errors.New("interpreted JavaScript functions show only as V8's InterpreterEntryTrampoline; to name them, run node with "+interpreterFlag))
	}
}
