package addr2line

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/perfsym/perfsym/internal/elf/elffile"
	"github.com/perfsym/perfsym/internal/unpack"
)

// A layout says how queries relate to the addresses of a file.
type layout struct {
	narrow  bool             // addresses have 32 bits
	section *elffile.Section // queries are offsets in it; nil if they are addresses
}

func readLayout(name, section string) (layout, error) {
	f, err := os.Open(name)
	if err != nil {
		return layout{}, err
	}
	defer f.Close()
	var r io.ReaderAt = f
	const maxUnpacked = 1 << 30
	if data, packed, _ := unpack.All(f, maxUnpacked); packed {
		r = bytes.NewReader(data)
	}
	e, err := elffile.New(r)
	if err != nil {
		return layout{}, fmt.Errorf("%s: %w", name, err)
	}
	l := layout{narrow: e.Class == elf.ELFCLASS32}
	if section == "" {
		return l, nil
	}
	l.section = e.Section(section)
	if l.section == nil {
		return l, fmt.Errorf("%s has no section %s; readelf -S lists them", name, section)
	}
	return l, nil
}

// place returns the addresses that queries stand for.
func (l layout) place(queries []uint64) []uint64 {
	if l.section == nil {
		return queries
	}
	addrs := make([]uint64, len(queries))
	for i, off := range queries {
		addrs[i] = math.MaxUint64 // no file has anything there
		if off < l.section.Size && l.section.Flags&elf.SHF_ALLOC != 0 {
			addrs[i] = l.section.Addr + off
		}
	}
	return addrs
}
