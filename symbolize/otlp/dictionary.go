package otlp

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	pb "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"
	"google.golang.org/protobuf/proto"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A dictionary holds the tables that the profiles of a message share. No entry
// stands in one twice, and the first of each is empty, as the protocol demands.
type dictionary struct {
	tables   *pb.ProfilesDictionary
	size     int // at least that of the encoded tables and samples
	noInline bool

	strings    map[string]int32
	attributes map[attribute]int32
	mappings   map[mappingKey]int32
	functions  map[function]int32
	locations  map[string]int32 // by all their numbers
	stacks     map[string]int32 // likewise

	frameMemo batch.Memo[location]
	key       []byte
}

// framing is the most that a field's tag and length take.
const framing = 5

func newDictionary(noInline bool) *dictionary {
	return &dictionary{
		tables: &pb.ProfilesDictionary{
			MappingTable: []*pb.Mapping{{}}, LocationTable: []*pb.Location{{}}, FunctionTable: []*pb.Function{{}},
			LinkTable: []*pb.Link{{}}, StringTable: []string{""}, AttributeTable: []*pb.KeyValueAndUnit{{}}, StackTable: []*pb.Stack{{}},
		},
		noInline: noInline,
		strings:  map[string]int32{"": 0}, attributes: map[attribute]int32{}, mappings: map[mappingKey]int32{},
		functions: map[function]int32{{}: 0}, locations: map[string]int32{}, stacks: map[string]int32{},
	}
}

// push appends an entry to a table of d, and returns its index.
func push[M proto.Message](d *dictionary, table *[]M, entry M) int32 {
	d.size += proto.Size(entry) + framing
	*table = append(*table, entry)
	return int32(len(*table) - 1)
}

func appendKey(key []byte, indexes []int32) []byte {
	for _, i := range indexes {
		key = binary.AppendUvarint(key, uint64(i))
	}
	return key
}

func (d *dictionary) str(s string) int32 {
	i, ok := d.strings[s]
	if !ok {
		valid := escape.String(s)
		i = int32(len(d.tables.StringTable))
		d.strings[s], d.tables.StringTable = i, append(d.tables.StringTable, valid)
		d.size += len(valid) + framing
	}
	return i
}

func (d *dictionary) valueType(typ, unit string) *pb.ValueType {
	return &pb.ValueType{TypeStrindex: d.str(typ), UnitStrindex: d.str(unit)}
}

// An attribute is a text or, if that is empty, a number with a unit.
type attribute struct {
	key, text, unit string
	number          int64
}

func (d *dictionary) text(key, text string) int32 {
	return d.attribute(attribute{key: key, text: text})
}

func (d *dictionary) number(key string, n int64) int32 {
	return d.attribute(attribute{key: key, number: n})
}

func (d *dictionary) attribute(a attribute) int32 {
	i, ok := d.attributes[a]
	if !ok {
		entry := &pb.KeyValueAndUnit{KeyStrindex: d.str(a.key)}
		if a.text != "" {
			entry.Value = textValue(a.text)
		} else {
			entry.Value, entry.UnitStrindex = &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: a.number}}, d.str(a.unit)
		}
		i = push(d, &d.tables.AttributeTable, entry)
		d.attributes[a] = i
	}
	return i
}

func textValue(s string) *commonpb.AnyValue {
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: escape.String(s)}}
}

func (d *dictionary) stack(locations []int32) int32 {
	d.key = appendKey(d.key[:0], locations)
	i, ok := d.stacks[string(d.key)]
	if !ok {
		i = push(d, &d.tables.StackTable, &pb.Stack{LocationIndices: slices.Clone(locations)})
		d.stacks[string(d.key)] = i
	}
	return i
}

// A location is what a dictionary has made of a frame.
type location struct {
	index   int32
	unnamed uint8 // 1 or 0
}

// location adds a frame of b. That of a caller has the address of its call.
func (d *dictionary) location(b *batch.Batch, id batch.FrameID) (at location) {
	f := b.Frame(id)
	entry := &pb.Location{Address: f.Addr, AttributeIndices: []int32{d.text("profile.frame.type", frameType(&f))}}
	if f.Caller && f.Addr > 0 {
		entry.Address--
	}
	if f.Map != nil {
		entry.MappingIndex, entry.Address = d.mapping(f.Map, cmp.Or(f.BuildID, f.Map.DSO.BuildID), entry.Address)
	}
	if f.Symbol != nil {
		inlined, outer := frames.Split(&b.Table, &f, d.noInline)
		for _, l := range inlined {
			entry.Lines = append(entry.Lines, d.line(frames.Inlined(&b.Table, l)))
		}
		outer.Func, outer.Mangled = f.Symbol.Name, f.Symbol.Mangled
		entry.Lines = append(entry.Lines, d.line(outer))
	} else {
		at.unnamed = 1
		entry.AttributeIndices = append(entry.AttributeIndices, d.text("perfsym.reason", symbolize.Reason(f.Reason).String()))
	}

	d.key, _ = proto.MarshalOptions{}.MarshalAppend(d.key[:0], entry) // numbers cannot fail
	at.index = d.locations[string(d.key)]
	if at.index == 0 {
		at.index = push(d, &d.tables.LocationTable, entry)
		d.locations[string(d.key)] = at.index
	}
	return at
}

// frameType returns the attribute profile.frame.type. The conventions have a
// word for each runtime, but a jitdump does not say whose it is.
func frameType(f *batch.Frame) string {
	switch {
	case f.Mode == perfdata.ModeKernel:
		return "kernel"
	case f.Map != nil && f.Map.DSO.Kind == maps.JIT:
		return "jit"
	}
	return "native"
}

type function struct {
	name, mangled, file string
	startLine           int
}

func (d *dictionary) line(l objfile.Line) *pb.Line {
	key := function{l.Func, l.Mangled, l.File, l.StartLine}
	i, ok := d.functions[key]
	if !ok {
		i = push(d, &d.tables.FunctionTable, &pb.Function{
			NameStrindex: d.str(l.Func), SystemNameStrindex: d.str(l.Mangled), FilenameStrindex: d.str(l.File), StartLine: int64(l.StartLine),
		})
		d.functions[key] = i
	}
	return &pb.Line{FunctionIndex: i, Line: int64(l.Line), Column: int64(l.Column)}
}

type mappingKey struct {
	path         string
	id           buildid.ID
	offset, size uint64
}

// mapping returns the mapping that stands for m, and where addr lies in it.
// Processes that map the same part of a file share one, at the place that was
// seen first. Code with no place in a file has one that spans all addresses.
func (d *dictionary) mapping(m *maps.Map, id buildid.ID, addr uint64) (int32, uint64) {
	whole := m.DSO.Kind == maps.JIT || m.DSO.Kind == maps.Anon || addr-m.Start >= m.Size
	if whole {
		m, id = &maps.Map{Size: math.MaxUint64, DSO: &maps.DSO{Path: m.DSO.Path}}, ""
	}
	key := mappingKey{m.DSO.Path, id, m.Offset, m.Size}
	i, ok := d.mappings[key]
	if !ok {
		entry := &pb.Mapping{
			MemoryStart: m.Start, MemoryLimit: m.Start + min(m.Size, ^m.Start), FileOffset: m.Offset,
			FilenameStrindex: d.str(frames.FileName(m.DSO.Path)),
		}
		if id != "" {
			entry.AttributeIndices = []int32{d.text("process.executable.build_id.gnu", id.String())}
		}
		i = push(d, &d.tables.MappingTable, entry)
		d.mappings[key] = i
	}
	return i, addr - m.Start + d.tables.MappingTable[i].MemoryStart
}
