// Package listing prints annotated functions, for people and for tools.
package listing

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/symbolize/annotate"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// Options configure a listing.
type Options struct {
	Screen   console.Screen
	NoInline bool // give inlined code the position of its outermost call
}

// The shares of a function's samples, in percent, from which a line is colored.
const (
	warm = 0.5
	hot  = 5
)

const faint console.Style = "2"

// Text writes each function's instructions, under their source positions.
func Text(w io.Writer, funcs []*annotate.Func, o Options) error {
	p := printer{w: bufio.NewWriter(w), Options: o}
	for i, f := range funcs {
		if i > 0 {
			p.line("", "")
		}
		p.function(f)
	}
	return p.w.Flush()
}

type printer struct {
	Options
	w       *bufio.Writer
	sources sources
}

// line writes one line, which may hold names from the recording.
func (p *printer) line(style console.Style, text string) {
	text = escape.String(text)
	if style != "" {
		text = p.Screen.Paint(style, text)
	}
	fmt.Fprintln(p.w, text) // Flush reports any error
}

func (p *printer) function(f *annotate.Func) {
	p.sources = sources{f.Sources, make(map[string][]string)}
	p.line(console.Bold, f.Symbol.Name)
	p.line("", fmt.Sprintf("%.2f%% of %s, %d samples, in %s", 100*f.Share, f.Event.Name, f.Samples, f.DSO.Path))
	if f.Err != nil {
		p.line(console.Yellow, console.WithFlags(f.Err.Error()))
	}
	p.line("", "")
	width := len(fmt.Sprintf("%x", f.Symbol.Addr+f.Symbol.Size))
	var shown []objfile.Line
	for _, in := range f.Insts {
		lines := p.lines(in)
		p.position(lines, shown)
		shown = lines

		share, style := "", console.Style("")
		if percent := 100 * float64(in.Samples) / float64(f.Samples); in.Samples > 0 {
			share = fmt.Sprintf("%.2f%%", percent)
			switch {
			case percent >= hot:
				style = console.Red
			case percent >= warm:
				style = console.Yellow
			}
		}
		p.line(style, strings.TrimRight(fmt.Sprintf("%7s  %*x  %s", share, width, in.Addr, instText(in)), " "))
	}
}

// lines returns the positions to show for in, innermost first.
func (o *Options) lines(in annotate.Inst) []objfile.Line {
	if o.NoInline && len(in.Lines) > 1 {
		return in.Lines[len(in.Lines)-1:]
	}
	return in.Lines
}

// position writes those calls of lines, outermost first, that were not open at
// the instruction before. Each inlined call is indented one step more.
func (p *printer) position(lines, before []objfile.Line) {
	changed := false
	for i, l := range slices.Backward(lines) {
		depth := len(lines) - 1 - i
		if j := len(before) - 1 - depth; !changed && j >= 0 && samePlace(l, before[j]) && (i > 0 || j == 0) {
			continue
		}
		changed = true
		text := strings.Repeat(" ", 9+2*depth) + path.Base(cmp.Or(l.File, "?"))
		if l.Line > 0 {
			text += fmt.Sprintf(":%d", l.Line)
		}
		if depth > 0 {
			text += " (inlined " + console.Shorten(l.Func, maxInlinedName) + ")"
		}
		if source := p.sources.line(l.File, l.Line); source != "" {
			text += "  " + source
		}
		p.line(faint, text)
	}
}

// maxInlinedName keeps the names of C++ templates from hiding the code.
const maxInlinedName = 60

func samePlace(a, b objfile.Line) bool {
	return a.Line == b.Line && a.File == b.File && a.Func == b.Func
}

func instText(in annotate.Inst) string {
	switch {
	case in.Text == "" && len(in.Bytes) > 0:
		return fmt.Sprintf("(bytes) % x", in.Bytes)
	case in.Target != "":
		return in.Text + " <" + in.Target + ">"
	}
	return in.Text
}
