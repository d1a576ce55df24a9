// Package locate decides which file a map of a recording showed, and on what
// evidence. It looks in the places that the options and the [Origin] offer, holds
// each candidate against the recording's [Facts], and names addresses in the one
// that passes.
package locate

import (
	"context"
	"errors"
	"iter"
	stdmaps "maps"
	"math"
	"slices"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/embedded"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/store"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// Config configures [Files].
type Config struct {
	Store  *store.Store
	Paths  Paths
	Origin Origin
	Facts  *Facts
	Warn   miss.Warn
	// KeepAll says that every binding will be needed at the end, as for an archive.
	KeepAll bool
}

// Files finds the files of one recording. It serves one goroutine.
type Files struct {
	Config
	bindings map[maps.DSO]*Binding
	last     *Binding // of the latest lookup
	mappings mappings
	embedded *embedded.Tables            // nil until they are needed
	members  map[maps.DSO][]store.Member // of zip files
}

// A Binding is what a DSO of the recording turned out to be.
type Binding struct {
	DSO  maps.DSO
	Miss miss.Miss // why no file was found
	// Finding is the verdict on the file that was found, or else on the first
	// that was refused.
	Finding evidence.Finding
	// Listed says that kallsyms describes this module.
	Listed bool

	handle *store.Handle // nil if no file was found
	query  Query         // that found it, to find it again if it is dropped

	pid      int       // the process for which it was last sought
	seen     *maps.Map // the latest map to use it
	base     uint64    // the offset of the file in what that map shows
	awaited  bool      // a remote place did not give it, but may later
	stripped string    // the advice for its missing symbols, once that is known
	reloaded bool      // after its file changed while it was read
	reported int       // how many of the binary's troubles were passed on
}

// Found reports whether bind has a file.
func (bind *Binding) Found() bool { return bind.handle != nil }

// Refuse takes the file of bind away, for the given reason.
func (bind *Binding) Refuse(why miss.Miss) {
	bind.handle, bind.Miss = nil, why
	if bind.Finding.Verdict != evidence.Refuted {
		bind.Finding = evidence.Finding{}
	}
}

// MaxBindings bounds the bindings that are kept. A stream, which may go on for
// weeks, keeps fewer. One that was forgotten is sought again.
const (
	MaxBindings     = 1 << 16
	maxLiveBindings = 1 << 12
)

func (f *Files) limit() int {
	switch {
	case f.KeepAll || f.Origin.Sealed():
		return math.MaxInt
	case f.Facts.Times.IsStream():
		return maxLiveBindings
	}
	return MaxBindings
}

// New returns Files that has found nothing yet.
func New(c Config) *Files { return &Files{Config: c, bindings: make(map[maps.DSO]*Binding)} }

// Bindings yields those that Bind has made, in no order.
func (f *Files) Bindings() iter.Seq[*Binding] { return stdmaps.Values(f.bindings) }

// Bind returns the binding of a file or a vDSO that the process pid has mapped.
// The PID is -1 if it is unknown.
func (f *Files) Bind(ctx context.Context, pid int, m *maps.Map) *Binding {
	if f.last != nil && f.last.seen == m {
		return f.last
	}
	dso, base := f.dsoOf(m)
	bind := f.bindings[dso]
	switch {
	case bind == nil:
		if len(f.bindings) >= f.limit() {
			clear(f.bindings)
		}
		bind = &Binding{DSO: dso, pid: pid}
		f.bindings[dso] = bind
		f.seek(ctx, bind)
		f.report(ctx, bind)
	case bind.Found() && f.Facts.Times.IsStream():
		f.Store.Retry(ctx, bind.handle)
	case !bind.Found() && bind.awaited && f.Facts.Times.IsStream():
		bind.pid = pid
		f.seek(ctx, bind)
		f.report(ctx, bind)
	case !bind.Found() && bind.pid != pid && dso.Kind == maps.File:
		// This process may still be running, if the last one was not.
		bind.pid = pid
		want, _ := f.want(ctx, dso)
		if f.Search(ctx, bind, Query{want, f.processPlaces(pid, dso, want)}) != nil {
			f.report(ctx, bind)
		}
	}
	if bind.seen != m && bind.Found() && m.Size != 0 { // one of no size only asks for the file
		if b := bind.handle.Binary(); b != nil {
			b.AddView()
		}
	}
	bind.seen, bind.base, f.last = m, base, bind
	return bind
}

// BindListed seeks a file that only the header's table of build IDs tells of.
func (f *Files) BindListed(ctx context.Context, dso *maps.DSO) {
	if f.bindings[*dso] != nil {
		return
	}
	if bind := f.Bind(ctx, -1, &maps.Map{Start: 1 << 32, DSO: dso}); bind.Finding == idInMap {
		bind.Finding = idInHeader
	}
}

// dsoOf returns the DSO of m under the name that the table of build IDs uses. If
// that lies in a zip file, it also returns at which offset.
func (f *Files) dsoOf(m *maps.Map) (dso maps.DSO, base uint64) {
	dso = *m.DSO
	if dso.Kind == maps.VDSO && dso.Path == "[vdso]" && m.Start < 1<<32 && f.Facts.is64Bit() {
		dso.Path = vdso32
	}
	if member, ok := f.member(m); ok {
		dso.Path, base = dso.Path+store.MemberSeparator+member.Name, uint64(member.Offset)
	}
	return dso, base
}

// report warns of a file that is missing or unchecked.
func (f *Files) report(ctx context.Context, bind *Binding) {
	switch {
	case ctx.Err() != nil || !inProcess(bind.DSO.Kind): // what kallsyms can stand in for is reported there
	case !bind.Found() && f.Embedded().Has(&bind.DSO):
	case !bind.Found():
		f.Warn(miss.WarnFile, bind.DSO.Path, errors.New(bind.Miss.Text))
	case slices.Contains(ofRecording, bind.Finding):
		bind.Finding.Warn(f.Warn, miss.WarnFile, "")
	default:
		bind.Finding.Warn(f.Warn, miss.WarnFile, bind.DSO.Path)
	}
}

// Binary returns the file of bind, or nil if there is none. It may be a debug
// file, which has no code. It is loaded again if the memory limit has dropped it.
func (f *Files) Binary(ctx context.Context, bind *Binding) *store.Binary {
	if !bind.Found() {
		return nil
	}
	if b := bind.handle.Binary(); b != nil {
		return b
	}
	bind.handle, bind.reported = nil, 0
	b := f.Search(ctx, bind, bind.query)
	if b == nil && bind.Miss.Reason == 0 {
		bind.Miss = f.notFound(bind.query.Want)
	}
	f.report(ctx, bind)
	return b
}

// WithDebug returns b after it has sought its separate debug file. It returns nil
// if b is nil, or if ctx ends.
func (f *Files) WithDebug(ctx context.Context, b *store.Binary) *store.Binary {
	if b == nil || !f.supply(ctx, b, object.NeedTables, 0) {
		return nil
	}
	return b
}

// WithLines is like WithDebug, but seeks nothing for a file that has lines of its own.
func (f *Files) WithLines(ctx context.Context, b *store.Binary) *store.Binary {
	if b != nil && b.HasLines() {
		return b
	}
	return f.WithDebug(ctx, b)
}

// Lookup returns the link-time address of the named symbol of b.
func (f *Files) Lookup(ctx context.Context, b *store.Binary, name string) (vaddr uint64, ok bool) {
	if !f.supply(ctx, b, object.NeedSymbol, 0) {
		return 0, false
	}
	return b.Lookup(name)
}

// supply gives b the debug files that a lookup needs. It fails only if ctx ends.
func (f *Files) supply(ctx context.Context, b *store.Binary, need object.Need, vaddr uint64) bool {
	if _, wants := b.Wants(need, vaddr); !wants {
		return true
	}
	return f.Store.Supply(ctx, b, need, vaddr, func(c object.Companion) []store.Place {
		return append(f.Origin.KeptWith(b.Source.Place, c), f.Paths.ofCompanion(b, c)...)
	}) == nil
}

// Name names a link-time address in the file of bind.
func (f *Files) Name(ctx context.Context, bind *Binding, vaddr uint64) store.Name {
	b := f.Binary(ctx, bind)
	if b == nil {
		return store.Name{Miss: bind.Miss}
	}
	return f.name(ctx, bind, b, vaddr)
}

func (f *Files) name(ctx context.Context, bind *Binding, b *store.Binary, vaddr uint64) store.Name {
	name := f.Symbol(ctx, b, vaddr)
	if name.Symbol == nil && b.Lost() && !bind.reloaded {
		// Another copy of the build may serve. What was read in time stays good.
		bind.reloaded = true
		f.Store.Drop(bind.handle)
		return f.Name(ctx, bind, vaddr)
	}
	switch {
	case name.Symbol != nil:
		name = b.WithLines(name, f.Lines(ctx, b, vaddr))
	case name.Reason == miss.Stripped:
		name.Miss = f.stripped(bind, b.ID)
	}
	f.Store.Used(bind.handle, b)
	for _, err := range b.Troubles(bind.reported) {
		bind.reported++
		f.Warn(store.KindOf(err), bind.DSO.Path, err)
	}
	return name
}

// Symbol names a link-time address in b, without lines.
func (f *Files) Symbol(ctx context.Context, b *store.Binary, vaddr uint64) store.Name {
	if !f.supply(ctx, b, object.NeedSymbol, vaddr) {
		return store.Unnamed(miss.NoFile)
	}
	return b.Name(vaddr)
}

// Lines returns the source positions of a link-time address in b.
func (f *Files) Lines(ctx context.Context, b *store.Binary, vaddr uint64) []objfile.Line {
	if f.Store.NoLines || !f.supply(ctx, b, object.NeedLines, vaddr) {
		return nil
	}
	return b.Lines(vaddr)
}
