// Package buildid reads, makes and looks up the IDs that tell one build of a
// program from another.
package buildid

import (
	"context"
	"encoding/hex"
	"fmt"
	"io/fs"
	"strings"
)

// An ID holds the raw bytes of a build ID. The empty ID means "unknown".
type ID string

// perfSize is the number of bytes that perf keeps of an ID.
const perfSize = 20

// Parse returns the ID that s spells in hexadecimal.
func Parse(s string) (ID, error) {
	b, err := hex.DecodeString(s)
	if err != nil {
		return "", fmt.Errorf("buildid: parsing %q: %w", s, err)
	}
	return ID(b), nil
}

// String returns id in lower-case hexadecimal.
func (id ID) String() string { return hex.EncodeToString([]byte(id)) }

// Matches reports whether id and other name the same build. It allows for
// perf, which pads shorter IDs with zeros to 20 bytes and cuts longer ones to
// that size. The empty ID matches nothing.
func (id ID) Matches(other ID) bool {
	if id == "" || other == "" {
		return false
	}
	if len(other) == perfSize {
		id, other = other, id
	}
	if len(id) != perfSize {
		return id == other
	}
	n := min(len(other), perfSize)
	return id[:n] == other[:n] && strings.Trim(string(id[n:]), "\x00") == ""
}

// A Kind says which of a build's files is wanted.
type Kind int

// The kinds of file.
const (
	Executable Kind = iota // the program, library or module as it was loaded
	Debug                  // a file with its debug information
	Kallsyms               // a copy of the kernel's /proc/kallsyms
	VDSO                   // the image of the vDSO
)

// A Request asks a [Finder] for a file.
type Request struct {
	ID   ID
	Kind Kind
	Path string // where the file was on the profiled machine, if known
}

// A Finder finds files by build ID. It is safe for many goroutines.
type Finder interface {
	// Find opens the requested file, which the caller must close. The file
	// implements [io.ReaderAt]. If there is none, the error matches
	// [fs.ErrNotExist].
	Find(ctx context.Context, q Request) (fs.File, error)
}
