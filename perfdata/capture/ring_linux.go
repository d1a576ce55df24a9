package capture

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"unsafe"
)

// A ring is the buffer that the kernel writes one CPU's records to: a control
// page, then a data area whose size is a power of two.
type ring struct {
	mem        []byte
	head, tail *atomic.Uint64 // bytes ever written and read
	data       []byte
	wrapped    []byte // a copy of the record that crosses the end of data
}

// Where data_head and data_tail are in struct perf_event_mmap_page.
const (
	headOffset = 1024
	tailOffset = 1032
)

const recordHeaderSize = 8

func newRing(mem []byte, pageSize int) *ring {
	return &ring{
		mem:  mem,
		head: (*atomic.Uint64)(unsafe.Pointer(&mem[headOffset])),
		tail: (*atomic.Uint64)(unsafe.Pointer(&mem[tailOffset])),
		data: mem[pageSize:],
	}
}

// drain calls use with each record in the ring, then gives the space back to
// the kernel. A record's bytes are valid only during the call.
func (r *ring) drain(use func(record []byte) error) error {
	head, tail := r.head.Load(), r.tail.Load()
	for tail != head {
		// Sizes are multiples of 8, so a header never wraps.
		b := r.data[tail&uint64(len(r.data)-1):]
		size := int(binary.NativeEndian.Uint16(b[6:]))
		if size == 0 || size%recordHeaderSize != 0 || uint64(size) > head-tail || size > len(r.data) {
			return fmt.Errorf("capture: ring position %#x: the kernel wrote a record of size %d", tail, size)
		}
		if size > len(b) {
			r.wrapped = append(append(r.wrapped[:0], b...), r.data[:size-len(b)]...)
			b = r.wrapped
		}
		if err := use(b[:size]); err != nil {
			return err
		}
		tail += uint64(size)
	}
	r.tail.Store(tail)
	return nil
}
