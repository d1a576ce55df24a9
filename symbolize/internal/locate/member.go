package locate

import (
	"path"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// zipExtensions end the names of the zip files from which loaders map libraries.
var zipExtensions = []string{".apk", ".zip", ".jar", ".apex", ".par", ".pyz"}

func isZip(name string) bool { return slices.Contains(zipExtensions, strings.ToLower(path.Ext(name))) }

// member returns the library that m shows, if it is a map of a zip file.
func (f *Files) member(m *maps.Map) (store.Member, bool) {
	if m.Data || m.DSO.Kind != maps.File || !isZip(m.DSO.Path) {
		return store.Member{}, false
	}
	members, ok := f.members[*m.DSO]
	if !ok {
		const maxZips = 256
		if f.members == nil || len(f.members) == maxZips && !f.KeepAll {
			f.members = make(map[maps.DSO][]store.Member)
		}
		members = f.Origin.Members(*m.DSO)
		f.members[*m.DSO] = members
	}
	for _, member := range members {
		if m.Offset-uint64(member.Offset) < uint64(member.Size) {
			return member, true
		}
	}
	return store.Member{}, false
}

// atPath returns the place that open gives for a recorded path or, if that names
// a member of a zip file, the member's place in it.
func atPath(recorded string, open func(path string) store.Place) store.Place {
	outer, member, ok := splitMember(recorded)
	if !ok {
		return open(recorded)
	}
	return store.InZip(open(outer), member)
}
