package batch

import (
	"bytes"
	"slices"
	"testing"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

func TestRowsKeepTheirStacksAndDetails(t *testing.T) {
	details := []Detail{
		{Raw: []byte("dropped")},
		{Raw: []byte("raw"), Branches: []Branch{{From: 1, To: 2}}, Scalars: Scalars{Weight: 3}},
		{},
		{SPE: &SPE{SourceName: "L1"}},
	}
	var from, to Batch
	for i, d := range details {
		from.Add([]FrameID{FrameID(i), 9}).Time = uint64(i)
		if i != 2 {
			from.SetDetail(&d)
		}
	}
	from.Keep(func(r *Row) bool {
		r.Period = 10 * r.Time
		return r.Time > 0
	})
	from.Lane = 2
	to.Append(&from)
	from.Reset()
	from.Add(make([]FrameID, 8)) // overwrites what was copied
	from.SetDetail(&Detail{Raw: make([]byte, 10), Branches: make([]Branch, 1), SPE: new(SPE)})

	if len(to.Rows) != 3 || to.Lane != 2 {
		t.Fatalf("got %d rows in lane %d, want 3 in lane 2", len(to.Rows), to.Lane)
	}
	for i, want := range details[1:] {
		r := &to.Rows[i]
		if r.Period != uint64(10*(i+1)) || !slices.Equal(to.Stack(r), []FrameID{FrameID(i + 1), 9}) {
			t.Errorf("row %d has period %d and stack %v", i, r.Period, to.Stack(r))
		}
		got := to.Detail(r)
		if !bytes.Equal(got.Raw, want.Raw) || !slices.Equal(got.Branches, want.Branches) || got.Scalars != want.Scalars ||
			(got.SPE == nil) != (want.SPE == nil) || got.SPE != nil && *got.SPE != *want.SPE {
			t.Errorf("row %d has details %+v, want %+v", i, got, want)
		}
	}
}

func TestOnlyWantedDetailsAreCarried(t *testing.T) {
	s := &perfdata.Sample{Raw: []byte("raw"), Weight: 7<<32 | 5}
	s.Event = &perfdata.Event{Attr: perfdata.Attr{SampleType: perfdata.SampleWeightStruct}}
	for want, carried := range map[Details]Detail{0: {}, Raw: {Raw: s.Raw}, Data: {Scalars: Scalars{Weight: 5}}} {
		var got Detail
		New(want).SetPlain(&got, s, new(perfdata.Event))
		if !bytes.Equal(got.Raw, carried.Raw) || got.Scalars != carried.Scalars {
			t.Errorf("wanting %b gives %+v, want %+v", want, got, carried)
		}
	}
}

func TestLargeSamplesFillABatchEarly(t *testing.T) {
	var b Batch
	for !b.Full(Len) {
		b.Add(make([]FrameID, maxBytes/4/8))
	}
	if len(b.Rows) != 8 || b.Takes(&b) {
		t.Errorf("full at %d rows, want 8; takes more: %v", len(b.Rows), b.Takes(&b))
	}
}

func TestViewKeepsItsFramesWhileTheTableGrows(t *testing.T) {
	sites := []Site{{Addr: 1, Reason: 2}, {Addr: 3, Map: &maps.Map{DSO: new(maps.DSO)}, Symbol: new(objfile.Symbol), Offset: 4, Mode: perfdata.ModeKernel, Caller: true}}
	lines := [][]objfile.Line{nil, {{Func: "f", Mangled: "_f", File: "a.h", Line: 5, Column: 6, StartLine: 4}, {Func: "g", File: "a.c", Line: 7}}}
	b := NewBuilder()
	ids := []FrameID{b.AddFrame(sites[0], lines[0]), b.AddFrame(sites[1], lines[1])}
	view := *b.Table()
	for !b.Full() {
		b.AddFrame(sites[1], lines[1][1:])
	}
	for i, id := range ids {
		f := view.Frame(id)
		if f.Site != sites[i] || !slices.EqualFunc(f.Lines, lines[i], func(l Line, want objfile.Line) bool { return view.Position(l) == want }) {
			t.Errorf("frame %d is %+v", i, f)
		}
	}
	if !b.Table().Continues(&view) || NewBuilder().Table().Continues(&view) {
		t.Error("Continues does not tell a later view from another table")
	}
}

func TestMemoKeepsValuesByLaneAndTable(t *testing.T) {
	var m Memo[int]
	// check adds a frame to a table, checks the values, and sets the new one.
	check := func(table *Builder, lane, set int, want ...int) {
		t.Helper()
		id := table.AddFrame(Site{}, nil)
		got := m.Frames(&Batch{Lane: lane, Table: *table.Table()})
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		got[id] = set
	}
	a, b, c := NewBuilder(), NewBuilder(), NewBuilder()
	check(a, 0, 1, 0)
	check(b, 2, 2, 0)
	check(a, 0, 3, 1, 0)
	check(c, 0, 4, 0)
	check(c, 0, 5, 4, 0)
	check(b, 2, 6, 2, 0)
	m.Clear()
	check(b, 2, 7, 0, 0, 0)
}

func TestJITFunctionsOfOneMapStayApart(t *testing.T) {
	m := &maps.Map{DSO: &maps.DSO{Kind: maps.JIT}}
	f, g := &objfile.Symbol{Name: "f"}, &objfile.Symbol{Name: "g"}
	b := NewBuilder()
	for _, sym := range []*objfile.Symbol{f, f, g, f} {
		id := b.AddFrame(Site{Map: m, Symbol: sym}, []objfile.Line{{Func: "inlined"}, {Func: sym.Name}})
		frame := b.Table().Frame(id)
		inner, outer := b.Table().Position(frame.Lines[0]).Func, b.Table().Position(frame.Lines[1]).Func
		if frame.Symbol != sym || inner != "inlined" || outer != sym.Name {
			t.Errorf("a frame in %s has the symbol %s and the functions %s and %s", sym.Name, frame.Symbol.Name, inner, outer)
		}
	}
}
