package elffile

import (
	"errors"

	"github.com/perfsym/perfsym/buildid"
)

// A Companion is an objfile.Companion.
type Companion struct {
	Kind    Kind
	Name    string
	Dir     string
	BuildID buildid.ID
}

// A Kind is an objfile.CompanionKind.
type Kind int

// The kinds of companion.
const (
	DebugFile Kind = iota
	AltFile
	DWOFile
	DWPFile
)

var (
	// ErrMismatch is the reason for refusing a companion of another build.
	ErrMismatch = errors.New("the file belongs to another build")

	// ErrSettled is the reason for refusing a companion that is not wanted.
	ErrSettled = errors.New("another file is already in use")
)

// Link returns the contents of a section that links to another file by a path
// and a checksum. It returns nil if the section is missing or unreadable.
func (f *File) Link(name string) []byte {
	const maxLink = 8192
	s := f.Filled(name)
	if s == nil {
		return nil
	}
	b, _ := s.Open(nil).Range(0, maxLink)
	return b
}
