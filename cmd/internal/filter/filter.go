// Package filter selects samples by process, thread, command, CPU, event, time
// and code. Its field types are command-line flag values.
package filter

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/perfdata"
)

// A Filter passes the samples that match each of its fields that is not empty.
type Filter struct {
	PIDs, TIDs, CPUs Numbers
	Comms            Names
	Cgroups          []string   // each stands for those below it too
	Events           EventNames // see [events.Matches]
	Times            Times
	SPE              SPE
	Code             Code
}

// empty reports whether f passes all samples.
func (f *Filter) empty() bool {
	return len(f.PIDs)+len(f.TIDs)+len(f.CPUs)+len(f.Comms)+len(f.Cgroups)+len(f.Events)+len(f.Times) == 0 && f.SPE == SPE{} && f.Code.empty()
}

// Apply returns a source of those samples of src that f passes. Its Info lists
// only the chosen events. It fails if f names an event that src does not have.
func (f *Filter) Apply(src batch.Source) batch.Source {
	if f.empty() {
		return src
	}
	src = &source{Source: src, Filter: *f}
	if f.SPE != (SPE{}) {
		src = &speSource{Source: src, SPE: f.SPE}
	}
	if !f.Code.empty() {
		src = &codeSource{Source: src, Code: f.Code}
	}
	return src
}

type source struct {
	batch.Source
	Filter
	chosen batch.Memo[choice] // by event

	started bool
	origin  uint64 // when the first sample that has a time began
	err     error
}

type choice struct{ made, wanted bool }

func (s *source) Info() *perfdata.Info {
	info := *s.Source.Info()
	info.Events = slices.DeleteFunc(slices.Clone(info.Events), func(e *perfdata.Event) bool { return !s.wants(e) })
	info.Groups = nil
	return &info
}

func (s *source) Read(b *batch.Batch, n int) error {
	if !s.started {
		n = 1 // a wrong name must not wait for a live source to fill a batch
	}
	if len(s.Cgroups) > 0 {
		b.Want |= batch.Cgroup
	}
	if b.Want&batch.NoAddresses == batch.Moved {
		b.Want &^= batch.Moved // or a profile could have the addresses of a process that is left out
	}
	err := s.err
	if err == nil {
		err = s.Source.Read(b, n)
	}
	if !s.started && (len(b.Rows) > 0 || err == io.EOF) {
		// By now a pipe has told its events.
		s.started, s.err = true, s.checkEvents()
	}
	if s.err != nil {
		b.Reset()
		return s.err
	}
	chosen := s.chosen.Events(b)
	b.Keep(func(r *batch.Row) bool {
		if r.Side() {
			// As in perf: the maps and threads of a process are of use at any time.
			return r.CPU < 0 || s.CPUs.pass(int(r.CPU))
		}
		if s.origin == 0 && r.Time != 0 {
			s.origin = begin(r)
			s.Times = s.Times.sorted(s.origin)
		}
		if !chosen[r.Event].made {
			chosen[r.Event] = choice{true, s.wants(b.Events[r.Event])}
		}
		t := b.Threads[r.Thread]
		return chosen[r.Event].wanted && s.PIDs.pass(t.PID) && s.TIDs.pass(t.TID) && s.CPUs.pass(int(r.CPU)) &&
			s.Times.pass(r, s.origin) && (len(s.Comms) == 0 || slices.Contains(s.Comms, t.Comm)) &&
			(len(s.Cgroups) == 0 || inCgroups(b.Detail(r).Cgroup, s.Cgroups))
	})
	return err
}

// inCgroups reports whether the recorded path is one of the groups, or below one.
func inCgroups(recorded string, groups []string) bool {
	return recorded != "" && slices.ContainsFunc(groups, func(group string) bool {
		group = strings.Trim(group, "/")
		rest, ok := strings.CutPrefix(strings.TrimPrefix(recorded, "/"), group)
		return ok && (group == "" || rest == "" || rest[0] == '/')
	})
}

func (s *source) wants(e *perfdata.Event) bool {
	return len(s.Events) == 0 || slices.ContainsFunc(s.Events, func(name string) bool { return events.Matches(e, name) })
}

func (s *source) checkEvents() error {
	all := s.Source.Info().Events
	for _, name := range s.Events {
		if slices.ContainsFunc(all, func(e *perfdata.Event) bool { return events.Matches(e, name) }) {
			continue
		}
		if name == events.OffCPU || name == events.Wall {
			return fmt.Errorf("the event %[1]s is made from a recording's waits; give --%[1]s", name)
		}
		var names []string
		for _, e := range all {
			names = append(names, e.Name)
		}
		return fmt.Errorf("no event %q; the recording has %s", name, strings.Join(names, ", "))
	}
	return nil
}
