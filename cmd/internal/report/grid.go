package report

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/escape"
)

const (
	gap = "  "
	// Off a terminal nothing is cut, but a longer cell pushes the rest of its
	// line aside instead of widening the column.
	widestColumn = 60
)

// A grid lays out columns of numbers, and then columns of text.
type grid struct {
	screen  console.Screen
	numbers []string // their headings
	columns []column
	lines   []line
	indent  string
}

type column struct {
	heading string
	isPath  bool // a terminal shows only its last element
}

type line struct {
	numbers, cells []string
	below          []string // lines that follow as they are
}

// newGrid returns a grid with a column of text for each key.
func (c *Counts) newGrid(numbers ...string) *grid {
	g := &grid{screen: c.Screen, numbers: numbers}
	for _, k := range c.By {
		g.columns = append(g.columns, column{k.heading(), k == File})
	}
	if c.Stacks.On {
		g.indent = " " // by which scripts tell a row from a stack
	}
	return g
}

func (g *grid) add(cells []string, numbers ...string) {
	l := line{numbers: numbers}
	for i, cell := range cells {
		if g.columns[i].isPath && g.screen.Width > 0 && cell != "" {
			cell = path.Base(cell)
		}
		l.cells = append(l.cells, escape.String(cell))
	}
	g.lines = append(g.lines, l)
}

// below puts some lines below the last one that was added.
func (g *grid) below(lines []string) { g.lines[len(g.lines)-1].below = lines }

// write writes g, and says how many more rows there are.
func (g *grid) write(out io.Writer, more int) {
	heading := line{numbers: g.numbers}
	for _, c := range g.columns {
		heading.cells = append(heading.cells, escape.String(c.heading))
	}
	lines := slices.Insert(g.lines, 0, heading)
	numbers, cells := g.fit(lines)
	for i, l := range lines {
		text := g.join(l, numbers, cells)
		if i == 0 {
			text = g.screen.Paint(console.Bold, text)
		}
		fmt.Fprintln(out, text)
		for _, text := range l.below {
			fmt.Fprintln(out, text)
		}
	}
	if more > 0 {
		fmt.Fprintf(out, "(%s)\n", console.Count(more, "more row"))
	}
}

// fit returns the width of each column. If the screen is too narrow, the widest
// columns of text give way.
func (g *grid) fit(lines []line) (numbers, cells []int) {
	numbers, cells = make([]int, len(g.numbers)), make([]int, len(g.columns))
	limit := cmp.Or(g.screen.Width, widestColumn)
	for _, l := range lines {
		for i, n := range l.numbers {
			numbers[i] = max(numbers[i], len(n))
		}
		for i, cell := range l.cells {
			cells[i] = max(cells[i], min(utf8.RuneCountInString(cell), limit))
		}
	}
	used := len(g.indent) - len(gap)
	for _, w := range slices.Concat(numbers, cells) {
		used += len(gap) + w
	}
	for ; g.screen.Width > 0 && used > g.screen.Width; used-- {
		if i := slices.Index(cells, slices.Max(cells)); cells[i] > 1 {
			cells[i]--
		}
	}
	return numbers, cells
}

func (g *grid) join(l line, numbers, cells []int) string {
	var parts []string
	for i, n := range l.numbers {
		parts = append(parts, strings.Repeat(" ", numbers[i]-len(n))+n)
	}
	for i, cell := range l.cells {
		if g.screen.Width > 0 {
			cell = console.Shorten(cell, cells[i])
		}
		if i < len(l.cells)-1 {
			cell += strings.Repeat(" ", max(0, cells[i]-utf8.RuneCountInString(cell)))
		}
		parts = append(parts, cell)
	}
	return g.indent + strings.Join(parts, gap)
}
