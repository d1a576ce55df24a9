package pprof

import "encoding/binary"

// Field numbers of pprof's profile.proto.
const (
	profileSampleType        = 1
	profileSample            = 2
	profileMapping           = 3
	profileLocation          = 4
	profileFunction          = 5
	profileString            = 6
	profileTime              = 9
	profileDuration          = 10
	profilePeriodType        = 11
	profilePeriod            = 12
	profileComment           = 13
	profileDefaultSampleType = 14

	valueType = 1
	valueUnit = 2

	sampleLocations = 1
	sampleValues    = 2
	sampleLabel     = 3

	labelKey  = 1
	labelStr  = 2
	labelNum  = 3
	labelUnit = 4

	anyID = 1 // of a mapping, a location or a function

	mappingStart        = 2
	mappingLimit        = 3
	mappingOffset       = 4
	mappingFile         = 5
	mappingBuildID      = 6
	mappingHasFunctions = 7
	mappingHasFiles     = 8
	mappingHasLines     = 9
	mappingHasInlines   = 10

	locationMapping = 2
	locationAddress = 3
	locationLine    = 4

	lineFunction = 1
	lineLine     = 2
	lineColumn   = 3

	functionName       = 2
	functionSystemName = 3
	functionFile       = 4
	functionStartLine  = 5
)

// wireBytes is the wire type of a string, a message or a packed list.
const wireBytes = 2

// A field is a protocol buffer field that holds a varint.
type field struct {
	number byte // below 16, so that its tag is one byte
	value  uint64
}

// appendFields appends those fields that are not zero.
func appendFields(b []byte, fields ...field) []byte {
	for _, f := range fields {
		if f.value != 0 {
			b = binary.AppendUvarint(append(b, f.number<<3), f.value)
		}
	}
	return b
}

// appendMessage appends a field that holds a message of at most 11 fields,
// whose length thus fits one byte.
func appendMessage(b []byte, number byte, fields ...field) []byte {
	start := len(b) + 2
	b = appendFields(append(b, number<<3|wireBytes, 0), fields...)
	b[start-1] = byte(len(b) - start)
	return b
}

// appendBytes appends a field that holds the parts, one after the other.
func appendBytes(b []byte, number byte, parts ...[]byte) []byte {
	size := 0
	for _, p := range parts {
		size += len(p)
	}
	b = binary.AppendUvarint(append(b, number<<3|wireBytes), uint64(size))
	for _, p := range parts {
		b = append(b, p...)
	}
	return b
}

func boolField(number byte, value bool) field {
	if value {
		return field{number, 1}
	}
	return field{number, 0}
}
