package locate

import (
	"context"
	"io/fs"
	"math/bits"
	"path/filepath"

	"github.com/perfsym/perfsym/buildid"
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
	// Kept returns the file that the origin itself has for dso, and the build
	// ID that it must have. Or else it may say why there is none.
	Kept(context.Context, maps.DSO) ([]store.Place, buildid.ID, miss.Miss)
	// KeptWith is like Kept for a companion of the file at the named place.
	KeptWith(owner string, c object.Companion) []store.Place
	// Kallsyms returns where the origin has the kernel's symbols, the surest
	// place first. Or else it may say why it has none.
	Kallsyms(context.Context) ([]Kallsyms, miss.Miss)
	// Advice says how to supply a missing file, whose build ID may be unknown.
	Advice(buildid.ID) string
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
		d.compared, d.spans = text.Map, err == nil && text.StartsAt(table) && text.endsAtSymbol(table, 0)
	}
	return text.RefAddr != 0 && d.spans
}

// Kept offers the vDSO that this process has mapped.
func (d *disk) Kept(ctx context.Context, dso maps.DSO) ([]store.Place, buildid.ID, miss.Miss) {
	if dso.Kind != maps.VDSO {
		return nil, "", miss.Miss{}
	}
	id := d.facts.BuildID(dso)
	wide := d.facts.is64Bit() && dso.Path == "[vdso]"
	if id == "" && (wide != (bits.UintSize == 64) || !d.Kinship(ctx).Kernel) {
		return nil, "", miss.Miss{}
	}
	return []store.Place{store.InMemory("this machine's vDSO", running.VDSO)}, id, miss.Miss{}
}

func (*disk) KeptWith(string, object.Companion) []store.Place { return nil }

func (d *disk) Kallsyms(ctx context.Context) (places []Kallsyms, _ miss.Miss) {
	if dir := d.facts.Dir; dir != "" {
		places = append(places, Kallsyms{Place: store.InTree(rootfs.Dir(filepath.Clean(dir)), "kcore_dir/kallsyms"), Vouched: true})
	}
	if d.Kinship(ctx).Kernel {
		places = append(places, Kallsyms{Place: store.Place{Name: running.KallsymsPath}, Vouched: d.now, Running: true, Read: d.here.Table})
	}
	return places, miss.Miss{}
}

func (*disk) Advice(id buildid.ID) string {
	if id == "" {
		return "try Options.Root"
	}
	return "try Options.Root, Options.DebugDirs or Options.Finder"
}
