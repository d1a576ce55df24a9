package buildid_test

import (
	"strings"
	"testing"

	"github.com/perfsym/perfsym/buildid"
)

func pad(id buildid.ID) buildid.ID { return id + buildid.ID(make([]byte, 20-len(id))) }

func TestMatches(t *testing.T) {
	long := buildid.ID(strings.Repeat("0123", 8))
	for _, tt := range []struct {
		a, b buildid.ID
		want bool
	}{
		{long[:8], long[:8], true},
		{long[:8], pad(long[:8]), true},
		{long, long[:20], true},
		{long[:8], long[:16], false},
		{long[:16], long[:20], false},
		{long, long[:31] + "x", false},
		{"", "", false},
		{"", pad(""), false},
	} {
		if tt.a.Matches(tt.b) != tt.want || tt.b.Matches(tt.a) != tt.want {
			t.Errorf("%v and %v: want a match to be %v", tt.a, tt.b, tt.want)
		}
	}
}

func TestParse(t *testing.T) {
	if id, err := buildid.Parse("00AbfF"); id != "\x00\xab\xff" || id.String() != "00abff" {
		t.Errorf("Parse = %v, %v", id, err)
	}
	if id, err := buildid.Parse("abc"); err == nil {
		t.Errorf("an odd number of digits gave %v", id)
	}
}

func TestForJIT(t *testing.T) {
	// From Python: sha1(struct.pack("<QQ", 0x7f0000001000, 1) + b"\xc3py::main")
	const want = "91f94324b14ba4827e0ca6d19008e4084df3c3f2"
	id := buildid.ForJIT(0x7f0000001000, []byte{0xc3}, "py::main")
	if id.String() != want {
		t.Errorf("ForJIT = %v, want %s", id, want)
	}
	if buildid.ForJIT(0x7f0000001000, []byte("\xc3p"), "y::main") == id {
		t.Error("moving a byte from the name to the code kept the ID")
	}
}
