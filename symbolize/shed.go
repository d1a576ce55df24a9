package symbolize

import (
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
)

// minRetired is the least number of frames for which a table is dropped early.
const minRetired = 1 << 11

// shed drops the table once most of it is of processes and JIT functions that are
// gone, whose maps and symbols it would keep alive.
func (t *frameTable) shed(code *jit.Tracker) {
	size := len(t.gapOf)
	due := t.Builder != nil && code.Retired >= max(minRetired, size/2)
	if due && 2*t.lasting() <= size {
		t.Builder = nil
		if 4*size < max(len(t.index.callers.all), len(t.index.others.all)) { // they are from a busier time
			t.index, t.gapOf, t.traits = frameIndex{}, nil, nil
		}
	}
	if due || t.Builder == nil || t.Full() {
		code.Retired = 0
	}
}

// lasting counts the frames that are of use after the process for which they were
// made: the kernel's, and those of code that several have run.
func (t *frameTable) lasting() (n int) {
	for id := range batch.FrameID(len(t.gapOf)) {
		if f := t.Table().Frame(id); f.Mode == perfdata.ModeKernel || t.twins.shared[f.Map] {
			n++
		}
	}
	return n
}
