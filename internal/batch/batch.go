// Package batch is the form in which samples travel from a reader, through
// filters and merges, to whatever writes or counts them.
//
// A [Batch] holds a thousand samples or so as rows of small integers. The
// integers are indexes into a [Table] of frames, threads and events, which many
// batches share. A consumer does its work on a frame once, and finds the result
// again by index in a [Memo]. Neither rows nor frames hold pointers, so the
// garbage collector does not look at them.
package batch

import (
	"github.com/perfsym/perfsym/perfdata"
)

// A Source gives samples in batches. It serves one goroutine.
type Source interface {
	Described
	// Read replaces the rows of b with the next samples: at most n, and
	// perhaps none. It may give rows together with an error, which comes after
	// them. The error at the end is [io.EOF] itself. A live source waits until
	// it has n samples, so whoever must not wait asks for one at a time.
	Read(b *Batch, n int) error
	// Lost returns how many samples the kernel is known to have dropped so far.
	Lost() int64
}

// Described is what a [Source] and a symbolize.Source have in common.
type Described interface {
	// Info describes the recording. A pipe may tell more as it is read.
	Info() *perfdata.Info
}

// These convert between a [Source] and a symbolize.Source. Package symbolize sets
// them, so that its API need not mention batches. Package relay gives them
// their true types; use that.
var (
	FromSamples func(Described) Source
	ToSamples   func(Source) Described
)

// A Batch is some samples in order. Its zero value is empty, and its memory is
// used again by each [Source.Read].
type Batch struct {
	// Want says which details the consumer needs. A Source leaves it alone.
	Want Details
	// Lane tells apart the recordings of a merge, each of which has its own
	// tables. It is a small number, and otherwise 0.
	Lane int

	Table
	Rows []Row

	// Record is the record behind the last row that was read, or nil if that
	// came from none. It is valid until the next Read.
	Record *perfdata.Sample

	stacks   []FrameID
	details  []detail
	raw      []byte
	branches []Branch
	ops      []SPE
	scalars  []Scalars
}

// A Row is one sample. It has a meaning only within its [Batch].
type Row struct {
	Time, Period uint64
	Event        EventID
	Thread       ThreadID
	CPU          int32
	Truncated    bool // the stack is known to have had more frames
	Wait         Wait // if it is set, the wait ended at Time and lasted for Period

	stack  span
	detail uint32 // an index in Batch.details, plus one; 0 if there is none
}

// Side reports whether r is a side row: no sample, but another record, which its
// [Detail] has. Only a batch that wants [Records] has such rows.
func (r *Row) Side() bool { return r.stack.start == r.stack.end }

// A Wait is a symbolize.Wait.
type Wait uint8

// The kinds of wait.
const (
	Slept Wait = iota + 1
	Preempted
)

// String returns the word for w.
func (w Wait) String() string {
	switch w {
	case Slept:
		return "slept"
	case Preempted:
		return "preempted"
	}
	return ""
}

// A span is a part of one of a batch's columns.
type span struct{ start, end uint32 }

// add appends values to a column, and returns where they are.
func add[T any](column *[]T, values []T) span {
	if len(values) == 0 {
		return span{}
	}
	start := len(*column)
	*column = append(*column, values...)
	return span{uint32(start), uint32(len(*column))}
}

// Len is how many rows a batch is usually asked to hold.
const Len = 1024

// New returns an empty batch that has room for [Len] usual rows.
func New(want Details) *Batch {
	return &Batch{Want: want, Rows: make([]Row, 0, Len), stacks: make([]FrameID, 0, 16*Len)}
}

// Reset removes the rows of b.
func (b *Batch) Reset() {
	b.Rows, b.Record = b.Rows[:0], nil
	b.stacks, b.details, b.raw, b.branches = b.stacks[:0], b.details[:0], b.raw[:0], b.branches[:0]
	b.ops, b.scalars = b.ops[:0], b.scalars[:0]
}

// maxBytes is roughly the size at which a batch of large samples is full.
const maxBytes = 1 << 20

// Full reports whether b should take no more rows, when n were asked for.
func (b *Batch) Full(n int) bool {
	return len(b.Rows) >= n || 4*len(b.stacks)+len(b.raw)+48*len(b.branches) >= maxBytes
}

// Add appends a row with a copy of the given stack, leaf first. The caller fills in
// the rest of the row, in place: a processor stalls when it copies a struct whose
// fields it has just written.
func (b *Batch) Add(stack []FrameID) *Row {
	b.Rows = append(b.Rows, Row{})
	r := &b.Rows[len(b.Rows)-1]
	r.stack = add(&b.stacks, stack)
	return r
}

// Stack returns the frames of r, leaf first. Only a side row has none.
func (b *Batch) Stack(r *Row) []FrameID { return b.stacks[r.stack.start:r.stack.end] }

// Keep drops the rows for which pass, which may change them, returns false.
func (b *Batch) Keep(pass func(*Row) bool) {
	kept := b.Rows[:0]
	for i := range b.Rows {
		if pass(&b.Rows[i]) {
			kept = append(kept, b.Rows[i])
		}
	}
	b.Rows = kept
}

// Takes reports whether b has room, and the right table, for the rows of other.
func (b *Batch) Takes(other *Batch) bool {
	return len(b.Rows) == 0 || !b.Full(Len) && other.Continues(&b.Table)
}

// Append adds the rows of other to b. Unless b is empty, other must have the
// same table or a later view of it; see [Table.Continues].
func (b *Batch) Append(other *Batch) { b.AppendRows(other, other.Rows) }

// AppendRows is like [Batch.Append] for some of the rows of other.
func (b *Batch) AppendRows(other *Batch, rows []Row) {
	b.Table, b.Lane = other.Table, other.Lane
	for i := range rows {
		r := &rows[i]
		added := b.Add(other.Stack(r))
		stack := added.stack
		*added = *r
		added.stack, added.detail = stack, 0
		if r.detail != 0 {
			b.SetDetail(new(other.Detail(r)))
		}
	}
}
