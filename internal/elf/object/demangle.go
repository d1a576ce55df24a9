package object

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ianlancetaylor/demangle"

	"github.com/perfsym/perfsym/internal/elf/rustname"
)

const (
	// maxMangled bounds the names that are demangled, and so the demangler's
	// recursion. Longer names stay as they are.
	maxMangled = 1 << 14

	// maxDemangledLog bounds the output, which substitutions can make
	// exponential in the input.
	maxDemangledLog = 16
)

var (
	briefStyle = []demangle.Option{demangle.NoParams, demangle.MaxLength(maxDemangledLog)}
	gnuStyle   = []demangle.Option{demangle.MaxLength(maxDemangledLog)}
	fullStyle  = []demangle.Option{demangle.LLVMStyle, demangle.MaxLength(maxDemangledLog)}
)

// display returns the name to show for a linkage name.
func (f *File) display(mangled string) string {
	switch {
	case f.opts.NoDemangle:
		return mangled
	case f.opts.Signatures:
		return demangled(mangled, true, fullStyle)
	}
	return Demangle(mangled)
}

// Demangle returns a linkage name as perf shows it.
func Demangle(name string) string { return demangled(name, false, briefStyle) }

// DemangleGNU returns a linkage name as GNU addr2line shows it.
func DemangleGNU(name string) string { return demangled(name, true, gnuStyle) }

// isMangled reports whether name looks like one of C++ or Rust.
func isMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R")
}

// demangled returns name in the given style. With full set, a symbol version is kept,
// and a name of OCaml stays as it is.
func demangled(name string, full bool, style []demangle.Option) (out string) {
	if len(name) > maxMangled {
		return name
	}
	if !isMangled(name) {
		if full {
			return name
		}
		return demangleOCaml(name)
	}
	// The demangler is not hardened against every malformed name.
	defer func() {
		if recover() != nil {
			out = name
		}
	}()
	base, _, _ := strings.Cut(name, "@") // a symbol version
	if s, ok := rustname.Demangle(base); ok {
		return s
	}
	var suffix string
	if full {
		suffix = name[len(base):]
	}
	s, err := demangle.ToString(base, style...)
	if err != nil || s == "" || len(s) >= 1<<maxDemangledLog {
		return name
	}
	return s + suffix
}

// demangleOCaml turns camlList__map_123 into List.map_123. A dollar sign starts the
// code of a character that a symbol cannot hold. Some builds also put one between
// module and function, and their names stay as they are.
func demangleOCaml(name string) string {
	rest, ok := strings.CutPrefix(name, "caml")
	if !ok || rest == "" || rest[0] < 'A' || rest[0] > 'Z' {
		return name
	}
	parts := strings.Split(strings.ReplaceAll(rest, "__", "."), "$")
	out := []byte(parts[0])
	for _, p := range parts[1:] {
		c, err := strconv.ParseUint(p[:min(2, len(p))], 16, 8)
		if err != nil || c < ' ' || c == 0x7f {
			return name
		}
		out = append(append(out, byte(c)), p[2:]...)
	}
	if !utf8.Valid(out) {
		return name
	}
	return string(out)
}
