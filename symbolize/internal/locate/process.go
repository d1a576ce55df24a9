package locate

import (
	"fmt"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/internal/procmaps"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// processPlaces yields the ways to dso that the process pid offers while it
// runs: its own root directory, and the files that it has mapped. The PID may have
// been reused, or be another machine's, so the file must be recognizable.
func (f *Files) processPlaces(pid int, dso maps.DSO, want Want) iter.Seq[store.Place] {
	return func(yield func(store.Place) bool) {
		if pid <= 0 || want.ID == "" && (!want.Stamp || dso.Inode == 0) || f.Origin.Root() != rootfs.Host {
			return
		}
		mappings, _ := procmaps.Read(pid)
		if len(mappings) == 0 {
			return
		}
		name := strings.TrimSuffix(dso.Path, deletedSuffix)
		i := slices.IndexFunc(mappings, func(m procmaps.Mapping) bool {
			// Seen from outside, a path may start with the process's root.
			return strings.HasSuffix(strings.TrimSuffix(m.Path, deletedSuffix), outerPath(name)) && (dso.Inode == 0 || m.Inode == dso.Inode)
		})
		proc := "/proc/" + strconv.Itoa(pid)
		tree := rootfs.Dir(proc + "/root")
		gone := name != dso.Path || i >= 0 && strings.HasSuffix(mappings[i].Path, deletedSuffix)
		if !gone && !yield(inTree(tree, name)) || i < 0 {
			return
		}
		links := []string{fmt.Sprintf("%s/map_files/%x-%x", proc, mappings[i].Start, mappings[i].End)}
		if exe, _ := os.Readlink(proc + "/exe"); exe == mappings[i].Path {
			links = append(links, proc+"/exe") // unlike map_files, it needs no capability
		}
		for _, link := range links {
			p := atPath(name, func(outer string) store.Place {
				p := store.InTree(rootfs.Host, link)
				p.Root, p.Path = tree, outer
				return p
			})
			if !yield(p) {
				return
			}
		}
	}
}
