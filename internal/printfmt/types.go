package printfmt

import (
	"regexp"
	"slices"
	"strconv"
)

// sizedType matches u8, __s16, uint32_t and their like.
var sizedType = regexp.MustCompile(`^_*(u|s|uint|int)(8|16|32|64)(?:_t)?$`)

// typeOf returns the type that words name. Its size is 0 if only the kernel knows it.
func typeOf(words []string, long int) ctype {
	t := ctype{signed: !slices.Contains(words, "unsigned")}
	longs := 0
	for _, w := range words {
		switch w {
		case "*", "size_t", "ulong", "uintptr_t":
			return ctype{size: long}
		case "ssize_t":
			return ctype{long, true}
		case "loff_t":
			return ctype{8, true}
		case "uint":
			t = ctype{size: 4}
		case "char", "bool", "_Bool":
			t.size = 1
		case "short":
			t.size = 2
		case "long":
			longs++
			t.size = min(longs*long, 8)
		case "int", "signed", "unsigned":
			if t.size == 0 {
				t.size = 4
			}
		}
		if m := sizedType.FindStringSubmatch(w); m != nil {
			bits, _ := strconv.Atoi(m[2]) // the pattern has only numbers
			t = ctype{bits / 8, m[1][0] != 'u'}
		}
	}
	return t
}

// castTo returns x as the type that words name.
func castTo(words []string, x *expr, long int) *expr {
	t, isPointer := typeOf(words, long), slices.Contains(words, "*")
	switch {
	case isPointer && x.unknown == "vmemmap_base":
		// The array of pages. With perf, take it to lie at 0, so that the
		// address of a page is its number.
		return constant(t, 0)
	case t.size == 0 || isPointer && x.number == nil:
		return x
	case words[0] == "bool" || words[0] == "_Bool":
		return unary("!", unary("!", x))
	}
	return cast(t, x)
}
