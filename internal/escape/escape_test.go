package escape

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var tests = []struct{ in, text, json string }{
	{"", "", `""`},
	{`App\Model::"ünï" 日本`, `App\Model::"ünï" 日本`, `"App\\Model::\"ünï\" 日本"`},
	{"a\nb\tc\x00\x7f", `a\x0ab\x09c\x00\x7f`, `"a\u000ab\u0009c\u0000\u007f"`},
	{"\x1b[31m\u009b", `\x1b[31m\xc2\x9b`, `"\u001b[31m\u009b"`},
	{"\u202e\u2028", `\xe2\x80\xae\xe2\x80\xa8`, `"\u202e\u2028"`},
	{"cut\xe6\x97", `cut\xe6\x97`, `"cut\ufffd\ufffd"`},
	{"\ufffd", "\ufffd", `"\ufffd"`},
}

func TestEscape(t *testing.T) {
	for _, test := range tests {
		if got := String(test.in); got != test.text {
			t.Errorf("String(%q) = %s, want %s", test.in, got, test.text)
		}
		if got := string(AppendJSON(nil, test.in)); got != test.json {
			t.Errorf("AppendJSON(%q) = %s, want %s", test.in, got, test.json)
		}
	}
}

func FuzzEscape(f *testing.F) {
	for _, test := range tests {
		f.Add(test.in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		text, quoted := String(in), AppendJSON(nil, in)
		for _, out := range []string{text, string(quoted)} {
			if !utf8.ValidString(out) || strings.ContainsFunc(out, unicode.IsControl) {
				t.Errorf("%q is not safe", out)
			}
		}
		if again := String(text); again != text {
			t.Errorf("%q became %q", text, again)
		}
		var back string
		if err := json.Unmarshal(quoted, &back); err != nil || back != string([]rune(in)) {
			t.Errorf("%s reads as %q, with error %v", quoted, back, err)
		}
	})
}

func TestEveryByteAtEveryPlace(t *testing.T) {
	for c := range 256 {
		want := fmt.Sprintf(`\x%02x`, c)
		if ' ' <= c && c <= '~' {
			want = string(rune(c))
		}
		for at := range 17 {
			before, after := "~ ~ ~ ~ ~ ~ ~ ~ ~"[:at], "~ ~ ~ ~ ~ ~ ~ ~ ~"[at:]
			if got := String(before + string([]byte{byte(c)}) + after); got != before+want+after {
				t.Fatalf("byte %#x at %d gives %q", c, at, got)
			}
		}
	}
}
