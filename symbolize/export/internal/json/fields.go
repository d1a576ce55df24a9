package json

import (
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/perfdata/tracepoint"
)

// maxFieldBytes bounds the fields of a sample. Only those of a false format,
// which overlap, can reach it.
const maxFieldBytes = 1 << 20

// appendFields appends the key "fields" and its object, after a comma. It leaves
// out the fields that raw is too short for.
func appendFields(b []byte, format *tracepoint.Format, raw []byte) []byte {
	b = append(b, `,"fields":{`...)
	start := len(b)
	for _, f := range format.Fields {
		v := f.Value(raw)
		if v.Kind() == tracepoint.Invalid || len(b)-start > maxFieldBytes {
			continue
		}
		if len(b) > start {
			b = append(b, ',')
		}
		b = appendValue(append(escape.AppendJSON(b, f.Name), ':'), v)
	}
	return append(b, '}')
}

func appendValue(b []byte, v tracepoint.Value) []byte {
	switch v.Kind() {
	case tracepoint.String:
		return escape.AppendJSONBytes(b, v.Bytes())
	case tracepoint.Pointer:
		return append(v.Append(append(b, '"')), '"')
	case tracepoint.Array:
		b = append(b, '[')
		for i := range v.Len() {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendValue(b, v.Index(i))
		}
		return append(b, ']')
	}
	return v.Append(b)
}
