// Package kallsyms reads the kernel's list of symbols: /proc/kallsyms, a copy
// of it, or a System.map.
//
// The list gives no sizes, so a function is taken to end where the next symbol
// starts.
package kallsyms

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"sort"
	"sync"
)

// pageSize is the least that separates the starts of two modules.
const pageSize = 4096

// A Table holds the symbols of one boot of a kernel. It never changes, so
// goroutines may share it.
type Table struct {
	// Skipped is the number of lines that are not symbols, and FirstSkipped
	// the number of the first of them, from 1.
	Skipped, FirstSkipped int
	// Cut says why the list is known to have lost its end, if it is. What the
	// loss may have spoiled is left out.
	Cut error

	entries []entry // by address; those at one address keep the order of the list
	names   []byte
	modules []module // the first is the kernel itself
}

// An entry has no pointers, which keeps the collector out of the table.
type entry struct {
	addr   uint64
	name   uint32 // offset in Table.names
	length uint16
	module uint16 // index in Table.modules
	kind   kind
}

// A kind is what an entry stands for.
type kind byte

// The kinds, by the letters under which they are written.
const (
	code    kind = 't'
	data    kind = 'd'
	unknown kind = '?' // it names nothing, but ends the entry before it
)

type module struct {
	name string
	text uint64 // the address of its first function
}

// A Symbol is a function or a variable of the kernel or of something loaded into it.
type Symbol struct {
	Name       string
	Module     string // empty for the kernel itself; "bpf" for a BPF program
	Addr, Size uint64
}

func (t *Table) name(e entry) []byte { return t.names[e.name:][:e.length] }

func (t *Table) sort() {
	byAddr := func(a, b entry) int { return cmp.Compare(a.addr, b.addr) }
	// The kernel's own symbols come first and in order, so only the rest
	// needs sorting before the two runs are merged.
	n := 1
	for n < len(t.entries) && t.entries[n-1].addr <= t.entries[n].addr {
		n++
	}
	if n >= len(t.entries) {
		return
	}
	rest := slices.Clone(t.entries[n:])
	slices.SortStableFunc(rest, byAddr)
	for out := len(t.entries) - 1; len(rest) > 0; out-- {
		if last := rest[len(rest)-1]; n > 0 && t.entries[n-1].addr > last.addr {
			n--
			t.entries[out] = t.entries[n]
		} else {
			t.entries[out], rest = last, rest[:len(rest)-1]
		}
	}
}

// Find returns the function that holds addr.
func (t *Table) Find(addr uint64) (sym Symbol, ok bool) {
	next := sort.Search(len(t.entries), func(i int) bool { return t.entries[i].addr > addr })
	if next == 0 {
		return Symbol{}, false
	}
	e, ok := t.choose(next - 1)
	if !ok {
		return Symbol{}, false
	}
	// The last symbol of the kernel or of a module must not span the gap to
	// the next. It gets the rest of its page and one more, as in perf.
	size := min(pageSize+-e.addr%pageSize, math.MaxUint64-e.addr)
	if next < len(t.entries) {
		if gap := t.entries[next].addr - e.addr; gap < size || t.entries[next].module == e.module && gap <= maxFunction {
			size = gap
		}
	}
	if addr-e.addr >= size {
		return Symbol{}, false
	}
	return Symbol{Name: string(t.name(e)), Module: t.modules[e.module].name, Addr: e.addr, Size: size}, true
}

// Variable returns the variable that holds addr. Much of the kernel's data has no
// symbol, so a variable reaches the next symbol only if that is within a page.
// Otherwise only its first word is sure to be its own.
func (t *Table) Variable(addr uint64) (sym Symbol, ok bool) {
	next := sort.Search(len(t.entries), func(i int) bool { return t.entries[i].addr > addr })
	for i := next - 1; i >= 0 && t.entries[i].addr == t.entries[next-1].addr; i-- {
		e, size := t.entries[i], uint64(8)
		if e.kind != data || sectionBound().Match(t.name(e)) {
			continue
		}
		if next < len(t.entries) {
			if gap := t.entries[next].addr - e.addr; gap < size || gap <= pageSize && t.entries[next].module == e.module {
				size = gap
			}
		}
		if addr-e.addr >= size {
			break
		}
		return Symbol{Name: string(t.name(e)), Module: t.modules[e.module].name, Addr: e.addr, Size: size}, true
	}
	return Symbol{}, false
}

// sectionBound matches the labels with which the linker script marks sections.
var sectionBound = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(_[se](data|text|inittext)|_end|__(start|stop|end)_.*|__.*_(start|begin|stop|end))$`)
})

// maxFunction is more than the size of any function. A longer distance between
// two symbols of a module is the gap between its code and its data.
const maxFunction = 1 << 20

// choose picks a function among the entries that have the address of entry i,
// which is the last of them. Like perf it takes the last, except that a label
// for the start of a section loses to a function.
func (t *Table) choose(i int) (best entry, ok bool) {
	for addr := t.entries[i].addr; i >= 0 && t.entries[i].addr == addr; i-- {
		switch e := t.entries[i]; {
		case e.kind != code || endsText(t.name(e)):
		case !startsText(t.name(e)):
			return e, true
		case !ok:
			best, ok = e, true
		}
	}
	return best, ok
}

func startsText(name []byte) bool {
	switch string(name) {
	case "_text", "_stext", "_sinittext":
		return true
	}
	return bytes.HasPrefix(name, []byte("__")) && bytes.HasSuffix(name, []byte("_text_start"))
}

func endsText(name []byte) bool {
	return string(name) == "_etext" || string(name) == "_einittext"
}

// Addr returns the address of a symbol of the kernel itself, of any type.
func (t *Table) Addr(name string) (addr uint64, ok bool) {
	for _, e := range t.entries {
		if int(e.length) == len(name) && e.module == 0 && string(t.name(e)) == name {
			return e.addr, true
		}
	}
	return 0, false
}

// ModuleText returns the address of a module's first function. The name must be
// spelled with underscores, as the kernel does.
func (t *Table) ModuleText(name string) (addr uint64, ok bool) {
	for _, m := range t.modules[1:] {
		if m.name == name && m.text != 0 {
			return m.text, true
		}
	}
	return 0, false
}

// ModuleEnd returns where the last function of a module ends, or 0.
func (t *Table) ModuleEnd(name string) uint64 {
	for _, e := range slices.Backward(t.entries) {
		if e.kind == code && t.modules[e.module].name == name {
			sym, _ := t.Find(e.addr)
			return e.addr + sym.Size
		}
	}
	return 0
}

// Write writes t as a list that [Parse] turns into an equal table.
func (t *Table) Write(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, e := range t.entries {
		var module string
		if e.module != 0 {
			module = "\t[" + t.modules[e.module].name + "]"
		}
		fmt.Fprintf(out, "%016x %c %s%s\n", e.addr, e.kind, t.name(e), module)
	}
	return out.Flush()
}
