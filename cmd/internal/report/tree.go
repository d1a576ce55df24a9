package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/escape"
)

// A node counts the samples whose stacks pass through the functions on the way
// to it from a root.
type node struct {
	fn       *function
	weight   weight
	ended    weight // those whose way ends here
	children map[*function]*node
}

// add counts a sample along a way that starts below n.
func (n *node) add(way []*function, w weight) {
	n.weight.add(w)
	for _, fn := range way {
		child := n.children[fn]
		if child == nil {
			if n.children == nil {
				n.children = make(map[*function]*node)
			}
			child = &node{fn: fn}
			n.children[fn] = child
		}
		n = child
		n.weight.add(w)
	}
	n.ended.add(w)
}

// walk visits the nodes below n, heaviest first, each with the names on the way to
// it. It goes below a node only if visit returns true.
func (n *node) walk(way []string, visit func(n *node, way []string) bool) {
	children := slices.SortedFunc(maps.Values(n.children), func(a, b *node) int {
		return cmp.Or(cmp.Compare(b.weight.period, a.weight.period), strings.Compare(a.fn.String(), b.fn.String()))
	})
	for _, child := range children {
		if way := append(way, child.fn.String()); visit(child, way) {
			child.walk(way, visit)
		}
	}
}

// addToTree counts the stack in c.path, if it has the function in focus. In a
// recursion, callers start at its innermost call, and callees at its outermost.
func (c *counter) addToTree(root *node, w weight) {
	if c.Callees != "" {
		slices.Reverse(c.path)
	}
	if i := slices.IndexFunc(c.path, func(fn *function) bool { return fn.focus }); i >= 0 {
		root.add(c.path[i+1:], w)
	}
}

// writeTree writes the callers or callees of the function in focus.
func (c *Counts) writeTree(out io.Writer, t *table) {
	heading, last := "Callees", "Self"
	if c.Callers != "" {
		heading, last = "Callers", ""
	}
	width := max(len("Samples"), len(fmt.Sprint(t.samples)))
	numbers := func(total, self, samples string) string {
		if last == "" {
			return fmt.Sprintf("%7s%s%*s%s", total, gap, width, samples, gap)
		}
		return fmt.Sprintf("%7s%s%7s%s%*s%s", total, gap, self, gap, width, samples, gap)
	}
	if !c.JSON {
		fmt.Fprintln(out, c.Screen.Paint(console.Bold, numbers("Total", last, "Samples")+heading))
	}
	line := func(n *node, way []string) bool {
		switch {
		case len(way) > 1 && t.percent(n.weight.period) < c.Limit:
			return false
		case c.JSON:
			o := newObject(t).list("path", way).count("samples", n.weight.samples).weight("total", n.weight.period)
			if last != "" {
				o = o.weight("self", n.ended.period)
			}
			o.write(out)
			return true
		}
		text := numbers(share(t.percent(n.weight.period)), share(t.percent(n.ended.period)), fmt.Sprint(n.weight.samples)) +
			strings.Repeat("  ", len(way)-1) + escape.String(way[len(way)-1])
		if c.Screen.Width > 0 {
			text = console.Shorten(text, c.Screen.Width)
		}
		fmt.Fprintln(out, text)
		return true
	}
	root := []string{c.focus()}
	line(&t.tree, root)
	t.tree.walk(root, line)
}

// Stacks says how to list the stacks of each row. It is a flag value, written as
// for perf report -g: "none", or "folded" and then any of a least share in
// percent, "caller" or "callee", and "percent", "period" or "count".
type Stacks struct {
	On    bool
	limit float64
	order string
	value string
}

// Set reads text.
func (s *Stacks) Set(text string) error {
	*s = Stacks{limit: 0.5}
	known := false
	for word := range strings.SplitSeq(text, ",") {
		switch limit, err := strconv.ParseFloat(word, 64); {
		case word == "none", word == "folded":
			s.On, known = word == "folded", true
		case word == "caller", word == "callee":
			s.order = word
		case word == "percent", word == "period", word == "count":
			s.value = word
		case word == "function": // the only way in which we tell callers apart
		case err == nil && limit >= 0:
			s.limit = limit
		default:
			known = false
		}
		if !known {
			return errors.New("want none or folded; for a tree, use --callers SYMBOL or --callees SYMBOL")
		}
	}
	return nil
}

// String returns the kind of list.
func (s *Stacks) String() string {
	if s.On {
		return "folded"
	}
	return ""
}

// Type names the kind of value in a command's help.
func (*Stacks) Type() string { return "KIND" }

// addStack counts the stack in c.path for the row that its sampled address is in.
func (c *counter) addStack(r *row, w weight) {
	// As in perf, the default order depends on whether there are totals.
	if c.Stacks.order == "caller" || c.Stacks.order == "" && !c.NoChildren {
		slices.Reverse(c.path)
	}
	if r.stacks == nil {
		r.stacks = new(node)
	}
	r.stacks.add(c.path, w)
}

// stackLines returns the stacks of r, heaviest first, as "VALUE a;b;c".
func (c *Counts) stackLines(r *row) (lines []string) {
	type stack struct {
		weight
		text string
	}
	var stacks []stack
	if r.stacks != nil {
		r.stacks.walk(nil, func(n *node, way []string) bool {
			way[len(way)-1] = strings.ReplaceAll(way[len(way)-1], ";", ":")
			if n.ended.samples > 0 && r.table.percent(n.ended.period) >= c.Stacks.limit {
				stacks = append(stacks, stack{n.ended, escape.String(strings.Join(way, ";"))})
			}
			return true
		})
	}
	slices.SortStableFunc(stacks, func(a, b stack) int { return cmp.Compare(b.period, a.period) })
	for _, s := range stacks {
		value := share(r.table.percent(s.period))
		switch c.Stacks.value {
		case "period":
			value = fmt.Sprint(s.period)
		case "count":
			value = fmt.Sprint(s.samples)
		}
		lines = append(lines, value+" "+s.text)
	}
	return lines
}
