package locate

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// A Want is the evidence by which a file is recognized. With none, any file passes.
type Want struct {
	ID buildid.ID
	// Stamp says that the file must have the inode of the map, and no later change.
	Stamp bool
	// Finding is the verdict on a file that has the ID, or that nothing is asked
	// of. Zero means the usual one.
	Finding evidence.Finding
}

const (
	recordIDs = "record with --buildid-mmap"
	supplyIt  = "give the right one with Options.Root, or " + recordIDs
)

var (
	idInMap    = evidence.Prove("it has the build ID that the map records")
	idInHeader = evidence.Prove("it has the build ID that the header lists")
	idRecorded = evidence.Prove("it has the recorded build ID")
	vouched    = evidence.Doubt("the recording has no build ID for it, and it was given as the right one", "")
	foreign    = evidence.Doubt("the recording is not from this machine and lacks build IDs, so this machine's files may not be the ones that ran",
		"give Options.Root, or "+recordIDs)
	mayHaveChanged = evidence.Doubt("the recording lacks build IDs and a host name, and some of this machine's files were replaced or are not the ones that ran, "+
		"so their names may be wrong", "give Options.Root, or "+recordIDs)
	timeless = evidence.Doubt("the recording has neither build IDs nor a clock to show that this machine's files are unchanged",
		"save it to a file, or "+recordIDs)
	clockBehind = evidence.Doubt("the recording lacks build IDs, and this machine's clock is behind the times of its files, so they cannot be shown to be unchanged",
		"set the clock, or "+recordIDs)

	// ofRecording are the doubts that have one cause for all files.
	ofRecording = []evidence.Finding{foreign, mayHaveChanged, timeless, clockBehind}
)

// want returns how to recognize the file of dso. If the header's build ID is
// refuted, so that only the stamp can tell, it also returns why.
func (f *Files) want(ctx context.Context, dso maps.DSO) (Want, evidence.Finding) {
	id, here := f.Facts.BuildID(dso), f.Origin.Kinship(ctx).Files
	switch {
	case dso.BuildID != "":
		return Want{ID: id, Finding: idInMap}, evidence.Finding{}
	case id != "" && !here:
		return Want{ID: id, Finding: idInHeader}, evidence.Finding{}
	case id != "":
		listed := f.judgeListed(dso, id)
		if listed.Verdict == evidence.Refuted {
			return Want{Stamp: true}, listed
		}
		return Want{ID: id, Finding: listed}, evidence.Finding{}
	case here:
		return Want{Stamp: true}, evidence.Finding{}
	case f.Origin.Root() != rootfs.Host:
		return Want{Finding: vouched}, evidence.Finding{}
	case f.Facts.Info().Hostname != "":
		return Want{Finding: foreign}, evidence.Finding{}
	}
	// The recording names no machine. A file that still has the recorded inode
	// gives no cause for a warning.
	finding := evidence.Doubt("the recording has neither a build ID for it nor a host name", "")
	if s, err := stampAt(dso.Path); err == nil && dso.Inode != 0 {
		if m, w := f.mapped(dso, s); !m.isOf(s) || w.Before(s.Modified) {
			finding = mayHaveChanged
		}
	}
	return Want{Finding: finding}, evidence.Finding{}
}

// mapped returns the first map of dso, and when it was made, to be compared with s.
func (f *Files) mapped(dso maps.DSO, s rootfs.Stamp) (Mapping, evidence.Window) {
	m, ok := f.mappings.firstOf(dso)
	if !ok {
		return m, f.Facts.Times.Written()
	}
	return m, f.Facts.Times.WallAgainst(m.Time, s.Modified)
}

// isOf reports whether s may be the stamp of the inode that m mapped. Devices
// are not compared: overlayfs and btrfs give the two different ones.
func (m Mapping) isOf(s rootfs.Stamp) bool {
	a, b := m.DSO.Inode, s.Inode
	if s.Overlay {
		// It may put the number of the layer in the high bits.
		a, b = uint64(uint32(a)), uint64(uint32(b))
	}
	return (a == b || a == 0 || b == 0) && sameGeneration(m.Generation, s.Generation)
}

// stampAt returns the stamp of this machine's file at a recorded path.
func stampAt(recorded string) (rootfs.Stamp, error) {
	file, err := rootfs.Open(rootfs.Host, outerPath(recorded))
	if err != nil {
		return rootfs.Stamp{}, err
	}
	defer file.Close()
	return rootfs.StampOf(file)
}

