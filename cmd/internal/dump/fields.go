package dump

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// hexFields are the numbers that read best in hexadecimal.
var hexFields = map[string]bool{
	"Misc": true, "IP": true, "Addr": true, "Len": true, "PgOff": true, "Prot": true, "Flags": true,
	"Callchain": true, "Cookie": true, "From": true, "To": true, "Values": true, "DataSrc": true,
	"Transaction": true, "PhysAddr": true, "AuxOffset": true, "Reference": true, "Priv": true, "Mask": true,
	"Config": true, "Config1": true, "Config2": true, "Config3": true, "BranchSampleType": true,
	"SampleRegsUser": true, "SampleRegsIntr": true,
}

// maxBytes is how much of a stack or other opaque data is shown.
const maxBytes = 32

// A shape says how to print the values of one type. Going by reflection keeps the
// dump complete as the records gain fields, and asking it about each type only
// once keeps it quick; see BenchmarkWrite.
type shape struct {
	stringer bool
	elem     *shape  // of a slice or an array
	fields   []field // of a struct
}

// A field is one that may be printed.
type field struct {
	*shape
	index int
	label string // empty for an embedded struct

	always bool // it is printed even if it is zero
	id     bool // -1 means absent, since thread 0 and CPU 0 exist
	hex    bool
	isTime bool
}

func (p *printer) shapeOf(t reflect.Type) *shape {
	s := p.shapes[t]
	if s != nil {
		return s
	}
	s = &shape{stringer: t.Implements(reflect.TypeFor[fmt.Stringer]())}
	p.shapes[t] = s
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		s.elem = p.shapeOf(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			leadsLine := t.Name() == "RecordHeader" && (f.Name == "Type" || f.Name == "Event" || f.Name == "Offset")
			if !f.IsExported() || leadsLine {
				continue
			}
			label := strings.ToLower(f.Name)
			if f.Anonymous {
				label = ""
			}
			s.fields = append(s.fields, field{
				shape: p.shapeOf(f.Type), index: f.Index[0], label: label, hex: hexFields[f.Name], isTime: f.Name == "Time",
				always: t.Name() == "Attr" && (f.Name == "Type" || f.Name == "Config"),
				id:     f.Type.Kind() == reflect.Int && f.Name != "MachinePID" && f.Name != "VCPU",
			})
		}
	}
	return s
}

// fields prints the fields of the struct that ptr points to as " name=value",
// but for those that were not recorded.
func (p *printer) fields(ptr any) {
	v := reflect.ValueOf(ptr).Elem()
	p.line = p.shapeOf(v.Type()).appendFields(p.line[:0], v, " ")
	_, _ = p.Write(p.line)
}

func (s *shape) appendFields(b []byte, v reflect.Value, sep string) []byte {
	for i := range s.fields {
		f := &s.fields[i]
		value := v.Field(f.index)
		if f.label == "" {
			b = f.appendFields(b, value, sep)
			continue
		}
		if f.id && value.Int() == -1 || !f.id && !f.always && value.IsZero() {
			continue
		}
		b, sep = append(append(b, sep...), f.label...), " "
		switch {
		case value.Kind() == reflect.Bool:
		case f.isTime:
			b = appendSeconds(append(b, '='), value.Uint())
		default:
			b = f.appendValue(append(b, '='), value, f.hex)
		}
	}
	return b
}

func (s *shape) appendValue(b []byte, v reflect.Value, hex bool) []byte {
	switch {
	case s.stringer:
		stringer, _ := reflect.TypeAssert[fmt.Stringer](v)
		return append(b, stringer.String()...)
	case v.CanUint() && hex:
		return appendHex(b, v.Uint())
	case v.CanUint():
		return strconv.AppendUint(b, v.Uint(), 10)
	case v.CanInt():
		return strconv.AppendInt(b, v.Int(), 10)
	case v.Kind() == reflect.String:
		return strconv.AppendQuote(b, v.String())
	case v.Kind() == reflect.Struct:
		return append(s.appendFields(append(b, '{'), v, ""), '}')
	case s.elem == nil:
		return fmt.Append(b, v)
	case v.Type().Elem().Kind() == reflect.Uint8:
		b = fmt.Appendf(b, "%.*x", maxBytes, v.Bytes())
		if v.Len() > maxBytes {
			b = fmt.Appendf(b, "...(%d bytes)", v.Len())
		}
		return b
	}
	b = append(b, '[')
	for i := range v.Len() {
		if i > 0 {
			b = append(b, ' ')
		}
		b = s.elem.appendValue(b, v.Index(i), hex)
	}
	return append(b, ']')
}

func appendHex(b []byte, n uint64) []byte { return strconv.AppendUint(append(b, "0x"...), n, 16) }

// appendSeconds appends a time with nine decimals.
func appendSeconds(b []byte, ns uint64) []byte {
	b = strconv.AppendUint(b, ns/1e9, 10)
	point := len(b)
	b = strconv.AppendUint(b, 1e9+ns%1e9, 10)
	b[point] = '.' // in place of the 1 that keeps the zeros
	return b
}
