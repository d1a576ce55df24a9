package listing

import (
	"bufio"
	"fmt"
	"io"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/symbolize/annotate"
)

// JSON writes each function as an object on a line of its own. docs/stacks.md
// lists the keys.
func JSON(w io.Writer, funcs []*annotate.Func, o Options) error {
	out := bufio.NewWriter(w) // Flush reports any error
	for _, f := range funcs {
		fmt.Fprintf(out, `{"symbol":%s,"dso":%s,"event":%s,"samples":%d,"share":%g`,
			quote(f.Symbol.Name), quote(f.DSO.Path), quote(f.Event.Name), f.Samples, f.Share)
		if f.Err != nil {
			fmt.Fprintf(out, `,"error":%s`, quote(console.WithFlags(f.Err.Error())))
		}
		fmt.Fprint(out, `,"instructions":[`)
		for i, in := range f.Insts {
			fmt.Fprintf(out, `%s{"address":"%#x","bytes":"%x","text":%s,"samples":%d,"share":%g`,
				comma(i), in.Addr, in.Bytes, quote(in.Text), in.Samples, float64(in.Samples)/float64(f.Samples))
			if in.Target != "" {
				fmt.Fprintf(out, `,"target":%s`, quote(in.Target))
			}
			fmt.Fprint(out, `,"lines":[`)
			for j, l := range o.lines(in) {
				fmt.Fprintf(out, `%s{"symbol":%s,"file":%s,"line":%d}`, comma(j), quote(l.Func), quote(l.File), l.Line)
			}
			fmt.Fprint(out, "]}")
		}
		fmt.Fprint(out, "]}\n")
	}
	return out.Flush()
}

// quote is unlike encoding/json in that it escapes every control character.
func quote(s string) []byte { return escape.AppendJSON(nil, s) }

// comma returns what goes before the ith element of an array.
func comma(i int) string { return ","[:min(i, 1)] }
