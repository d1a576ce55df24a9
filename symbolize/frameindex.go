package symbolize

import (
	"math/bits"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// A frameIndex finds the frame that was made for an address. It is a hash table
// with open addressing, and holds no pointers.
//
// Its key is the address and the map that holds it now. So a change to an
// address space needs to void nothing here: it just leads to other keys.
type frameIndex struct {
	slots   []slot // the length is a power of two
	shift   uint   // turns a hash into an index
	count   int
	leaves  [2]frameKey // of the latest sampled address in a process, and in the kernel
	touched uint64      // keeps the compiler from dropping the loads of touch
}

// A slot takes 16 bytes, so that four share a cache line.
type slot struct {
	addr  uint64
	key   frameKey // 0 if the slot is free
	value frameValue
}

// A frameKey is the rest of a slot's key. From the top, it holds the map's index,
// what speaks for a doubted caller, why no JIT function was found, whether the
// address is a return address, its mode, and a bit that is always set.
type frameKey uint32

func keyOf(m batch.MapID, p callers.PC, why miss.Reason) frameKey {
	k := frameKey(m)<<12 | frameKey(why)<<5 | frameKey(p.Mode)&7<<1 | 1
	if p.Caller {
		k |= 1 << 4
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
)

func (v frameValue) id() batch.FrameID { return batch.FrameID(v &^ (unnamed | interrupts | doubted)) }

// golden spreads keys over a table by multiplication.
const golden = 0x9e3779b97f4a7c15

// reset empties the index, and keeps its size.
func (x *frameIndex) reset() {
	if x.slots == nil {
		x.resize(1 << 10)
	}
	clear(x.slots)
	x.count = 0
}

func (x *frameIndex) resize(n int) {
	x.slots, x.shift = make([]slot, n), uint(64-bits.TrailingZeros(uint(n)))
}

func (x *frameIndex) home(addr uint64, key frameKey) uint64 {
	return (addr + uint64(key)<<24) * golden >> (x.shift & 63)
}

// probe returns the slot with the given key, or the free slot where it belongs.
func (x *frameIndex) probe(addr uint64, key frameKey) *slot {
	slots := x.slots
	for i := x.home(addr, key); ; i++ {
		s := &slots[i&uint64(len(slots)-1)]
		if s.addr == addr && s.key == key || s.key == 0 {
			return s
		}
	}
}

// get returns the value of a key, if it has one.
func (x *frameIndex) get(addr uint64, key frameKey) (frameValue, bool) {
	s := x.probe(addr, key)
	return s.value, s.key != 0
}

// put gives a value to a key that has none.
func (x *frameIndex) put(addr uint64, key frameKey, v frameValue) {
	x.count++
	if 3*x.count > 2*len(x.slots) {
		old := x.slots
		x.resize(2 * len(old))
		for _, s := range old {
			if s.key != 0 {
				*x.probe(s.addr, s.key) = s
			}
		}
	}
	*x.probe(addr, key) = slot{addr, key, v}
}

// touch starts to bring the slots of some addresses of a map into the
// processor's cache, so that it waits for memory once and not for each.
func (x *frameIndex) touch(m batch.MapID, chain []callers.PC) {
	var sum uint64
	for _, p := range chain {
		sum += x.slots[x.home(p.Addr, keyOf(m, p, 0))].addr
	}
	x.touched = sum
}

// expect is like touch for the sampled addresses of the next samples. It guesses
// that they lie in the same maps as the latest.
func (x *frameIndex) expect(addrs []uint64) {
	var sum uint64
	for _, addr := range addrs {
		sum += x.slots[x.home(addr, x.leaves[addr>>63])].addr
	}
	x.touched = sum
}
