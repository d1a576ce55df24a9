package dump

import (
	"fmt"
	"reflect"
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

// fields prints the fields of the struct that ptr points to as " name=value",
// but for those that were not recorded. Going by reflection keeps the dump
// complete as the records gain fields.
func (p *printer) fields(ptr any) { p.structFields(reflect.ValueOf(ptr).Elem(), " ") }

func (p *printer) structFields(v reflect.Value, sep string) {
	t := v.Type()
	for i := range t.NumField() {
		f, value := t.Field(i), v.Field(i)
		if f.Anonymous {
			p.structFields(value, sep)
			continue
		}
		absent := value.IsZero()
		switch {
		case t.Name() == "RecordHeader" && (f.Name == "Type" || f.Name == "Event" || f.Name == "Offset"):
			continue // they lead the line
		case t.Name() == "Attr" && (f.Name == "Type" || f.Name == "Config"):
			absent = false
		case value.Kind() == reflect.Int && f.Name != "MachinePID" && f.Name != "VCPU":
			absent = value.Int() == -1 // thread 0 and CPU 0 exist
		}
		if !f.IsExported() || absent {
			continue
		}
		p.printf("%s%s", sep, strings.ToLower(f.Name))
		sep = " "
		switch {
		case value.Kind() == reflect.Bool:
		case f.Name == "Time":
			p.printf("=%s", seconds(value.Uint()))
		default:
			p.printf("=")
			p.value(value, hexFields[f.Name])
		}
	}
}

func (p *printer) value(v reflect.Value, hex bool) {
	if s, ok := v.Interface().(fmt.Stringer); ok {
		p.printf("%v", s)
		return
	}
	switch v.Kind() {
	case reflect.String:
		p.printf("%q", v.String())
	case reflect.Struct:
		p.printf("{")
		p.structFields(v, "")
		p.printf("}")
	case reflect.Slice, reflect.Array:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			p.printf("%.*x", maxBytes, v.Bytes())
			if v.Len() > maxBytes {
				p.printf("...(%d bytes)", v.Len())
			}
			return
		}
		p.printf("[")
		for i := range v.Len() {
			if i > 0 {
				p.printf(" ")
			}
			p.value(v.Index(i), hex)
		}
		p.printf("]")
	default:
		if hex {
			p.printf("%#x", v.Interface())
		} else {
			p.printf("%d", v.Interface())
		}
	}
}