// judgeStamp judges a file of this machine that has only its stamp to show that
// it is the one that dso mapped.
func (f *Files) judgeStamp(subject string, dso maps.DSO, s rootfs.Stamp) evidence.Finding {
	const noID = ", and the recording has no build ID for it"
	times := f.Facts.Times
	refute := func(fact string) evidence.Finding {
		return times.RefuteByStamp(miss.ChangedFile, subject+" is not the one that was mapped: "+fact+noID, supplyIt)
	}
	m, w := f.mapped(dso, s)
	changed := w.Before(s.Changed) || times.MayFollow(w, s.Changed, s.Born)
	if !changed && !w.Earliest.IsZero() && !s.Changed.IsZero() {
		s.Modified = s.Changed // a later one was set, as by unzip in another time zone
	}
	switch {
	case !m.isOf(s):
		return refute("it has another inode")
	case time.Until(s.Changed) > time.Second: // as on a board that boots in 1970
		return clockBehind
	case w.Before(s.Modified) || w.Before(s.Born):
		return refute("it was written since")
	case times.MayFollow(w, s.Modified, s.Born):
		return evidence.Doubt(subject+" was written at about the time when it was mapped"+noID, recordIDs)
	case changed && isPackaged(dso.Path, s):
		return evidence.Doubt("it has the inode of the map, but was linked or given a new mode since"+noID, "")
	case changed && s.Links > 0: // a file is not changed by its removal
		return evidence.Doubt(subject+" was overwritten with its time kept, or only linked or given a new mode, since it was mapped"+noID, recordIDs)
	case w.Latest.IsZero() && !times.IsNow():
		return timeless
	case dso.Inode == 0:
		return evidence.Doubt("there is neither a build ID nor an inode to check it by", "")
	}
	return evidence.Prove("it has the inode of the map, and shows no later change")
}

// judgeListed judges the header's build ID for dso, on the profiled machine.
// perf reads that ID from what lies at the path when the recording ends.
func (f *Files) judgeListed(dso maps.DSO, id buildid.ID) evidence.Finding {
	const listed = "the header's build ID may be that of another file: "
	m, known := f.mappings.firstOf(dso)
	s, err := stampAt(dso.Path)
	if !known || err != nil {
		return idInHeader
	}
	times := f.Facts.Times
	w, end := times.WallAgainst(m.Time, s.Modified), times.End()
	written := s.Modified
	if s.Born.After(written) {
		written = s.Born
	}
	var finding evidence.Finding
	refute := func(fact string) {
		finding = times.RefuteByStamp(miss.ChangedFile, "the file is not the one that was mapped: "+fact, supplyIt)
	}
	doubt := func(fact string) { finding = evidence.Doubt(listed+fact, recordIDs) }
	switch {
	case end.Before(written):
		// What lay here at the end is gone, and with it the evidence.
		if f.Facts.listed[dso.Path] > 1 {
			return evidence.Doubt(listed+"several files had this path while perf recorded", recordIDs)
		}
		return idInHeader
	case w.Before(written) && written.Before(end.Earliest):
		refute("it was written later in the recording, and perf lists the build ID of the last one")
	case w.Before(written):
		doubt("the file was written after it was mapped, and perhaps before the recording ended")
	case m.isOf(s) && times.MayFollow(w, s.Modified, s.Born):
		doubt("the file was written at about the time when it was mapped")
	case m.isOf(s) && (w.Before(s.Changed) || times.MayFollow(w, s.Changed, s.Born)) && !end.Before(s.Changed) && !isCacheLink(s, end) && !isPackaged(dso.Path, s):
		doubt("the file was overwritten with its time kept, or only linked or given a new mode, perhaps while perf recorded")
	case m.isOf(s):
		return idInHeader
	case s.Overlay || !s.Changed.Before(end.Earliest) || !f.sawTheseFiles(m):
		doubt("the map has another inode than the file at its path")
	default:
		refute("the map has another inode, as in a container, and perf lists the build ID of this machine's file")
	}
	if here, _ := idAt(dso.Path); !id.Matches(here) {
		return idInHeader // perf read it elsewhere, as in the process's own namespace
	}
	return finding
}

// isPackaged reports whether a file is as a package manager leaves it: in a
// directory of the system, and older than its inode. Such a file is replaced but
// not overwritten, while each run of perf may link it into a cache.
func isPackaged(path string, s rootfs.Stamp) bool {
	made := s.Born
	if made.IsZero() {
		made = s.Changed.AddDate(0, 0, -1)
	}
	return inSystemDir(path) && !s.Modified.After(made)
}

func inSystemDir(path string) bool {
	return hasPrefix(path, "/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib", "/bin/", "/sbin/")
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}

// isCacheLink reports whether the latest change to a file may be the hard link
// that perf makes from its cache when a recording ends.
func isCacheLink(s rootfs.Stamp, end evidence.Window) bool {
	const finishing = time.Minute
	return s.Links > 1 && end.Earliest.Sub(s.Changed) < finishing
}

func idAt(recorded string) (buildid.ID, error) {
	file, err := inTree(rootfs.Host, recorded).Open(context.Background())
	if err != nil {
		return "", err
	}
	defer file.Close()
	return buildid.Read(file)
}

// sawTheseFiles reports whether the recording that holds m was surely made on
// these very file systems. A host name is not enough, since machines share them.
func (f *Files) sawTheseFiles(m Mapping) bool {
	return f.Facts.Times.InThisBoot(m.Time) || slices.ContainsFunc(f.mappings.witnesses, func(w Mapping) bool {
		s, err := stampAt(w.DSO.Path)
		return err == nil && s.Generation != 0 && w.isOf(s)
	})
}
