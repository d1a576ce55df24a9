package script

import (
	"fmt"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/perfdata"
)

// writeRecord writes the line of a record that is no sample, if it was asked for.
func (s *writer) writeRecord(l *layout, rows *batch.Batch, row *batch.Row) {
	rec := rows.Detail(row).Record
	text := s.describe(rec)
	if text == "" {
		return
	}
	// The line starts with the thread that was running.
	h := rec.Header()
	pid, tid := h.PID, h.TID
	if fork, ok := rec.(*perfdata.Fork); ok {
		pid, tid = fork.PPID, fork.PTID
	}
	if h.Time == 0 && l.event.Attr.SampleType&perfdata.SampleTime != 0 {
		pid, tid = 0, 0 // none: the recorder made the record up
	}
	b := appendWho(s.out.B, l.fields, l.mayChain && l.chains, rows.Threads[row.Thread].Comm, pid, tid)
	b = append(s.appendWhen(b, l.fields, row), "PERF_RECORD_"...)
	s.out.B = append(escape.Append(append(b, h.Type.String()...), text), '\n')
}

// describe returns what follows the type of a record, or nothing if it is not shown.
func (o *Options) describe(rec perfdata.Record) (text string) {
	var shown bool
	switch r := rec.(type) {
	case *perfdata.Mmap:
		shown, text = o.ShowMmaps, describeMmap(r)
	case *perfdata.Comm:
		shown, text = o.ShowTasks, fmt.Sprintf("%s: %s:%d/%d", pick(r.Exec, " exec", ""), r.Name, r.PID, r.TID)
	case *perfdata.Fork:
		shown, text = o.ShowTasks, fmt.Sprintf("(%d:%d):(%d:%d)", r.PID, r.TID, r.PPID, r.PTID)
	case *perfdata.Exit:
		shown, text = o.ShowTasks, fmt.Sprintf("(%d:%d):(%d:%d)", r.PID, r.TID, r.PPID, r.PTID)
	case *perfdata.Switch:
		shown, text = o.ShowSwitches, describeSwitch(r)
	case *perfdata.Lost:
		shown, text = o.ShowLost, fmt.Sprintf(" lost %d", r.Count)
	}
	return pick(shown, text, "")
}

func describeMmap(r *perfdata.Mmap) string {
	place := fmt.Sprintf(" %d/%d: [%s(%s) @ %s", r.PID, r.TID, cHex(r.Addr), cHex(r.Len), cHex(r.PgOff))
	if r.Type == perfdata.TypeMmap {
		return fmt.Sprintf("%s]: %s %s", place, pick(r.Data, "r", "x"), r.Path)
	}
	identity := fmt.Sprintf("%02x:%02x %d %d", r.Major, r.Minor, r.Inode, r.InodeGeneration)
	if r.BuildID != "" {
		identity = "<" + r.BuildID.String() + ">"
	}
	const read, write, exec, shared = 1, 2, 4, 1
	return fmt.Sprintf("%s %s]: %c%c%c%s %s", place, identity,
		mark(r.Prot&read != 0, 'r'), mark(r.Prot&write != 0, 'w'), mark(r.Prot&exec != 0, 'x'), pick(r.Flags&shared != 0, "s", "p"), r.Path)
}

func describeSwitch(r *perfdata.Switch) string {
	text := pick(r.Out, pick(r.Preempt, " OUT preempt", " OUT        "), " IN         ")
	if r.CPUWide {
		text += fmt.Sprintf("  %s pid/tid: %5d/%-5d", pick(r.Out, "next", "prev"), r.OtherPID, r.OtherTID)
	}
	return text
}

// cHex returns what %#x makes of n in C.
func cHex(n uint64) string { return pick(n == 0, "0", fmt.Sprintf("%#x", n)) }

func pick(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}
