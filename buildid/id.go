// Package buildid reads, makes and looks up the IDs that tell one build of a
// program from another.
//
// [Read] takes the ID from an ELF file, and [ForJIT] makes one for generated
// code. A [Finder] turns an ID back into a file: [Cache] is one, over the
// directory that perf keeps, and [Chain] joins several.
//
// # Limits
//
// An ID may be up to 127 bytes long. Read looks at the first 65,535 program
// headers and section headers, and at 1 MiB of notes in all.
package buildid

import (
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/perfsym/perfsym/internal/idpad"
)

// An ID holds the raw bytes of a build ID. The empty ID means "unknown".
type ID string

// perfSize is the number of bytes that perf keeps of an ID.
const perfSize = idpad.Size

// Parse returns the ID that s spells in hexadecimal.
func Parse(s string) (ID, error) {
	b, err := hex.DecodeString(s)
	if err != nil {
		return "", fmt.Errorf("buildid: parsing %q: %w", s, err)
	}
	return ID(b), nil
}

// ForJIT returns the ID of a generated function: the SHA-1 of the load address
// and the length of the code, each as 8 little-endian bytes, then the code, then
// the name. Functions with equal code, such as CPython's trampolines, thus keep
// IDs of their own. The result is not the ID that perf inject would choose.
func ForJIT(loadAddr uint64, code []byte, name string) ID {
	var salt [16]byte
	binary.LittleEndian.PutUint64(salt[:], loadAddr)
	binary.LittleEndian.PutUint64(salt[8:], uint64(len(code)))
	h := sha1.New()
	h.Write(salt[:])
	h.Write(code)
	h.Write([]byte(name))
	var sum [sha1.Size]byte
	return ID(h.Sum(sum[:0]))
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
