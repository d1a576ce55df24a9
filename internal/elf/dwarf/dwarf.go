// Package dwarf finds the source line and the inlined calls of an address in
// DWARF 2 to 5, including split DWARF and files that dwz has processed.
//
// It reads only what that takes. A unit is decoded at the first address that
// falls in it, in one pass that allocates nothing per entry, into sorted tables
// without pointers. Names are read when an address needs them.
package dwarf

import (
	"cmp"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/perfsym/perfsym/internal/elf/elffile"
	"github.com/perfsym/perfsym/internal/elf/srcline"
)

// Data is the DWARF of one program. It is safe for many goroutines.
type Data struct {
	elf       *elffile.File
	display   func(string) string
	stray     func(lo, hi uint64) bool // may be nil; see New
	held      *atomic.Int64
	bigEndian bool
	minPC     uint64      // of the code; linkers leave discarded functions below it
	mayWant   atomic.Bool // see MayWant

	mu      sync.Mutex
	main    *file
	alt     *link // nil until an entry refers to it
	dwp     link
	dwos    map[elffile.Companion]*link
	aranges index // values are indexes in listed
	listed  []uint64
	rest    index // of the units that .debug_aranges omits; values are indexes in main.units
	scanned bool
	scanErr error
	names   map[string]*name
	budget  int64 // see spend

	// Scratch space for the tables of the unit being decoded.
	abbrevs []abbrev
	fields  []field
	ranges  []interval
	scopes  []scope
	rows    []row
	sweep   index
}

// New returns the DWARF in e, without reading any yet. The function display
// turns a linkage name into a [srcline.Line.Func]. If stray is not nil, it reports
// whether the range of a function or a unit must be that of discarded code. The
// bytes that Data keeps in memory are added to held.
func New(e *elffile.File, display func(string) string, stray func(lo, hi uint64) bool, held *atomic.Int64) *Data {
	d := &Data{
		elf: e, display: display, stray: stray, held: held,
		bigEndian: e.ByteOrder == binary.BigEndian,
		minPC:     math.MaxUint64,
		dwp:       link{Companion: elffile.Companion{Kind: elffile.DWPFile}},
		dwos:      make(map[elffile.Companion]*link),
		names:     make(map[string]*name),
		budget:    minBudget,
	}
	for i := range e.Sections {
		// A kernel's per-CPU or user-mapped code may be linked at 0.
		if s := &e.Sections[i]; s.IsCode() && (s.Addr != 0 || e.Type != elf.ET_EXEC || s.Name == ".text") {
			d.minPC = min(d.minPC, s.Addr-e.Shift)
		}
	}
	d.mayWant.Store(d.mayWantAlt() || d.maySplit())
	return d
}

// AppendLines appends the calls at addr to dst, innermost first. It appends
// nothing if no unit covers addr. With an error it appends what it could read.
func (d *Data) AppendLines(dst []srcline.Line, addr uint64) ([]srcline.Line, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.main == nil {
		defer d.start().Wait()
	}
	return d.appendLines(dst, addr-d.elf.Shift)
}

func (d *Data) appendLines(dst []srcline.Line, addr uint64) ([]srcline.Line, error) {
	u, err := d.unitFor(addr)
	if u == nil {
		return dst, err
	}
	lines, scopes := u.lineTable(), u.scopeTable()
	err = cmp.Or(lines.err, scopes.err)

	pos, found := lines.find(addr)
	i, _, _ := scopes.index.find(addr)
	if i < 0 && !found {
		return dst, err
	}
	for {
		file, fileErr := lines.path(pos.file)
		l := srcline.Line{File: file, Line: int(pos.line), Column: int(pos.column)}
		err = cmp.Or(err, fileErr)
		if i < 0 {
			return append(dst, l), err
		}
		fn := scopes.function(i)
		l.Func, l.Mangled, l.StartLine = fn.name.shown, fn.name.linkage, int(fn.line)
		dst, err = append(dst, l), cmp.Or(err, fn.err)
		pos, i = scopes.list[i].call, scopes.list[i].parent
		if i < 0 {
			return dst, err
		}
	}
}

