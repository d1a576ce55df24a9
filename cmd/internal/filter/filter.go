// Package filter selects samples by process, thread, command, CPU, event and
// time. Its field types are command-line flag values.
package filter

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// A Filter passes the samples that match each of its fields that is not empty.
type Filter struct {
	PIDs, TIDs, CPUs Numbers
	Comms            []string
	Events           EventNames // see [events.Matches]
	Times            Times
	SPE              SPE
}

// empty reports whether f passes all samples.
func (f *Filter) empty() bool {
	return len(f.PIDs)+len(f.TIDs)+len(f.CPUs)+len(f.Comms)+len(f.Events)+len(f.Times) == 0 && f.SPE == SPE{}
}

// Apply returns a source of those samples of src that f passes. Its Info lists
// only the chosen events. It fails if f names an event that src does not have.
func (f *Filter) Apply(src symbolize.Source) symbolize.Source {
	if f.empty() {
		return src
	}
	src = &source{Filter: *f, src: src, chosen: make(map[*perfdata.Event]bool)}
	if f.SPE != (SPE{}) {
		src = &speSource{Source: src, SPE: f.SPE}
	}
	return src
}

type source struct {
	Filter
	src    symbolize.Source
	chosen map[*perfdata.Event]bool

	started bool
	origin  uint64 // the time of the first sample that has one
	err     error
}

func (s *source) Info() *perfdata.Info {
	info := *s.src.Info()
	info.Events = slices.DeleteFunc(slices.Clone(info.Events), func(e *perfdata.Event) bool { return !s.wants(e) })
	info.Groups = nil
	return &info
}

func (s *source) Next() (*symbolize.Sample, error) {
	for s.err == nil {
		sample, err := s.src.Next()
		if !s.started && (err == nil || errors.Is(err, io.EOF)) {
			// By now a pipe has told its events.
			s.started = true
			if s.err = s.checkEvents(); s.err != nil {
				break
			}
		}
		if err != nil {
			return nil, err
		}
		if s.origin == 0 {
			s.origin = sample.Time
		}
		if s.passes(sample) {
			return sample, nil
		}
	}
	return nil, s.err
}

func (s *source) passes(sample *symbolize.Sample) bool {
	t := sample.Thread
	return s.PIDs.pass(t.PID) && s.TIDs.pass(t.TID) && s.CPUs.pass(sample.CPU) &&
		s.Times.pass(sample.Time, s.origin) &&
		(len(s.Comms) == 0 || slices.Contains(s.Comms, t.Comm)) && s.wants(sample.Event)
}

func (s *source) wants(e *perfdata.Event) bool {
	if len(s.Events) == 0 {
		return true
	}
	want, ok := s.chosen[e]
	if !ok {
		want = slices.ContainsFunc(s.Events, func(name string) bool { return events.Matches(e, name) })
		s.chosen[e] = want
	}
	return want
}

func (s *source) checkEvents() error {
	all := s.src.Info().Events
	for _, name := range s.Events {
		if slices.ContainsFunc(all, func(e *perfdata.Event) bool { return events.Matches(e, name) }) {
			continue
		}
		var names []string
		for _, e := range all {
			names = append(names, e.Name)
		}
		return fmt.Errorf("no event %q; the recording has %s", name, strings.Join(names, ", "))
	}
	return nil
}
