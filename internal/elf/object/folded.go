package object

import (
	"bytes"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/internal/elf/srcline"
)

// Described returns the symbol to show beside lines that belong to the function
// with the given linkage name, and that lie in sym. That is sym, unless the two are
// different functions with identical code, which a compiler or linker has folded.
func (f *File) Described(sym *Symbol, function string) *Symbol {
	if function == "" || function == sym.Mangled || f.dwarf.Load() == nil {
		return sym
	}
	key := description{sym, function}
	if known, ok := f.described.Load(key); ok {
		return known.(*Symbol)
	}
	if name := f.foldedInto(sym, function); name != "" {
		sym = f.funcSymbol(srcline.Func{Name: name, Addr: sym.Addr, Size: sym.Size})
	}
	const entrySize = 96
	f.held.Add(entrySize)
	f.described.Store(key, sym)
	return sym
}

type description struct {
	sym      *Symbol
	function string
}

// foldedInto returns the linkage name of function if it shares its code with sym,
// and "" if sym is just another name for it.
func (f *File) foldedInto(sym *Symbol, function string) string {
	aliases := f.symbols().namesAt(sym.Addr)
	if _, isGo := f.goFunc(sym.Addr); isGo || len(aliases) < 2 && !f.linkerFolds() || isNameOf(sym.Mangled, function) {
		return ""
	}
	d := f.dwarf.Load()
	i := slices.IndexFunc(aliases, func(name string) bool { return isNameOf(name, function) })
	switch {
	case i < 0:
		// gold drops the symbol of a static function that it folds.
		if f.linkerFolds() && d.Defines(sym.Addr, stem(sym.Mangled)) {
			return function
		}
	case isMangled(sym.Mangled) && isMangled(aliases[i]), // only C gives a function several names
		d.Defines(sym.Addr, stem(sym.Mangled)),
		f.linkerFolds() && d.MayDefine(stem(sym.Mangled)):
		return aliases[i]
	}
	return ""
}

// stem returns a symbol's name without a version or a suffix such as ".isra.0".
func stem(name string) string {
	if i := strings.IndexAny(name, ".@"); i > 0 {
		return name[:i]
	}
	return name
}

// isNameOf reports whether a symbol is that of a function of the debug information.
// There, gcc gives a static function of C++ only the last part of its name.
func isNameOf(symbol, function string) bool {
	if !isMangled(symbol) {
		return stem(symbol) == stem(function)
	}
	name := Demangle(symbol)
	return name == Demangle(function) || strings.HasSuffix(name, "::"+function)
}

// linkedByFolder reports whether the file says that gold, lld or mold made it. GNU
// ld never folds functions.
func (f *File) linkedByFolder() bool {
	comment, _ := f.Section(".comment")
	return f.linkedByGold() || bytes.Contains(comment.Data, []byte("LLD")) || bytes.Contains(comment.Data, []byte("mold"))
}

func (f *File) linkedByGold() bool { return f.bin.Section(".note.gnu.gold-version") != nil }

// namesAt returns the names of the symbols that start at addr.
func (t *symbolTable) namesAt(addr uint64) (names []string) {
	i, ok := slices.BinarySearch(t.starts, addr)
	if !ok {
		return nil
	}
	group := t.aliases(int(t.spans[i].first))
	for _, e := range group[:min(len(group), maxAliases)] {
		s := t.sym(e)
		if name := string(t.name(e, &s)); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
