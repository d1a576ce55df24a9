package pprof

import (
	"fmt"
	"math"
	"slices"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/tracepoint"
)

// fieldsOf returns the fields of e that become labels.
func (o *Options) fieldsOf(e *perfdata.Event) (fields []*tracepoint.Field) {
	for _, name := range o.Fields {
		if f := e.Format.Field(name); f != nil && !slices.Contains(fields, f) {
			fields = append(fields, f)
		}
	}
	return fields
}

// checkFields warns of each wanted field that gave no label.
func (p *Profile) checkFields() {
	for _, name := range p.opts.Fields {
		if !slices.ContainsFunc(p.events.First, func(e *perfdata.Event) bool { return e.Format.Field(name) != nil }) {
			p.opts.Warn(fmt.Errorf("no sampled event has a field %q, so there is no such label", name))
		}
	}
}

func (p *Profile) appendFieldLabel(b []byte, f *tracepoint.Field, raw []byte) []byte {
	key := f.Name
	switch key {
	case "comm", "pid", "tid", "wait", "cgroup", "event": // a field's pid is often another thread's
		key = "field:" + key
	}
	switch v := f.Value(raw); {
	case v.Kind() == tracepoint.Invalid:
		return b
	case v.Kind() == tracepoint.Int, v.Kind() == tracepoint.Uint && v.Uint() <= math.MaxInt64:
		return p.appendNumberLabel(b, key, v.Int())
	default:
		return p.appendTextLabel(b, key, v.String())
	}
}
