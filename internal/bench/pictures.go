package main

import (
	"encoding/json"
	"fmt"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/perfdata"
)

// sameTimeline compares the function that holds each sample with perf's.
func sameTimeline(b *bench, dir, script string) (string, error) {
	return b.against(dir, "perf.data", script+"; gzip -dc out.json.gz", func(text string, c counts) error {
		var p struct {
			Threads []struct{ Samples struct{ Stack []int } }
			Shared  struct {
				StringArray []string
				StackTable  struct{ Frame, PrefixOffset []int }
				FrameTable  struct{ Func, InlineDepth []int }
				FuncTable   struct{ Name []int }
			}
		}
		if err := json.Unmarshal([]byte(text), &p); err != nil {
			return err
		}
		stacks, frames := p.Shared.StackTable, p.Shared.FrameTable
		for _, t := range p.Threads {
			for _, s := range t.Samples.Stack {
				for frames.InlineDepth[stacks.Frame[s]] > 0 {
					s -= stacks.PrefixOffset[s]
				}
				c[p.Shared.StringArray[p.Shared.FuncTable.Name[frames.Func[stacks.Frame[s]]]]]++
			}
		}
		return nil
	})
}

// manyEvents writes a recording in which each event has samples at 100 addresses.
func manyEvents(_ *bench, name string, times int) error {
	info := fx.Info(true)
	attr := info.Events[0].Attr
	attr.Type = perfdata.EventRaw
	attr.SampleType |= perfdata.SampleIdentifier
	info.Events = nil
	for i := range uint64(300 * times) {
		attr.Config = i
		info.Events = append(info.Events, &perfdata.Event{Name: fmt.Sprintf("r%x", i), Attr: attr, IDs: []uint64{i + 1}})
	}
	return writeRecording(name, info, nil, func(emit func(perfdata.Record)) error {
		var time uint64
		for addr := range uint64(100) {
			for _, e := range info.Events {
				time += 1000
				s := fx.Sample(time, 1, textBase+addr)
				s.Event = e
				emit(s)
			}
			emit(&perfdata.FinishedRound{})
		}
		return nil
	})
}
