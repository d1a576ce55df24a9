package archive

import (
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

// A Text is a string of any bytes, as Linux paths are. Where JSON or zip would
// mangle a byte, it is written as %XX.
type Text string

// MarshalText implements [encoding.TextMarshaler].
func (t Text) MarshalText() ([]byte, error) { return []byte(t.escaped()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Text) UnmarshalText(text []byte) error {
	s, err := url.PathUnescape(string(text))
	*t = Text(s)
	return err
}

func (t Text) escaped() string {
	var b strings.Builder
	for s := string(t); s != ""; {
		r, n := utf8.DecodeRuneInString(s)
		if r < ' ' || r == 0x7f || r == '%' || r == '\\' || r == utf8.RuneError && n == 1 {
			fmt.Fprintf(&b, "%%%02X", s[0])
		} else {
			b.WriteString(s[:n])
		}
		s = s[n:]
	}
	return b.String()
}
