// Package json writes each sample as a JSON object on a line of its own.
package json

import (
	"io"
	"strconv"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
	"github.com/perfsym/perfsym/symbolize/export/internal/textcache"
)

// Options configure [Write].
type Options struct {
	NoInline bool // leave inlined calls out of the stack
}

// Write writes the samples of src as it reads them.
func Write(w io.Writer, src batch.Source, o Options) error {
	j := &writer{
		out:    buffer.New(w),
		frames: textcache.Cache{Render: o.appendFrame, Small: true},
		leaves: textcache.Cache{Render: appendLeaf, Small: true},
	}
	return j.out.Stream(src, relay.Sink{Want: batch.OfSamples, Use: j.use})
}

type writer struct {
	out            *buffer.Buffer
	frames, leaves textcache.Cache
}

func (j *writer) use(rows *batch.Batch) error {
	j.frames.Use(rows)
	j.leaves.Use(rows)
	for i := range rows.Rows {
		j.write(rows, &rows.Rows[i])
	}
	return j.out.Err()
}

func (j *writer) write(rows *batch.Batch, row *batch.Row) {
	stack, thread := rows.Stack(row), rows.Threads[row.Thread]
	b := escape.AppendJSON(append(j.out.B, `{"event":`...), rows.Events[row.Event].Name)
	b = escape.AppendJSON(append(b, `,"comm":`...), thread.Comm)
	b = strconv.AppendUint(append(b, `,"time":`...), row.Time, 10)
	b = strconv.AppendInt(append(b, `,"pid":`...), int64(thread.PID), 10)
	b = strconv.AppendInt(append(b, `,"tid":`...), int64(thread.TID), 10)
	b = strconv.AppendInt(append(b, `,"cpu":`...), int64(row.CPU), 10)
	b = strconv.AppendUint(append(b, `,"period":`...), row.Period, 10)
	b = append(append(b, ','), j.leaves.Get(stack[0])...)
	if row.Wait != 0 {
		b = escape.AppendJSON(append(b, `,"wait":`...), row.Wait.String())
	}
	if row.HasDetail() {
		b = j.appendDetail(b, rows, row)
	}
	if row.Truncated {
		b = append(b, `,"truncated":true`...)
	}
	// The text of each frame starts with a comma.
	j.out.B = append(append(b, `,"stack":[`...), j.frames.Get(stack[0])[1:]...)
	j.frames.Write(j.out, stack[1:])
	j.out.B = append(j.out.B, "]}\n"...)
	j.out.Spill()
}
