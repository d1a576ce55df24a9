package perfmap

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

func drain(t testing.TB, r *Reader) (entries []Entry) {
	t.Helper()
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			return entries
		}
		if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, e)
	}
}

var spellings = map[string]string{
	"plain":       "7f00ab 1c JS:*a b;c\n10 0 é\n",
	"0x address":  "0x7f00ab 1c JS:*a b;c\n0x10 0 é\n",
	"zero padded": "0x00000000007f00ab 0x000000000000001c JS:*a b;c\n00000000000000000010 0x0 é\n",
	"capitals":    "0X7F00AB 1C JS:*a b;c\n10 0 é\n",
	"tabs":        "7f00ab\t1c\tJS:*a b;c\n10\t0\té\n",
	"aligned":     "  7f00ab  1c  JS:*a b;c  \n      10   0  é\t\n",
	"CRLF":        "7f00ab 1c JS:*a b;c\r\n10 0 é\r\n",
	"BOM":         "\ufeff7f00ab 1c JS:*a b;c\n10 0 é\n",
	"blank lines": "\n7f00ab 1c JS:*a b;c\n \t\r\n\n10 0 é\n\n",
}

func TestSpellings(t *testing.T) {
	want := []Entry{{0x7f00ab, 0x1c, "JS:*a b;c"}, {0x10, 0, "é"}}
	for name, text := range spellings {
		r := NewReader(strings.NewReader(text))
		if diff := cmp.Diff(want, drain(t, r)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		if n, _ := r.Skipped(); n != 0 {
			t.Errorf("%s: skipped %d lines", name, n)
		}
	}
}

func TestMalformedLineIsSkipped(t *testing.T) {
	for _, bad := range []string{
		"text", "10", "10 20", "10 20 ", "10 2g f", "0x 20 f", "-10 20 f", "10,20,f", "10 20 a\x00b",
		"10000000000000000 1 too wide", "ffffffffffffffff 2 wraps",
		"10 20 " + strings.Repeat("x", maxLine),
	} {
		r := NewReader(strings.NewReader("1 1 a\n\n" + bad + "\n2 1 b\n" + bad + "\n"))
		if diff := cmp.Diff([]Entry{{1, 1, "a"}, {2, 1, "b"}}, drain(t, r)); diff != "" {
			t.Errorf("%.30q (-want +got):\n%.500s", bad, diff)
		}
		if n, first := r.Skipped(); n != 2 || first != 3 {
			t.Errorf("%.30q: Skipped = %d, %d; want 2, 3", bad, n, first)
		}
	}
}

func TestLongName(t *testing.T) {
	name := strings.Repeat("x", maxLine-len("1 2 \n"))
	got := drain(t, NewReader(strings.NewReader("1 2 "+name+"\n")))
	if len(got) != 1 || got[0].Name != name {
		t.Errorf("the longest line that is allowed gave %d entries, or another name", len(got))
	}
}

func TestCutLineWaitsForItsEnd(t *testing.T) {
	var file bytes.Buffer
	r := NewReader(&file)
	for _, step := range []struct {
		add     string
		want    []Entry
		partial Entry
	}{
		{"10 5 one\n20 ", []Entry{{0x10, 5, "one"}}, Entry{}},
		{"6 tw", nil, Entry{0x20, 6, "tw"}},
		{"", nil, Entry{0x20, 6, "tw"}},
		{"o\n", []Entry{{0x20, 6, "two"}}, Entry{}},
	} {
		file.WriteString(step.add)
		if diff := cmp.Diff(step.want, drain(t, r)); diff != "" {
			t.Errorf("after %q (-want +got):\n%s", step.add, diff)
		}
		if got, ok := r.Partial(); got != step.partial || ok != (got != Entry{}) {
			t.Errorf("after %q: Partial = %v, %v; want %v", step.add, got, ok, step.partial)
		}
	}
}

func TestReadErrorNamesLine(t *testing.T) {
	cause := errors.New("disk failed")
	r := NewReader(io.MultiReader(strings.NewReader("\n1 2"), iotest.ErrReader(cause)))
	if _, err := r.Next(); !errors.Is(err, cause) || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("Next: %v; want the cause and line 2", err)
	}
}

func FuzzReader(f *testing.F) {
	for _, text := range spellings {
		f.Add([]byte(text), uint(5))
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint) {
		whole := drain(t, NewReader(bytes.NewReader(data)))

		cut %= uint(len(data) + 1)
		file := bytes.NewBuffer(bytes.Clone(data[:cut]))
		r := NewReader(file)
		grown := drain(t, r)
		file.Write(data[cut:])
		if diff := cmp.Diff(whole, append(grown, drain(t, r)...)); diff != "" {
			t.Fatalf("reading in two steps (-whole +steps):\n%s", diff)
		}

		file.Reset()
		for _, e := range whole {
			fmt.Fprintf(file, "%x %x %s\n", e.Addr, e.Size, e.Name)
		}
		if diff := cmp.Diff(whole, drain(t, NewReader(file))); diff != "" {
			t.Fatalf("printing and reading again (-first +second):\n%s", diff)
		}
	})
}
