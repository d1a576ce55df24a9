// Package procmaps parses the Linux file /proc/PID/maps.
package procmaps

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

// A Mapping is one line of the file.
type Mapping struct {
	Start, End   uint64 // End is the first address past the mapping
	Read, Write  bool
	Exec, Shared bool
	Offset       uint64 // in the file
	Major, Minor uint32 // the file's device
	Inode        uint64

	// Path is a file's path, a name such as "[vdso]", or empty for plain
	// anonymous memory. It ends in " (deleted)" if the file has been removed.
	Path string
}

// RecordedPath returns the path as a perf recording has it, where plain anonymous
// memory is called "//anon".
func (m *Mapping) RecordedPath() string { return cmp.Or(m.Path, "//anon") }

// maxLine is well above the longest line: a path of PATH_MAX newlines, each
// written as four bytes.
const maxLine = 1 << 20

// Read returns the mappings of a running process, in address order.
func Read(pid int) ([]Mapping, error) {
	name := fmt.Sprintf("/proc/%d/maps", pid)
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	maps, err := Parse(f)
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return maps, err
}

// Parse reads mappings from r and skips blank lines. With an error it returns
// the mappings that came before.
func Parse(r io.Reader) ([]Mapping, error) {
	var maps []Mapping
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	n := 1
	for ; lines.Scan(); n++ {
		line := strings.TrimPrefix(lines.Text(), "\ufeff")
		if strings.TrimSpace(line) == "" {
			continue
		}
		m, err := parseLine(line)
		if err != nil {
			return maps, fmt.Errorf("line %d: %w", n, err)
		}
		maps = append(maps, m)
	}
	if err := lines.Err(); err != nil {
		return maps, fmt.Errorf("line %d: %w", n, err)
	}
	return maps, nil
}

// parseLine parses "START-END PERMS OFFSET MAJOR:MINOR INODE PATH".
func parseLine(line string) (Mapping, error) {
	const blanks = " \t"
	var fields [5]string
	line = strings.TrimLeft(line, blanks)
	for i := range fields {
		end := strings.IndexAny(line, blanks)
		if end < 0 {
			end = len(line)
		}
		if end == 0 {
			return Mapping{}, errors.New("want an address range, permissions, an offset, a device and an inode")
		}
		fields[i], line = line[:end], strings.TrimLeft(line[end:], blanks)
	}

	var err error
	number := func(what, s string, base, bits int) uint64 {
		v, perr := strconv.ParseUint(s, base, bits)
		if perr != nil && err == nil {
			err = fmt.Errorf("bad %s %.40q", what, s)
		}
		return v
	}
	start, end, _ := strings.Cut(fields[0], "-")
	major, minor, _ := strings.Cut(fields[3], ":")
	m := Mapping{
		Start:  number("start address", start, 16, 64),
		End:    number("end address", end, 16, 64),
		Offset: number("offset", fields[2], 16, 64),
		Major:  uint32(number("major device number", major, 16, 32)),
		Minor:  uint32(number("minor device number", minor, 16, 32)),
		Inode:  number("inode", fields[4], 10, 64),
		// The kernel escapes newlines in a path, and nothing else.
		Path: strings.ReplaceAll(line, `\012`, "\n"),
	}
	perms := fields[1]
	switch {
	case err != nil:
		return Mapping{}, err
	case m.End < m.Start:
		return Mapping{}, fmt.Errorf("range %x-%x ends before it starts", m.Start, m.End)
	case len(perms) != 4:
		return Mapping{}, fmt.Errorf("bad permissions %.40q", perms)
	}
	m.Read, m.Write, m.Exec, m.Shared = perms[0] == 'r', perms[1] == 'w', perms[2] == 'x', perms[3] == 's'
	return m, nil
}
