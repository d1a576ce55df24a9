package tracepoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A Format describes the raw data of one event's samples. It must not be
// changed.
type Format struct {
	System, Name string // such as "sched" and "sched_switch"
	ID           uint64 // the event's Attr.Config

	Common []*Field // those that every event has, named common_*
	Fields []*Field // the event's own

	// Print is the "print fmt": the arguments of a call of printf, in C.
	Print string
	// LongSize is the size in bytes of the kernel's longs and pointers.
	LongSize int
	// ByteOrder is that of the raw data.
	ByteOrder binary.ByteOrder

	kernel *kernel
}

// Field returns the field with the given name, common or not, or nil. It may
// be called on a nil Format.
func (f *Format) Field(name string) *Field {
	if f == nil {
		return nil
	}
	for _, list := range [][]*Field{f.Fields, f.Common} {
		for _, field := range list {
			if field.Name == name {
				return field
			}
		}
	}
	return nil
}

// StringAt returns the constant string at an address in the kernel, if the
// recording lists it. Some events store such an address in place of the text.
func (f *Format) StringAt(addr uint64) (string, bool) {
	if f.kernel == nil {
		return "", false
	}
	s, ok := f.kernel.strings[addr]
	return s, ok
}

// Limits far above any kernel's. A sample has less than 64 KiB.
const (
	maxFormatSize = 1 << 20
	maxFields     = 1024
	maxOffset     = 1 << 16
)

// parseFormat reads the text of a "format" file of tracefs.
func parseFormat(system, text string, k *kernel) (*Format, error) {
	if len(text) > maxFormatSize {
		return nil, fmt.Errorf("a format has %d bytes; the limit is %d", len(text), maxFormatSize)
	}
	f := &Format{System: system, LongSize: k.long, ByteOrder: k.order, kernel: k}
	// The print fmt comes last, and may hold line breaks.
	text, f.Print, _ = strings.Cut(text, "\nprint fmt:")
	f.Print = strings.Trim(f.Print, " \n\x00")
	hasID := false
	for line := range strings.Lines(text) {
		key, rest, _ := strings.Cut(line, ":")
		rest = strings.TrimSpace(rest)
		switch strings.TrimSpace(key) {
		case "name":
			f.Name = rest
		case "ID":
			id, err := strconv.ParseUint(rest, 10, 64)
			f.ID, hasID = id, err == nil
		case "field", "field special":
			field, err := parseField(rest, k)
			if err != nil {
				return nil, fmt.Errorf("format %.80q: field %.80q: %w", f.Name, rest, err)
			}
			if strings.HasPrefix(field.Name, "common_") {
				f.Common = append(f.Common, field)
			} else {
				f.Fields = append(f.Fields, field)
			}
			if len(f.Common)+len(f.Fields) > maxFields {
				return nil, fmt.Errorf("format %.80q has more than %d fields", f.Name, maxFields)
			}
		}
	}
	if f.Name == "" || !hasID {
		return nil, errors.New("a format lacks its name or its ID")
	}
	return f, nil
}
