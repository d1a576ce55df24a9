package locate

import (
	"strings"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// A Mapping is what the record of a map says about its file, besides the DSO.
type Mapping struct {
	DSO        maps.DSO // without a Revision
	Time       uint64
	Generation uint32 // of the inode; 0 if unknown
}

// mappings remember the first map of each revision of the files that have no
// build ID in their maps. That is the moment against which a file is held.
type mappings struct {
	first map[maps.DSO][]Mapping // by Revision, less base
	count int
	base  int       // above every revision that was forgotten
	later []Mapping // those that began a revision by a change in place; only with KeepAll

	witnesses []Mapping // the first few with a generation
}

// Identify refines a new map of a file: it gives it the revision that the file
// had then, and makes a map of a zip file one of the library in it.
func (f *Files) Identify(m *maps.Map, rec *perfdata.Mmap) {
	outer := *m.DSO
	if outer.BuildID == "" {
		outer.Path = outerPath(outer.Path)
		m.DSO.Revision = f.revision(Mapping{outer, rec.Time, uint32(rec.InodeGeneration)})
	}
	if member, ok := f.member(m); ok {
		m.DSO.Path += store.MemberSeparator + member.Name
		m.Offset -= uint64(member.Offset)
	}
}

// outerPath returns the path of the file that a recorded path lies in.
func outerPath(recorded string) string {
	outer, _, _ := splitMember(recorded)
	return outer
}

func splitMember(recorded string) (outer, member string, ok bool) {
	outer, member, ok = strings.Cut(recorded, store.MemberSeparator)
	if !ok || !isZip(outer) {
		return recorded, "", false
	}
	return outer, member, true
}

func (f *Files) revision(next Mapping) int {
	const maxWitnesses, maxCompared = 16, 16
	ms := &f.mappings
	if ms.count >= f.limit() {
		ms.first, ms.base, ms.count = nil, ms.base+ms.count, 0
	}
	if ms.first == nil {
		ms.first = make(map[maps.DSO][]Mapping)
	}
	list := ms.first[next.DSO]
	i := len(list) - 1
	for ; i >= 0 && !sameGeneration(list[i].Generation, next.Generation); i-- {
		if len(list)-i == maxCompared {
			i = 0
		}
	}
	var prev *Mapping
	if i >= 0 {
		prev = &list[i]
	}
	switch revised := f.Origin.Revised(prev, next); {
	case prev != nil && !revised:
		prev.Generation = max(prev.Generation, next.Generation)
		return ms.base + i
	case prev != nil && f.KeepAll:
		ms.later = append(ms.later, next)
	}
	if next.Generation != 0 && len(ms.witnesses) < maxWitnesses {
		ms.witnesses = append(ms.witnesses, next)
	}
	ms.first[next.DSO] = append(list, next)
	ms.count++
	return ms.base + len(list)
}

func sameGeneration(a, b uint32) bool { return a == b || a == 0 || b == 0 }

// firstOf returns the first map of dso, if it is remembered.
func (ms *mappings) firstOf(dso maps.DSO) (Mapping, bool) {
	i := dso.Revision - ms.base
	dso.Path, dso.Revision = outerPath(dso.Path), 0
	if list := ms.first[dso]; i >= 0 && i < len(list) {
		return list[i], true
	}
	return Mapping{DSO: dso}, false
}
