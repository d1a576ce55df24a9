package perfdata

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"strings"

	"github.com/perfsym/perfsym/internal/unpack"
)

var foreignMagics = []struct {
	at          int
	magic, what string
}{
	{0, "\x7fELF", "an ELF file"},
	{0, "DTiJ", "a jitdump file; give the recording that refers to it"},
	{0, "JiTD", "a jitdump file; give the recording that refers to it"},
	{0, "PK\x03\x04", "a zip archive"},
	{0, "PK\x05\x06", "a zip archive"},
	{257, "ustar", "a tar archive"},
	{0, "7z\xbc\xaf", "a 7-Zip archive"},
	{0, "BZh", "bzip2 data; decompress it first"},
	{0, "\x04\x22\x4d\x18", "LZ4 data; decompress it first"},
	{0, "PERFFILE", "in the PERFFILE format of perf before 3.4"},
	{0, "ELIFFREP", "in the PERFFILE format of perf before 3.4"},
	{0, "FLR\x00", "a Java Flight Recorder file"},
	{0, "\xff\xfe", "UTF-16 text, as PowerShell's > makes of binary output"},
}

// identify says what a file that starts with b is, given that it is not a
// recording.
func identify(b []byte) string {
	if len(b) == 0 {
		return "the input is empty"
	}
	what := func() string {
		for _, m := range foreignMagics {
			if len(b) > m.at && bytes.HasPrefix(b[m.at:], []byte(m.magic)) {
				return m.what
			}
		}
		switch {
		case unpack.FormatOf(b) != "":
			return fmt.Sprintf("compressed more than %d times over", maxWrappers)
		case isText(b):
			return identifyText(b)
		case isPprof(b):
			return "a pprof profile"
		}
		return fmt.Sprintf("unknown data that start with %q", b[:min(len(b), 8)])
	}
	return "the input is " + what()
}

func identifyText(b []byte) string {
	for _, t := range []struct{ pattern, what string }{
		{`(?m)^# (Samples:|Total Lost Samples|To display the perf)`, `the text of "perf report"; give the perf.data file instead`},
		{`(?m)^# captured on| \d+\.\d{6,9}: `, `the text of "perf script"; give the perf.data file instead`},
		{`\A\s*(\{|\[\s*\{)`, "JSON text"},
		{`\A[[:xdigit:]]{8,16} \w \S`, "a list of symbols, such as kallsyms"},
		{`\A(0x)?[[:xdigit:]]+ (0x)?[[:xdigit:]]+ \S`, "a perf map; give the recording that refers to it"},
		{`(?m)^\S.*;.* \d+\r?$`, "text with folded stacks"},
	} {
		if regexp.MustCompile(t.pattern).Match(b) {
			return t.what
		}
	}
	return "text"
}

// isText reports whether b has no control characters but those of a terminal.
func isText(b []byte) bool {
	for _, c := range b {
		if c < ' ' && !strings.ContainsRune("\t\n\r\b\x1b", rune(c)) || c == 0xff {
			return false
		}
	}
	return true
}

// isPprof reports whether b starts like the fields of a profile.proto message.
func isPprof(b []byte) bool {
	fields := 0
	for ; len(b) > binary.MaxVarintLen64; fields++ {
		field, wire := b[0]>>3, b[0]&7
		v, n := binary.Uvarint(b[1:])
		if field == 0 || field > 15 || wire != 0 && wire != 2 || n <= 0 {
			return false
		}
		b = b[1+n:]
		if wire == 2 {
			b = b[min(v, uint64(len(b))):]
		}
	}
	return fields >= 3
}
