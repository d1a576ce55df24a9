package kernel

import (
	"fmt"
	"math"

	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/kallsyms"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// This file holds a vmlinux or a kallsyms against the recorded map of the kernel.

// A lookup gives the address of a symbol in a vmlinux or a kallsyms.
type lookup func(name string) (addr uint64, ok bool)

// refAddr returns the address, by find, of the symbol whose recorded address is known.
func (k *Kernel) refAddr(find lookup) (addr uint64, ok bool) {
	text := &k.files.Facts.Kernel
	addr, ok = find(text.RefName())
	if text.Ref != "" {
		return addr, ok
	}
	// The map does not say with which symbol it starts. On Arm the two differ, but
	// KASLR moves a kernel by a multiple of 2 MiB.
	const step = 2 << 20
	if stext, has := find("_stext"); has && (!ok || (text.RefAddr-addr)%step != 0 && (text.RefAddr-stext)%step == 0) {
		return stext, true
	}
	return addr, ok
}

// textEnd returns the address after the kernel's map.
func (k *Kernel) textEnd() uint64 {
	m := k.files.Facts.Kernel.Map
	if m == nil || m.Start+m.Size < m.Start {
		return math.MaxUint64
	}
	return m.Start + m.Size
}

// judgeSize tells by its size whether a source without a build ID, whose addresses
// are moved by slide, is of the recorded kernel.
func (k *Kernel) judgeSize(source string, find lookup, slide uint64) evidence.Finding {
	text, end := &k.files.Facts.Kernel, k.textEnd()
	etext, hasText := find("_etext")
	_, hasData := find("_edata")
	switch {
	case text.EndsAt(find, slide):
		return evidence.Prove("its kernel has the recorded size")
	case !hasText || text.Map == nil || text.RefAddr == 0 || text.Map.Size > maxKernel:
		return evidence.Doubt("the size of its kernel cannot be compared with the recorded one", "")
	}
	fact := fmt.Sprintf("the kernel of %s has another size than the recorded one: its code would end at %#x, and the recorded map ends at %#x", source, etext+slide, end)
	const advice = "give the file of the recorded kernel"
	// A list of functions alone cannot show that the map ends with the data, which
	// take from 1 MiB to a few times the size of the code.
	const minData = 1 << 20
	data, code := end-etext-slide, etext+slide-text.Map.Start
	if k.mayEndAtModule() || !hasData && data >= minData && data/4 <= code {
		return evidence.Doubt(fact, "the kernel's names are probably wrong, so "+advice)
	}
	// Another recorder may end the map elsewhere, so the user has the last word.
	return k.files.Facts.Times.RefuteByStamp(miss.NoKernel, fact, advice)
}

// fits reports whether a kallsyms has the recorded kernel's address and, if the
// recording shows it, its size.
func (k *Kernel) fits(table *kallsyms.Table) bool {
	text := &k.files.Facts.Kernel
	return text.StartsAt(table) && (text.EndsAt(table.Addr, 0) || k.mayEndAtModule() || text.Map.Size > maxKernel)
}

// mayEndAtModule reports whether the kernel's map may end at the first module, as an
// old perf had it: on a page boundary, or one byte short of it.
func (k *Kernel) mayEndAtModule() bool {
	return (k.textEnd()+1)%pageSize <= 1 && !releaseAtLeast(k.files.Facts.Info().Version, 5, 4)
}

// maxKernel is above the size of any kernel. A larger map is meant to cover all.
const maxKernel = 1 << 28
