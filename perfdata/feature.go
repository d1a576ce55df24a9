package perfdata

import (
	"bytes"
	"maps"
)

// setFeature decodes a header feature into its fields, or else keeps it as
// bytes. It takes over b.
func (info *Info) setFeature(f Feature, b []byte, o order) {
	c := &cursor{b: b, order: o}
	next := *info
	known := true
	switch f {
	case FeatureEventDesc, FeatureAuxtrace, FeatureDirFormat, FeatureCompressed:
		return // a Writer makes its own
	case FeatureBuildID:
		info.BuildIDs = decodeBuildIDs(c, info.BuildIDs)
		return
	case FeatureHostname:
		next.Hostname = c.str()
	case FeatureOSRelease:
		next.Release = c.str()
	case FeatureVersion:
		next.Version = c.str()
	case FeatureArch:
		next.Arch = c.str()
	case FeatureNrCPUs:
		next.CPUs, next.OnlineCPUs = c.id(), c.id()
		known = next.CPUs >= 0 && next.OnlineCPUs >= 0
	case FeatureCPUDesc:
		next.CPUDesc = c.str()
	case FeatureCPUID:
		next.CPUID = c.str()
	case FeatureTotalMem:
		next.TotalMem = c.u64()
	case FeatureCmdline:
		next.Cmdline = decodeList(c, c.str)
	case FeaturePMUMappings:
		next.PMUs = decodeList(c, func() PMU { return PMU{EventType(c.u32()), c.str()} })
	case FeatureGroupDesc:
		next.Groups = decodeList(c, func() Group { return Group{c.str(), c.id(), c.id()} })
	case FeatureSampleTime:
		next.FirstSample, next.LastSample = c.u64(), c.u64()
	case FeatureClockData:
		known = c.u32() == clockDataVersion
		next.Clock = Clock{int32(c.u32()), c.u64(), c.u64()}
	case FeatureHybridTopology:
		next.CoreTypes = decodeList(c, func() CoreType { return CoreType{c.str(), c.str()} })
	default:
		known = false
	}
	if known && !c.short {
		*info = next
		return
	}
	if info.Features == nil {
		info.Features = make(map[Feature][]byte)
	}
	info.Features[f] = b
}

const clockDataVersion = 1

// maxListLen limits the entries of a feature that is a list.
const maxListLen = 1 << 20

func decodeList[T any](c *cursor, item func() T) (list []T) {
	n := c.u32()
	c.short = c.short || n > maxListLen
	for ; n > 0 && !c.short; n-- {
		list = append(list, item())
	}
	return list
}

// decodeBuildIDs appends the entries of a build-ID table, up to any damage.
func decodeBuildIDs(c *cursor, ids []BuildID) []BuildID {
	const fixed = recordHeaderSize + 4 + buildIDSize + 4
	for c.left() >= fixed {
		// Early releases of perf 6.12 put this many zeros after each entry.
		if bytes.Equal(c.b[c.pos:][:fixed], make([]byte, fixed)) {
			c.pos += fixed
			continue
		}
		raw := c.bytes(uint64(c.get16(c.b[c.pos+6:])))
		if len(raw) < fixed {
			break
		}
		var r BuildIDRecord
		r.init(c.order, raw, 0)
		r.decode(&cursor{b: raw, pos: recordHeaderSize, order: c.order}, nil)
		ids = append(ids, r.entry())
	}
	return ids
}

// decodeEventDesc returns the names in an EVENT_DESC feature, up to any
// damage, by index and by first ID.
func decodeEventDesc(c *cursor) (names []string, byID map[uint64]string) {
	byID = make(map[uint64]string)
	n, attrSize := c.u32(), c.u32()
	for range min(n, maxEvents) {
		c.bytes(uint64(attrSize))
		count, name := c.u32(), c.str()
		ids := c.bytes(8 * uint64(count))
		if c.short {
			break
		}
		names = append(names, name)
		if ids != nil {
			byID[c.get64(ids)] = name
		}
	}
	return names, byID
}

// encodeFeatures returns the features that info holds, with the attributes of
// its events in attrSize bytes each.
func (info *Info) encodeFeatures(o order, attrSize int) (features map[Feature][]byte, problem string) {
	features = make(map[Feature][]byte)
	maps.Copy(features, info.Features)
	e := &encoder{order: o}
	add := func(f Feature, present bool, encode func()) {
		if present {
			e.b = nil
			encode()
			features[f] = e.b
		}
	}
	str := func(f Feature, s string) { add(f, s != "", func() { e.str(s) }) }
	list := func(f Feature, n int, item func(i int)) {
		add(f, n > 0, func() {
			e.u32(uint32(n))
			for i := range n {
				item(i)
			}
		})
	}

	add(FeatureBuildID, len(info.BuildIDs) > 0, func() {
		for _, id := range info.BuildIDs {
			id.encode(e, 0)
		}
	})
	// Readers tell the layout of a big-endian bitmap by this feature's bit.
	add(FeatureHostname, info.Hostname != "" || features[FeatureHostname] == nil, func() { e.str(info.Hostname) })
	str(FeatureOSRelease, info.Release)
	str(FeatureVersion, info.Version)
	str(FeatureArch, info.Arch)
	add(FeatureNrCPUs, info.CPUs != 0 || info.OnlineCPUs != 0, func() { e.ids(info.CPUs, info.OnlineCPUs) })
	str(FeatureCPUDesc, info.CPUDesc)
	str(FeatureCPUID, info.CPUID)
	add(FeatureTotalMem, info.TotalMem != 0, func() { e.u64(info.TotalMem) })
	list(FeatureCmdline, len(info.Cmdline), func(i int) { e.str(info.Cmdline[i]) })
	add(FeatureEventDesc, true, func() {
		e.ids(len(info.Events), attrSize)
		for _, ev := range info.Events {
			ev.Attr.encode(e, attrSize)
			e.ids(len(ev.IDs))
			e.str(ev.name())
			e.u64(ev.IDs...)
		}
	})
	list(FeaturePMUMappings, len(info.PMUs), func(i int) {
		e.u32(uint32(info.PMUs[i].Type))
		e.str(info.PMUs[i].Name)
	})
	list(FeatureGroupDesc, len(info.Groups), func(i int) {
		e.str(info.Groups[i].Name)
		e.ids(info.Groups[i].Leader, info.Groups[i].Members)
	})
	add(FeatureSampleTime, info.LastSample != 0, func() { e.u64(info.FirstSample, info.LastSample) })
	add(FeatureClockData, info.Clock != Clock{}, func() {
		e.u32(clockDataVersion, uint32(info.Clock.ID))
		e.u64(info.Clock.Wall, info.Clock.Time)
	})
	list(FeatureHybridTopology, len(info.CoreTypes), func(i int) {
		e.str(info.CoreTypes[i].PMU)
		e.str(info.CoreTypes[i].CPUs)
	})
	return features, e.problem
}

// encode appends id as a record of type t. In the header's table, t is 0.
func (id BuildID) encode(e *encoder, t Type) {
	r := BuildIDRecord{RecordHeader: RecordHeader{PID: id.PID}, ID: id.ID, Path: id.Path}
	start := e.begin()
	_, misc := r.encode(e, nil)
	e.end(start, t, misc|uint16(id.Mode))
}
