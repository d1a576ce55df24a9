// Package funcname knows the parts of the names that compilers and runtimes give
// to functions.
package funcname

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// placed matches a JIT function's name that ends in its place in the source:
	//	JS:*parse /srv/parser.js:12:5	py::fib:/srv/fib.py	TRACE_1::fib.lua:3
	placed = regexp.MustCompile(`^(py::[^:]+):(.+)$|^(.*?)(?:::|[ :@])((?:/|[a-z]+:/|node:[a-z]).*|[^ :@]+(?:\.\w+|:\d+):\d+)$`)
	// tier matches what V8 puts before a name: the kind of code, and how it was compiled.
	tier = regexp.MustCompile(`^(?:JS|Script|Eval|Function|LazyCompile|InterpretedFunction|Builtin|BytecodeHandler):[*~^+']*`)
	// variant matches what a compiler or linker adds to a name: cfree@GLIBC_2.2.5, grow.part.0.
	variant = regexp.MustCompile(`(?:@@?[A-Z][\w.]*|\.(?:cold|isra|part|constprop|lto_priv|localalias|llvm|abi0|\d+)| const)+$`)
	// scope matches a name's outermost scope, or its result type.
	scope = regexp.MustCompile(`^.*?(?:;?::|[./ ])`)
	// nameless matches what says nothing without its scope, such as a closure.
	nameless = regexp.MustCompile(`^(?:(?:func|gowrap|deferwrap)?\d+(?:[.:]|$)|[^\pL\pN_$~]|$)`)
)

// Labels returns a function's name, and ever shorter texts to show where
// that does not fit. The last still holds the function's own name. pprof's are
// the tails after each dot, which may be only a line number or a version.
func Labels(name string) []string {
	labels := []string{name}
	if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") {
		return labels // code without a name
	}
	if m := placed.FindStringSubmatch(name); m != nil {
		file := path.Base(m[2] + m[4])
		name = m[1] + m[3]
		labels = append(labels, name+" "+file)
		if tier.ReplaceAllString(name, "") == "" { // an anonymous function is known by its place
			return slices.Compact(append(labels, file))
		}
	}
	labels = append(labels, name)
	name = variant.ReplaceAllString(withoutArguments(tier.ReplaceAllString(name, "")), "")
	if name != "" {
		labels = append(labels, name)
	}
	for n := len(scope.FindString(name)); n > 0 && !strings.HasPrefix(name, "operator"); n = len(scope.FindString(name)) {
		name = name[n:]
		if !nameless.MatchString(name) {
			labels = append(labels, name)
		}
	}
	return slices.Compact(labels)
}

// withoutArguments drops the bracketed parts that follow a word, as in
// "sort<int>(int*)". It keeps Go's "(*T).Method", Java's "T.<init>" and all of
// an operator's name.
func withoutArguments(name string) string {
	var kept []byte
	depth := 0
	for i, c := range []byte(name) {
		opens := c == '(' || c == '<' || c == '['
		switch {
		case depth > 0 && opens:
			depth++
		case depth > 0 && (c == ')' || c == '>' || c == ']'):
			depth--
		case depth > 0:
		case opens && strings.HasSuffix(name[:i], "operator"):
			return string(kept) + name[i:]
		case opens && i > 0 && name[i-1] != '.' && name[i-1] != ':':
			depth = 1
		default:
			kept = append(kept, c)
		}
	}
	return strings.TrimSpace(string(kept))
}