// Func returns the function whose code holds addr, if it has a name.
func (d *Data) Func(addr uint64) (srcline.Func, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.main == nil {
		defer d.start().Wait()
	}
	fn, ok := d.function(addr - d.elf.Shift)
	fn.Addr += d.elf.Shift
	return fn, ok
}

// startAt returns the unit that covers an address of the binary, or nil. Errors
// are left for AppendLines to report.
func (d *Data) startAt(addr uint64) *unit {
	if d.main == nil {
		d.start().Wait()
	}
	u, _ := d.unitFor(addr - d.elf.Shift)
	return u
}

func (d *Data) function(addr uint64) (srcline.Func, bool) {
	u, _ := d.unitFor(addr)
	if u == nil {
		return srcline.Func{}, false
	}
	scopes := u.scopeTable()
	i, lo, hi := scopes.outer.find(addr)
	if i < 0 {
		return srcline.Func{}, false
	}
	name := scopes.function(i).name.linkage
	return srcline.Func{Name: name, Addr: lo, Size: hi - lo}, name != ""
}

// start begins to decompress the sections that every lookup needs, all but
// .debug_info, which the caller decompresses meanwhile as far as it must.
func (d *Data) start() *sync.WaitGroup {
	f := d.newFile(d.elf, "")
	d.main = f
	var wg sync.WaitGroup
	for _, s := range []section{f.abbrev, f.line, f.str, f.ranges, f.rnglists} {
		if s.c != nil {
			s.c.Prefetch(&wg)
		}
	}
	d.readAranges()
	return &wg
}

// Warm decompresses what lookups will need, until ctx ends. Lookups can go on
// meanwhile. It does nothing if .debug_info is plain, or has more than limit
// bytes when decompressed, and returns how many it has if it does.
func (d *Data) Warm(ctx context.Context, limit uint64) uint64 {
	s := d.elf.Section(".debug_info")
	if s == nil || !s.Compressed() {
		return 0
	}
	if size, _ := s.Open(nil).Size(); size > limit {
		return 0
	}
	d.mu.Lock()
	if d.main == nil {
		defer d.start().Wait()
	}
	info := d.main.info.c
	d.mu.Unlock()
	size, err := info.Size()
	const step = 128 << 10
	for off := uint64(0); off < size && err == nil && ctx.Err() == nil; off += step {
		_, err = info.Range(off, step) // a lookup gets the same error
	}
	return size
}

// Sections may be compressed, many units may refer to one table, and many
// entries to one range list, so a small file could demand any amount of work.
// Decoding is therefore charged to a budget in proportion to the file's size.
const (
	minBudget           = 1 << 20
	budgetPerByte       = 16
	budgetPerPackedByte = 128 // of a compressed section
)

var errBudget = errors.New("the decoded tables are above the limit for a file of this size")

// spend charges n bytes of decoding to the budget, and fails c if it is used up.
func (d *Data) spend(c *cursor, n int) {
	d.budget -= int64(n)
	if d.budget < 0 {
		c.Fail("%w", errBudget)
	}
}

// isCode reports whether [lo, hi) can be code of the program. The ranges of
// functions that the linker discarded start near 0, or at -1 or -2.
func (d *Data) isCode(lo, hi uint64) bool {
	return lo < hi && lo >= d.minPC && (d.elf.Class == elf.ELFCLASS64 || hi < math.MaxUint32)
}

// isStray reports whether r, the range of whole functions, is that of discarded ones
// although it looks like code.
func (d *Data) isStray(r interval) bool {
	return d.stray != nil && d.stray(r.lo+d.elf.Shift, r.hi+d.elf.Shift)
}

// dropStrays removes the stray ranges from first on.
func (d *Data) dropStrays(ranges []interval, first int) []interval {
	return ranges[:first+len(slices.DeleteFunc(ranges[first:], d.isStray))]
}
