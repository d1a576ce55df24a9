package maps

import (
	"fmt"
	"io"

	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/internal/procmaps"
)

// Parse reads the text of /proc/PID/maps, and returns a Map for each line. With
// an error, which names the line, it returns those that came before.
//
// The text has no build IDs. A caller that knows them may set them before it
// uses the maps; those of one file share their DSO. Memory without a name is
// called "//anon", as in a recording.
func Parse(r io.Reader) ([]*Map, error) {
	if err := nilarg.Check("maps.Parse", r); err != nil {
		return nil, err
	}
	lines, err := procmaps.Parse(r)
	if err != nil {
		err = fmt.Errorf("maps: %w", err)
	}
	var list []*Map
	shared := make(map[DSO]*DSO)
	for _, l := range lines {
		dso := DSO{Path: l.RecordedPath(), Inode: l.Inode, Kind: KindOf(l.Path)}
		if shared[dso] == nil {
			shared[dso] = &dso
		}
		list = append(list, &Map{Start: l.Start, Size: l.End - l.Start, Offset: l.Offset, DSO: shared[dso], Data: !l.Exec})
	}
	return list, err
}
