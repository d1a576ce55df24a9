package console

import (
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/term"
)

// A Screen describes a terminal. The zero Screen stands for a file or a pipe.
type Screen struct {
	Width, Height int  // in characters
	Cursor        bool // a line can be erased
	Color         bool
}

// ScreenOf describes w. It follows the conventions NO_COLOR and TERM=dumb.
func ScreenOf(w io.Writer) Screen {
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) {
		return Screen{}
	}
	s := Screen{Width: 80, Height: 24, Cursor: os.Getenv("TERM") != "dumb"}
	if width, height, err := term.GetSize(int(f.Fd())); err == nil && width > 0 && height > 0 {
		s.Width, s.Height = width, height
	}
	s.Color = s.Cursor && os.Getenv("NO_COLOR") == ""
	return s
}

// A Style is a parameter of a terminal's "select graphic rendition".
type Style string

// The styles in use.
const (
	Bold   Style = "1"
	Red    Style = "31"
	Yellow Style = "33"
)

// Paint returns text in a style, if the screen shows color.
func (s Screen) Paint(style Style, text string) string {
	if !s.Color {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[m"
}

// Shorten cuts the middle out of s, if it has more than width characters. The
// ends of a path or of a C++ name tell the most.
func Shorten(s string, width int) string {
	if utf8.RuneCountInString(s) <= width {
		return s
	}
	if width < 1 {
		return ""
	}
	r := []rune(s)
	head := (width - 1) / 2
	return string(r[:head]) + "…" + string(r[len(r)-(width-1-head):])
}
