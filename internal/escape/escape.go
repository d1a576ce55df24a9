// Package escape makes names from a recording safe to print. Such a name can
// hold any bytes, among them line breaks and a terminal's control sequences.
package escape

import (
	"encoding/binary"
	"unicode"
	"unicode/utf8"
)

const hexDigits = "0123456789abcdef"

// String returns s as [Append] writes it.
func String(s string) string {
	if printable(s) == len(s) {
		return s
	}
	return string(Append(make([]byte, 0, len(s)+8), s))
}

// printable returns the length of the run of printable ASCII that starts s. It
// tests eight bytes at a time, since C++ names run to hundreds.
func printable(s string) int {
	const ones = 0x0101010101010101
	n := 0
	for ; len(s)-n >= 8; n += 8 {
		// Adding 1 sets the top bit of 0x7f, and taking a space that of any less.
		if w := binary.LittleEndian.Uint64([]byte(s[n : n+8])); (w|(w+ones)|(w-' '*ones))&(0x80*ones) != 0 {
			break
		}
	}
	for n < len(s) && ' ' <= s[n] && s[n] <= '~' {
		n++
	}
	return n
}

// Append appends s to b as valid UTF-8 on one line. Each byte of a control
// character or of invalid UTF-8 becomes \xNN. A backslash stays as it is, since
// it is common in the names of PHP and .NET, so escaping twice changes nothing.
func Append(b []byte, s string) []byte {
	start := 0
	for i := printable(s); i < len(s); {
		if c := s[i]; ' ' <= c && c <= '~' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if isControl(r) || r == utf8.RuneError && size == 1 {
			b = append(b, s[start:i]...)
			for _, c := range []byte(s[i : i+size]) {
				b = append(b, '\\', 'x', hexDigits[c>>4], hexDigits[c&15])
			}
			start = i + size
		}
		i += size
	}
	return append(b, s[start:]...)
}

// AppendJSON appends s to b as a quoted JSON string that holds no raw control
// character. Each byte of invalid UTF-8 becomes U+FFFD, as in encoding/json.
func AppendJSON(b []byte, s string) []byte {
	b = append(b, '"')
	start := 0
	for i := 0; i < len(s); {
		c := s[i]
		if ' ' <= c && c <= '~' && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case c == '"' || c == '\\':
			b = append(append(b, s[start:i]...), '\\', c)
			start = i + size
		case isControl(r) || r == utf8.RuneError:
			b = append(b, s[start:i]...)
			b = append(b, '\\', 'u', hexDigits[r>>12], hexDigits[r>>8&15], hexDigits[r>>4&15], hexDigits[r&15])
			start = i + size
		}
		i += size
	}
	return append(append(b, s[start:]...), '"')
}

// isControl reports whether r ends a line, commands a terminal, or reorders
// the text around it. All such runes are below U+10000.
func isControl(r rune) bool {
	return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r)
}
