package filter

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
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

// Names is a list of names. Commas separate them, except within double quotes.
// As in perf, file://PATH stands for the lines of a file.
type Names []string

// Set adds the names that text lists.
func (n *Names) Set(text string) error {
	items, err := csv.NewReader(strings.NewReader(text)).Read()
	if err != nil && err != io.EOF {
		return err
	}
	for _, item := range items {
		name, isFile := strings.CutPrefix(item, "file://")
		if !isFile {
			*n = append(*n, item)
			continue
		}
		data, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		lines := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
		if len(lines) == 0 {
			return fmt.Errorf("%s holds no names", name)
		}
		*n = append(*n, lines...)
	}
	return nil
}

// AllowsFile reports whether n is empty, or has the path of a file or its last element.
func (n *Names) AllowsFile(file string) bool {
	return len(*n) == 0 || slices.Contains(*n, file) || slices.Contains(*n, path.Base(file))
}

// String returns the names with commas between them.
func (n *Names) String() string { return strings.Join(*n, ",") }

// Type names the kind of value in a command's help.
func (*Names) Type() string { return "NAMES" }
