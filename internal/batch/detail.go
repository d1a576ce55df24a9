package batch

import (
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/armspe"
)

// Details is a set of the things that a batch may carry besides stacks.
type Details uint16

// The details that are carried only on request.
const (
	Raw      Details = 1 << iota // a tracepoint's fields, or other raw bytes
	Branches                     // the last branches that the processor took
	Data                         // the address, weight and source of the data that the sampled code used
	Cgroup                       // the path of the thread's control group
	Printed                      // the kernel addresses that a tracepoint's format prints as names
	Records                      // side rows for the records that are no samples; see [Row.Side]

	// With the rest, a consumer says which addresses it does not show. Processes can then
	// share frames, which makes those far fewer. A moved frame lies in a file, and has the
	// map and the address of another process that ran the same code.
	MovedChains // frames may be moved in stacks of more than one
	MovedLeaves // and in the others
	Blank       // a frame with no name and in no file may have the address 0

	Moved       = MovedChains | MovedLeaves
	NoAddresses = Moved | Blank

	// OfSamples is all that a sample can carry, but for what only its text needs.
	OfSamples = Raw | Branches | Data | Cgroup
)

// Moves reports whether the frames of a stack of n may be moved.
func (d Details) Moves(n int) bool { return d&MovedChains != 0 && n > 1 || d&MovedLeaves != 0 }

// A Detail is what a row carries besides its stack. Any part may be missing.
type Detail struct {
	Raw      []byte
	Printed  []FrameID
	Branches []Branch // newest first
	SPE      *SPE
	Scalars
}

// Scalars are the parts of a [Detail] that are no lists.
type Scalars struct {
	Data    FrameID // valid if HasData is set; its symbol is a variable
	HasData bool
	Weight  uint64 // most often the cycles that the access took
	Source  perfdata.DataSource
	Cgroup  string
	Record  perfdata.Record // of a side row
}

// A Branch is a jump, a call or a return that the processor took.
type Branch struct {
	From, To FrameID
	Record   perfdata.Branch
}

// SPE is a symbolize.SPE.
type SPE struct {
	armspe.Record
	SourceName string
}

// A detail is a [Detail] as it is stored.
type detail struct{ raw, printed, branches, op, scalars span }

// SetPlain sets in d those details of a record that b wants and that need no names,
// for a row of the event e. A member of a group shares its leader's record, but not its fields.
func (b *Batch) SetPlain(d *Detail, s *perfdata.Sample, e *perfdata.Event) {
	if b.Want&Raw != 0 && (s.Event == nil || s.Event.Format == e.Format) {
		d.Raw = s.Raw
	}
	if b.Want&Data != 0 {
		d.Weight, d.Source = s.Weight, perfdata.DataSource(s.DataSrc)
		if s.Event != nil && s.Event.Attr.SampleType&perfdata.SampleWeightStruct != 0 {
			d.Weight &= 1<<32 - 1 // the rest is other latencies
		}
	}
}

// SetDetail gives the last row a copy of d, unless that is empty.
func (b *Batch) SetDetail(d *Detail) {
	scalars := d.HasData || d.Weight != 0 || d.Source != 0 || d.Cgroup != "" || d.Record != nil
	if len(d.Raw)+len(d.Printed)+len(d.Branches) == 0 && d.SPE == nil && !scalars {
		return
	}
	b.details = append(b.details, detail{})
	b.Rows[len(b.Rows)-1].detail = uint32(len(b.details))
	kept := &b.details[len(b.details)-1]
	kept.raw, kept.printed, kept.branches = add(&b.raw, d.Raw), add(&b.stacks, d.Printed), add(&b.branches, d.Branches)
	if d.SPE != nil {
		kept.op = add(&b.ops, []SPE{*d.SPE})
	}
	if scalars {
		kept.scalars = add(&b.scalars, []Scalars{d.Scalars})
	}
}

// HasDetail reports whether r carries anything besides its stack.
func (r *Row) HasDetail() bool { return r.detail != 0 }

// Detail returns what r carries besides its stack. It lies in the memory of b.
func (b *Batch) Detail(r *Row) (d Detail) {
	if r.detail == 0 {
		return d
	}
	kept := &b.details[r.detail-1]
	d.Raw, d.Printed = b.Fields(r)
	d.Branches = b.branches[kept.branches.start:kept.branches.end]
	if kept.op.end > kept.op.start {
		d.SPE = &b.ops[kept.op.start]
	}
	if kept.scalars.end > kept.scalars.start {
		d.Scalars = b.scalars[kept.scalars.start]
	}
	return d
}

// Fields returns just the parts of the [Detail] of r that a tracepoint has.
func (b *Batch) Fields(r *Row) (raw []byte, printed []FrameID) {
	if r.detail == 0 {
		return nil, nil
	}
	kept := &b.details[r.detail-1]
	return b.raw[kept.raw.start:kept.raw.end], b.stacks[kept.printed.start:kept.printed.end]
}
