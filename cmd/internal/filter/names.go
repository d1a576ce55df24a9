package filter

import (
	"errors"
	"slices"
	"strings"
)

// EventNames is a list of events, written as for perf record -e. Commas separate
// them, except between slashes, as in "cpu/event=0x3c,umask=1/,cycles".
type EventNames []string

// Set adds the events that text lists.
func (n *EventNames) Set(text string) error {
	start, inTerms := 0, false
	for i := range len(text) {
		if text[i] == '/' {
			inTerms = !inTerms
		} else if text[i] == ',' && !inTerms {
			*n = append(*n, text[start:i])
			start = i + 1
		}
	}
	*n = append(*n, text[start:])
	if slices.Contains(*n, "") {
		return errors.New("the name of an event is empty")
	}
	return nil
}

// String returns the list in a form that Set takes.
func (n *EventNames) String() string { return strings.Join(*n, ",") }

// Type names the kind of value in a command's help.
func (*EventNames) Type() string { return "NAMES" }
