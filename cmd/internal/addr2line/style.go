package addr2line

import (
	"errors"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/internal/elf/rustname"
)

// A Style says which names are demangled. It is the value of a flag that may stand alone.
type Style int

// The styles of GNU addr2line that perfsym has.
const (
	None Style = iota
	Auto
	GNUv3 // C++
	Rust
)

// Set implements pflag.Value.
func (s *Style) Set(name string) error {
	if on, err := strconv.ParseBool(name); err == nil && on {
		name = "auto"
	} else if err == nil {
		name = "none"
	}
	style, ok := map[string]Style{"none": None, "auto": Auto, "gnu-v3": GNUv3, "rust": Rust}[name]
	if !ok {
		return errors.New("the style must be auto, gnu-v3, rust or none")
	}
	*s = style
	return nil
}

// String implements pflag.Value.
func (s *Style) String() string { return strconv.FormatBool(*s != None) }

// Type implements pflag.Value.
func (*Style) Type() string { return "bool" }

func (s *Style) demangle(name string) string {
	switch *s {
	case Auto:
		return object.DemangleGNU(name)
	case GNUv3:
		if strings.HasPrefix(name, "_Z") {
			return object.DemangleGNU(name)
		}
	case Rust:
		if text, ok := rustname.Demangle(name); ok {
			return text
		}
	}
	return name
}
