package perfdata

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/internal/guard"
	"github.com/perfsym/perfsym/internal/unpack"
)

// A directory is the data.N files of "perf record --threads", which writes one
// for each ring buffer.
type directory struct {
	name  string
	parts []string // their paths, in order
	size  int64    // of them all
	byNum map[int]string
	rings int // how many there should be, as far as is known
}

func readDirectory(name string) (*directory, error) {
	entries, err := os.ReadDir(name)
	if err != nil {
		return nil, err
	}
	d := &directory{name: name, byNum: make(map[int]string)}
	for _, e := range entries {
		suffix, ok := strings.CutPrefix(unpack.TrimExt(e.Name()), "data.")
		n, err := strconv.ParseUint(suffix, 10, 30)
		// The entries are sorted, so a part comes before a compressed copy of it.
		if !ok || err != nil || d.byNum[int(n)] != "" {
			continue
		}
		path := filepath.Join(name, e.Name())
		fi, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if fi.Mode().IsRegular() {
			guard.Input(fi)
			d.byNum[int(n)], d.size, d.rings = path, d.size+fi.Size(), max(d.rings, int(n)+1)
		}
	}
	for _, n := range slices.Sorted(maps.Keys(d.byNum)) {
		d.parts = append(d.parts, d.byNum[n])
	}
	return d, nil
}

// expect notes the ring buffers that the recording says it had.
func (d *directory) expect(index *IDIndex) {
	for _, e := range index.Entries {
		d.rings = max(d.rings, e.Index+1)
	}
}

// missing returns an error that names the first part that is not there, if any.
func (d *directory) missing() error {
	if len(d.parts) >= d.rings {
		return nil
	}
	first := 0
	for d.byNum[first] != "" {
		first++
	}
	return cutf(0, "the directory lacks %d of its %d parts, first %s; their samples and maps are missing",
		d.rings-len(d.parts), d.rings, filepath.Join(d.name, "data."+strconv.Itoa(first)))
}

// parts returns the paths of the recording's data.N files.
func (r *Reader) parts() []string {
	if r.dir == nil {
		return nil
	}
	return r.dir.parts
}
