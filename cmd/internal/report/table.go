package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/events"
)

const (
	gap = "  "
	// Off a terminal nothing is cut, but a longer cell pushes the rest of its
	// line aside instead of widening the column.
	widestColumn = 60
	// chromeLines is the height of a table without its rows, and of what the
	// command prints below it.
	chromeLines = 10
)

// write writes the tables of the given events.
func (c *counter) write(w io.Writer, order []int) error {
	out := bufio.NewWriter(w)
	for i, n := range order {
		if i > 0 {
			fmt.Fprintln(out)
		}
		t, e := c.tables[n], c.events.First[n]
		amount := console.Count(t.period, "event")
		if events.IsTime(e) {
			amount = fmt.Sprintf("%.3f s", float64(t.period)/1e9)
		}
		fmt.Fprintf(out, "%s: %s, %s\n", escape.String(events.Name(e)), console.Count(t.samples, "sample"), amount)
		c.writeTable(out, t, len(order))
	}
	return out.Flush()
}

func (c *counter) writeTable(out io.Writer, t *table, tables int) {
	slices.SortFunc(t.rows, func(a, b *row) int {
		if n := cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(b.self, a.self), cmp.Compare(b.samples, a.samples)); n != 0 {
			return n
		}
		return cmp.Or(slices.Compare(a.code.cells[:], b.code.cells[:]), slices.Compare(a.thread.cells[:], b.thread.cells[:]))
	})
	rows := t.rows
	top := c.Top
	if top == 0 && c.Screen.Height > 0 {
		top = max(c.Screen.Height/tables-chromeLines, 10)
	}
	if top > 0 {
		rows = rows[:min(top, len(rows))]
	}

	lines := [][]string{make([]string, len(c.By))}
	for i, k := range c.By {
		lines[0][i] = strings.ToUpper(k.String()[:1]) + k.String()[1:]
	}
	for _, r := range rows {
		line := make([]string, len(c.By))
		for i, k := range c.By {
			line[i] = escape.String(r.code.cells[k] + r.thread.cells[k])
			if k == File && c.Screen.Width > 0 && line[i] != "" {
				line[i] = path.Base(line[i])
			}
		}
		lines = append(lines, line)
	}

	countWidth := max(len("Samples"), len(fmt.Sprint(t.samples)))
	numbers := func(total, self, samples string) string {
		text := fmt.Sprintf("%7s%s%*s", self, gap, countWidth, samples)
		if c.NoChildren {
			return text
		}
		return fmt.Sprintf("%7s%s%s", total, gap, text)
	}
	share := func(period uint64) string {
		return fmt.Sprintf("%.2f%%", 100*float64(period)/float64(max(t.period, 1)))
	}
	heading := numbers("Total", "Self", "Samples")
	widths := c.fit(lines, len(heading))
	fmt.Fprintln(out, c.Screen.Paint(console.Bold, heading+c.join(lines[0], widths)))
	for i, r := range rows {
		fmt.Fprintln(out, numbers(share(r.total), share(r.self), fmt.Sprint(r.samples))+c.join(lines[i+1], widths))
	}
	if more := len(t.rows) - len(rows); more > 0 {
		fmt.Fprintf(out, "(%s)\n", console.Count(more, "more row"))
	}
}

// fit returns the width of each column of lines, which start after used
// characters. If the screen is too narrow, the widest columns give way.
func (c *counter) fit(lines [][]string, used int) []int {
	widths := make([]int, len(c.By))
	limit := cmp.Or(c.Screen.Width, widestColumn)
	for _, line := range lines {
		for i, cell := range line {
			widths[i] = max(widths[i], min(utf8.RuneCountInString(cell), limit))
		}
	}
	for _, w := range widths {
		used += len(gap) + w
	}
	for ; c.Screen.Width > 0 && used > c.Screen.Width; used-- {
		if i := slices.Index(widths, slices.Max(widths)); widths[i] > 1 {
			widths[i]--
		}
	}
	return widths
}

func (c *counter) join(line []string, widths []int) string {
	var b strings.Builder
	for i, cell := range line {
		if c.Screen.Width > 0 {
			cell = console.Shorten(cell, widths[i])
		}
		b.WriteString(gap + cell)
		if i < len(line)-1 {
			b.WriteString(strings.Repeat(" ", max(0, widths[i]-utf8.RuneCountInString(cell))))
		}
	}
	return b.String()
}
