package locate

import (
	"context"
	"debug/elf"
	"io/fs"
	"math/bits"
	"path/filepath"
	"slices"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/kallsyms"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/running"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// An Origin is where the files of the profiled machine are now: on a [Disk], on
// this machine as it runs ([Live]), or in an [Archive].
type Origin interface {
	// Root returns the tree in which recorded paths are looked up.
	Root() fs.FS
	// Kinship says what the profiled machine shares with this one.
	Kinship(context.Context) Kinship
	// Kept returns the file that the origin itself has for dso.
	Kept(context.Context, maps.DSO) Kept
	// KeptWith is like Kept for a companion of the file at a place.
	KeptWith(owner store.Place, c object.Companion) []store.Place
	// Kallsyms returns where the origin has the kernel's symbols, the surest
	// place first. Or else it may say why it has none.
	Kallsyms(context.Context) ([]Kallsyms, miss.Miss)
	// Revised reports whether a file was changed in place between two maps.
	// The first is nil if there was none.
	Revised(prev *Mapping, next Mapping) bool
	// Members returns the libraries in the zip file of dso.
	Members(maps.DSO) []store.Member
	// Sealed reports whether the origin takes the place of the user's Root and
	// Finder.
	Sealed() bool
}

// Kept is where an origin has a file and how to recognize it, or else perhaps why
// it has none.
type Kept struct {
	Places []store.Place
	Want   Want
	Miss   miss.Miss
}

// Kinship is what the profiled machine shares with this one.
type Kinship struct {
	Files bool // it is this machine, and its paths are to be taken as ours
	// Kernel says that it ran the build that is running here. Without build IDs
	// that rests on names alone, and is not enough to use the kernel's symbols.
	Kernel bool
	Now    bool // the addresses are as of now, and not of a recording
}

// Kallsyms is a place that may have a kernel's /proc/kallsyms.
type Kallsyms struct {
	store.Place
	// Vouched says that the user or the recorder gave it as that of this
	// recording. Any other is only known to be of the same build.
	Vouched bool
	Running bool // it is the running kernel's
	// Read, if set, gives the symbols in place of reading the file.
	Read func(context.Context) (*kallsyms.Table, error)
	// Describes, if set, knows whether it is right about a module.
	Describes func(maps.DSO) bool
}

// Disk returns the origin of a recording whose files are sought in root. That may
// be this machine's root, whether or not the recording was made here.
func Disk(root fs.FS, facts *Facts, here *running.Kallsyms) Origin {
	return &disk{root: root, facts: facts, here: here}
}

// Live returns the origin of addresses of this machine, as of now.
func Live(facts *Facts, here *running.Kallsyms) Origin {
	return &disk{root: rootfs.Host, facts: facts, here: here, now: true}
}

type disk struct {
	root  fs.FS
	facts *Facts
	here  *running.Kallsyms
	now   bool

	compared *maps.Map // the kernel's map for which spans is known
	spans    bool

	looks map[maps.DSO]look
}

// A look is what was last seen at the path of a DSO.
type look struct {
	rootfs.Stamp
	settled bool // it was written before a map, and so before all later ones
}

func (d *disk) Root() fs.FS { return d.root }

func (d *disk) Kinship(ctx context.Context) Kinship {
	if d.now {
		return Kinship{Files: true, Kernel: true, Now: true}
	}
	var k Kinship
	info := d.facts.Info()
	switch {
	case d.root != rootfs.Host:
	case d.facts.Bare:
		id := d.facts.KernelID()
		return Kinship{Files: true, Kernel: id != "" && id.Matches(running.KernelID())}
	case info.Hostname != "":
		k.Files = info.Hostname == running.Hostname()
	default:
		k.Files = d.spansRunningKernel(ctx)
	}
	switch id := d.facts.KernelID(); {
	case id != "" && running.KernelID() != "":
		k.Kernel = id.Matches(running.KernelID())
	case info.Release != "":
		k.Kernel = k.Files && info.Release == running.Release()
	default:
		k.Kernel = k.Files && d.spansRunningKernel(ctx)
	}
	return k
}

// spansRunningKernel reports whether the recorded kernel starts and ends, to the
// byte, where the running one does. Nothing else ties a recording to this
// machine once it has lost its header features, as when perf was killed.
func (d *disk) spansRunningKernel(ctx context.Context) bool {
	text := &d.facts.Kernel
	if text.RefAddr != 0 && d.compared != text.Map {
		table, err := d.here.Table(ctx)
		d.compared, d.spans = text.Map, err == nil && text.StartsAt(table) && text.EndsAt(table.Addr, 0)
	}
	return text.RefAddr != 0 && d.spans
}

// Kept offers the vDSO that this process has mapped.
func (d *disk) Kept(ctx context.Context, dso maps.DSO) Kept {
	if dso.Kind != maps.VDSO {
		return Kept{}
	}
	want := Want{ID: d.facts.BuildID(dso)}
	if want.ID == "" {
		wide := d.facts.is64Bit() && dso.Path == "[vdso]"
		if wide != (bits.UintSize == 64) || !d.Kinship(ctx).Kernel {
			return Kept{}
		}
		want.Finding = ofRunningKernel
	}
	return Kept{Places: []store.Place{store.InMemory("this machine's vDSO", running.VDSO)}, Want: want}
}

func (*disk) KeptWith(store.Place, object.Companion) []store.Place { return nil }

func (d *disk) Kallsyms(ctx context.Context) (places []Kallsyms, _ miss.Miss) {
	if dir := d.facts.Dir; dir != "" {
		places = append(places, Kallsyms{Place: store.InTree(rootfs.Dir(filepath.Clean(dir)), "kcore_dir/kallsyms"), Vouched: true})
	}
	if d.Kinship(ctx).Kernel {
		places = append(places, Kallsyms{Place: store.Place{Name: running.KallsymsPath}, Vouched: d.now, Running: true, Read: d.here.Table})
	}
	return places, miss.Miss{}
}

func (*disk) Sealed() bool { return false }

func (d *disk) Revised(prev *Mapping, next Mapping) bool {
	times, host := d.facts.Times, d.facts.Info().Hostname
	growing := times.IsStream()
	if d.root != rootfs.Host || host != "" && host != running.Hostname() || prev == nil && !growing {
		return false
	}
	old, seen := d.looks[next.DSO]
	if old.settled && !growing {
		return false
	}
	s := old.Stamp
	if !seen || growing {
		s = rootfs.Stamp{}
		if fi, err := rootfs.Host.Stat(rootfs.Name(next.DSO.Path)); err == nil {
			s = rootfs.QuickStamp(fi)
		}
		if d.looks == nil || len(d.looks) == maxLiveBindings {
			d.looks = make(map[maps.DSO]look)
		}
		d.looks[next.DSO] = look{Stamp: s}
	}
	if prev == nil || !next.isOf(s) {
		return false
	}
	// How a map's time stands to the file's.
	type order struct{ before, undecided bool }
	orderOf := func(m *Mapping) order {
		w := times.WallAgainst(m.Time, s.Modified)
		return order{w.Before(s.Modified), times.Undecided(w, s.Modified)}
	}
	first, later := orderOf(prev), orderOf(&next)
	d.looks[next.DSO] = look{s, first == order{} && later == order{}}
	return seen && !s.Changed.Equal(old.Changed) || first != later
}

func (d *disk) Members(dso maps.DSO) []store.Member {
	f, err := rootfs.Open(d.root, dso.Path)
	if err != nil {
		return nil // the search for the file will say why
	}
	defer f.Close()
	members, _ := store.Members(f, func(string) bool { return true })
	return slices.DeleteFunc(members, func(m store.Member) bool {
		var magic [len(elf.ELFMAG)]byte
		_, err := f.ReadAt(magic[:], m.Offset)
		return err != nil || string(magic[:]) != elf.ELFMAG
	})
}
