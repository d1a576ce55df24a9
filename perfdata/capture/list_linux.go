package capture

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// parseEvents parses a list of events and groups in perf's syntax. It looks
// PMUs and tracepoints up in root, the machine's file system.
func parseEvents(root fs.FS, list string) ([]event, error) {
	var events []event
	for _, text := range splitEvents(list) {
		var some []event
		var err error
		if strings.ContainsAny(text, "{}") {
			some, err = parseGroup(root, text)
		} else {
			some, err = parseEvent(root, text, "")
		}
		if err != nil {
			return nil, fmt.Errorf("capture: event %q: %w", text, err)
		}
		events = append(events, some...)
	}
	return events, nil
}

// splitEvents cuts a list at the commas that are not between a PMU's slashes or
// a group's braces.
func splitEvents(list string) []string {
	var texts []string
	start, inTerms, inGroup := 0, false, false
	for i, c := range list {
		switch {
		case c == '/':
			inTerms = !inTerms
		case c == '{' || c == '}':
			inGroup = c == '{'
		case c == ',' && !inTerms && !inGroup:
			texts, start = append(texts, strings.TrimSpace(list[start:i])), i+1
		}
	}
	return append(texts, strings.TrimSpace(list[start:]))
}

// A group is a run of events that the kernel counts together. The first is its
// leader.
type group struct{ name string }

// parseGroup parses [NAME]{EVENT,...}[:MODIFIERS].
func parseGroup(root fs.FS, text string) ([]event, error) {
	name, rest, _ := strings.Cut(text, "{")
	list, modifiers, closed := strings.Cut(rest, "}")
	if !closed || strings.ContainsAny(name+list+modifiers, "{}") {
		return nil, errors.New("want one pair of braces, as in {cycles,instructions}:S")
	}
	var events []event
	for _, text := range splitEvents(list) {
		some, err := parseEvent(root, text, strings.TrimPrefix(modifiers, ":"))
		if err != nil {
			return nil, err
		}
		events = append(events, some...)
	}

	// A group cannot span kinds of core, so each kind gets its own.
	var kinds [][]int
	for _, e := range events {
		if e.cpus != nil && !slices.ContainsFunc(kinds, func(k []int) bool { return slices.Equal(k, e.cpus) }) {
			kinds = append(kinds, e.cpus)
		}
	}
	if kinds == nil {
		kinds = [][]int{nil}
	}
	var all []event
	for _, cpus := range kinds {
		g, leader := &group{name}, len(all)
		for _, e := range events {
			if e.cpus != nil && !slices.Equal(e.cpus, cpus) {
				continue
			}
			e.group, e.cpus = g, cpus
			if len(all) > leader {
				e.member, e.countsOnly, e.pinned = true, all[leader].reads, false
			}
			all = append(all, e)
		}
	}
	return all, nil
}
