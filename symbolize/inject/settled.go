package inject

import "github.com/perfsym/perfsym/internal/interval"

// A settledCache remembers the parts of overlays that perf is known to see
// rightly. Nearly every sampled address is in one, and then needs neither of the
// two tree lookups, which would be half of all the work.
type settledCache struct {
	slots  []settled // by address
	epochs uint64
}

type settled struct {
	interval.Range
	epoch uint64
}

// newEpoch returns a number under which nothing is settled yet.
func (c *settledCache) newEpoch() uint64 {
	c.epochs++
	return c.epochs
}

func (c *settledCache) slot(addr uint64) *settled {
	const size, granule = 1 << 16, 64
	if c.slots == nil {
		c.slots = make([]settled, size)
	}
	return &c.slots[addr/granule%size]
}

// add settles r, which holds addr.
func (c *settledCache) add(epoch, addr uint64, r interval.Range) { *c.slot(addr) = settled{r, epoch} }

// find returns the start of the settled range that holds addr.
func (c *settledCache) find(epoch, addr uint64) (start uint64, ok bool) {
	s := c.slot(addr)
	return s.First, s.epoch == epoch && s.Contains(addr)
}
