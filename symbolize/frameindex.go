package symbolize

import (
	"math/bits"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/grow"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// A frameIndex finds the frame that was made for an address. It holds no pointers.
//
// Its key is the address and the map that holds it now. So a change to an
// address space needs to void nothing here: it just leads to other keys.
type frameIndex struct {
	// Return addresses are few, and each is sought often. Apart from the others,
	// they fit the processor's cache.
	callers, others slots
	touched         uint64 // keeps the compiler from dropping the loads of expect
}

// slots is a hash table with open addressing. The address alone chooses the first
// cache line to look in, so that the line can be fetched before the map is known.
// Only what does not fit there is spread by the whole key.
type slots struct {
	all   []slot // the length is a power of two
	shift uint   // turns a hash into an index
	count int
}

// A slot takes 16 bytes, so that four share a cache line.
type slot struct {
	addr  uint64
	key   frameKey // 0 if the slot is free
	value frameValue
}

const perLine = 4

// A frameKey is the rest of a slot's key. From the top, it holds the map's index,
// what speaks for a doubted caller, why no JIT function was found, whether the
// address is a return address, its mode, and a bit that is always set.
type frameKey uint32

const callerKey frameKey = 1 << 4

func keyOf(m batch.MapID, p callers.PC, why miss.Reason) frameKey {
	k := frameKey(m)<<12 | frameKey(why)<<5 | frameKey(p.Mode)&7<<1 | 1
	if p.Caller {
		k |= callerKey
	}
	return k
}

func (k frameKey) with(w callers.Witness) frameKey { return k | frameKey(w)<<10 }

// A frameValue is the index of a frame, and what a lookup must know of it.
type frameValue uint32

const (
	unnamed    frameValue = 1 << 31
	interrupts frameValue = 1 << 30 // the next frame was interrupted, and did not call
	doubted    frameValue = 1 << 29 // it is no caller, unless its stack has a witness

	flags = unnamed | interrupts | doubted
)

func (v frameValue) id() batch.FrameID { return batch.FrameID(v &^ flags) }

// golden spreads keys over a table by multiplication.
const golden = 0x9e3779b97f4a7c15

// reset empties the index, and keeps its size.
func (x *frameIndex) reset() {
	x.callers.reset()
	x.others.reset()
}

func (x *frameIndex) table(key frameKey) *slots {
	if key&callerKey != 0 {
		return &x.callers
	}
	return &x.others
}

// get returns the value of a key, if it has one.
func (x *frameIndex) get(addr uint64, key frameKey) (frameValue, bool) {
	s := x.table(key).probe(addr, key)
	return s.value, s.key != 0
}

// put gives a value to a key that has none.
func (x *frameIndex) put(addr uint64, key frameKey, v frameValue) {
	t := x.table(key)
	t.count++
	if 2*t.count > len(t.all) {
		old := t.all
		t.resize(2 * len(old))
		for _, s := range old {
			if s.key != 0 {
				*t.probe(s.addr, s.key) = s
			}
		}
	}
	*t.probe(addr, key) = slot{addr, key, v}
}

// expect brings the slots of some sampled addresses into the processor's cache, so
// that it waits for memory once and not for each.
func (x *frameIndex) expect(addrs []uint64) {
	var sum uint64
	for _, addr := range addrs {
		sum += x.others.all[x.others.home(addr)].addr
	}
	x.touched = sum
}

// guess appends the frames that some sampled addresses are likely to have.
func (x *frameIndex) guess(ids []batch.FrameID, addrs []uint64) []batch.FrameID {
	for _, addr := range addrs {
		first := x.others.home(addr)
		for i := range uint64(perLine) {
			if s := &x.others.all[first^i]; s.addr == addr {
				ids = append(ids, s.value.id())
				break
			}
		}
	}
	return ids
}

func (t *slots) reset() {
	if t.all == nil {
		t.resize(1 << 10)
	}
	clear(t.all)
	t.count = 0
}

func (t *slots) resize(n int) {
	t.all, t.shift = grow.Table[slot](n), uint(64-bits.TrailingZeros(uint(n)))
}

func (t *slots) home(addr uint64) uint64 { return addr * golden >> (t.shift & 63) }

// probe returns the slot with the given key, or the free slot where it belongs.
func (t *slots) probe(addr uint64, key frameKey) *slot {
	all, first := t.all, t.home(addr)
	for i := range uint64(perLine) {
		if s := &all[first^i]; s.is(addr, key) || s.key == 0 {
			return s
		}
	}
	for i := t.home(addr + uint64(key)<<24); ; i++ {
		if s := &all[i&uint64(len(all)-1)]; s.is(addr, key) || s.key == 0 {
			return s
		}
	}
}

func (s *slot) is(addr uint64, key frameKey) bool { return s.addr == addr && s.key == key }
