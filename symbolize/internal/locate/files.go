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

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/embedded"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/store"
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

	debugLists []string // dpkg's lists of debug packages; nil until they are needed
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

// InProcess reports whether a kind of map is one that [Files.Bind] takes: native
// code of a process, and not of the kernel.
func InProcess(k maps.Kind) bool { return k == maps.File || k == maps.VDSO }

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
	case ctx.Err() != nil || !InProcess(bind.DSO.Kind): // what kallsyms can stand in for is reported there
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
