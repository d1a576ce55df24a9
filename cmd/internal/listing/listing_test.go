package listing

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/annotate"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

func example(name string) []*annotate.Func {
	outer := objfile.Line{Func: name, File: "/src/a.c", Line: 2}
	inner := func(line int) []objfile.Line {
		return []objfile.Line{{Func: "get", File: "/src/b.h", Line: line}, outer}
	}
	return []*annotate.Func{{
		Symbol: &objfile.Symbol{Name: name, Addr: 0x10, Size: 11}, DSO: &maps.DSO{Path: "/bin/" + name},
		Event: &perfdata.Event{Name: "cycles"}, Samples: 100, Share: 0.25,
		Insts: []annotate.Inst{
			{Addr: 0x10, Bytes: []byte{0x55}, Text: "push %rbp", Lines: []objfile.Line{outer}},
			{Addr: 0x11, Bytes: []byte{0x0f, 1, 0xee}, Samples: 99, Lines: inner(7)},
			{Addr: 0x14, Bytes: []byte{0x90}, Text: "nop", Lines: inner(8)},
			{Addr: 0x15, Bytes: []byte{0xe8, 0, 1, 0, 0}, Text: "callq 0x11a", Target: name, Samples: 1, Lines: []objfile.Line{outer}},
			{Addr: 0x1a, Bytes: []byte{0xc3}, Text: "retq", Lines: []objfile.Line{outer}},
		},
	}}
}

func text(t *testing.T, funcs []*annotate.Func, o Options) string {
	var b strings.Builder
	if err := Text(&b, funcs, o); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestText(t *testing.T) {
	funcs := example("f")
	funcs[0].Sources = map[string][]byte{"/src/a.c": []byte("int f() {\r\n\treturn get();\r\n")}
	const want = `f
25.00% of cycles, 100 samples, in /bin/f

         a.c:2  return get();
         10  push %rbp
           b.h:7 (inlined get)
 99.00%  11  (bytes) 0f 01 ee
           b.h:8 (inlined get)
         14  nop
         a.c:2  return get();
  1.00%  15  callq 0x11a <f>
         1a  retq
`
	if diff := cmp.Diff(want, text(t, funcs, Options{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := text(t, example("f"), Options{NoInline: true}); strings.Contains(got, "b.h") || strings.Count(got, "a.c:2\n") != 1 {
		t.Errorf("without inlined calls:\n%s", got)
	}
	got := text(t, example("f"), Options{Screen: console.Screen{Color: true}})
	for _, want := range []string{"\x1b[31m 99.00%", "\x1b[33m  1.00%", "\n         14  nop\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("in color, %q lacks %q", got, want)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "a\n\x1b[2J\u009b\""
	funcs := example(name)
	funcs[0].Err = errors.New(name)
	var b strings.Builder
	if err := JSON(&b, funcs, Options{}); err != nil {
		t.Fatal(err)
	}
	funcs[0].Sources = map[string][]byte{"/src/a.c": []byte("\n\x1b[2J")}
	for out, lines := range map[string]int{b.String(): 1, text(t, funcs, Options{}): 13} {
		if strings.Count(out, "\n") != lines || strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Errorf("control characters in %q", out)
		}
	}
	var got struct{ Symbol, Error string }
	if err := json.Unmarshal([]byte(b.String()), &got); err != nil || got.Symbol != name || got.Error != name {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestJSON(t *testing.T) {
	funcs := example("f")
	funcs[0].Insts = []annotate.Inst{funcs[0].Insts[1], funcs[0].Insts[3]}
	const want = `{"symbol":"f","dso":"/bin/f","event":"cycles","samples":100,"share":0.25,"instructions":[` +
		`{"address":"0x11","bytes":"0f01ee","text":"","samples":99,"share":0.99,` +
		`"lines":[{"symbol":"get","file":"/src/b.h","line":7},{"symbol":"f","file":"/src/a.c","line":2}]},` +
		`{"address":"0x15","bytes":"e800010000","text":"callq 0x11a","samples":1,"share":0.01,"target":"f",` +
		`"lines":[{"symbol":"f","file":"/src/a.c","line":2}]}]}` + "\n"
	var b strings.Builder
	if err := JSON(&b, funcs, Options{}); err != nil || b.String() != want {
		t.Errorf("got %s(%v), want\n%s", &b, err, want)
	}
}
