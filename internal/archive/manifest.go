// Package archive reads and writes the zip file that bundles a recording with
// the files that name its addresses. docs/missing-symbols.md gives the format.
//
// No name in an archive ever becomes a path on this machine, and an archive
// with a name that leads outside it is refused.
package archive

import (
	"io/fs"
	"strings"
	"time"
)

// Names of entries.
const (
	manifestName  = "perfsym.json"
	recordingName = "perf.data" // a file, or a directory of them
	filesName     = "files"     // the directory for the entries that the manifest names
	rootName      = "root"      // the directory for jitdumps and perf maps
)

// version is the latest of the format. A reader refuses a later one. An archive
// that has no use for revisions is written as version 1.
const version = 2

// A Manifest says what was found for a recording when it was archived.
type Manifest struct {
	Version  int       `json:"version"`
	Files    []File    `json:"files"`
	Kallsyms *Kallsyms `json:"kallsyms,omitempty"`
	// Inodes gives the inode numbers of the entries below root/. They tell
	// apart the jitdumps of containers.
	Inodes map[string]uint64 `json:"inodes,omitempty"`
	// Modified gives the mtimes of the binaries, which tell whether a source file
	// has changed since one was built.
	Modified  map[string]time.Time `json:"modified,omitempty"`
	Revisions []Revision           `json:"revisions,omitempty"`
}

// Recorded identifies a file of the recording, as a maps.DSO does.
type Recorded struct {
	Path     Text   `json:"path"`
	BuildID  string `json:"build_id,omitempty"` // in hexadecimal
	Inode    uint64 `json:"inode,omitempty"`
	Revision int    `json:"revision,omitempty"`
}

// A Revision is the first map of a file after that was changed in place.
type Revision struct {
	Recorded
	Time       uint64 `json:"time"`
	Generation uint32 `json:"generation,omitempty"`
}

// A Member is a library in a zip file.
type Member struct {
	Name   Text  `json:"name"`
	Offset int64 `json:"offset"`
	Size   int64 `json:"size"`
}

// A File is a file that the recording maps.
type File struct {
	Recorded

	Entry      string      `json:"entry,omitempty"` // empty if it was not found
	Companions []Companion `json:"companions,omitempty"`
	Miss
	// Listed says that the kallsyms of the archive describes this module.
	Listed  bool     `json:"listed,omitempty"`
	Members []Member `json:"members,omitempty"`

	Verdict  string `json:"verdict,omitempty"` // a symbolize.Verdict
	Evidence Text   `json:"evidence,omitempty"`
	Advice   Text   `json:"advice,omitempty"` // for the warning about an unchecked file
}

// A Companion is a file with debug information. All but its Entry is as the
// binary asks for it.
type Companion struct {
	Kind    string `json:"kind"` // "debug", "alt", "dwo" or "dwp"
	Name    Text   `json:"name,omitempty"`
	Dir     Text   `json:"dir,omitempty"`
	BuildID string `json:"build_id,omitempty"`
	Entry   string `json:"entry"`
}

// Kallsyms is the kernel's list of symbols.
type Kallsyms struct {
	Entry string `json:"entry,omitempty"` // empty if none was found
	// Vouched says that the list was given as that of the recorded boot.
	Vouched bool `json:"vouched,omitempty"`
	Miss
}

// A Miss says why something was not found.
type Miss struct {
	Reason  string `json:"reason,omitempty"` // a symbolize.Reason
	Problem Text   `json:"problem,omitempty"`
}

// validName reports whether an entry's name stays inside the archive, on any
// system that may unpack it.
func validName(name string) bool {
	return fs.ValidPath(strings.ToValidUTF8(name, "?")) && name != "." &&
		!strings.ContainsAny(name, "\\\x00") && (len(name) < 2 || name[1] != ':')
}
