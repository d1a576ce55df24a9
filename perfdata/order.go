package perfdata

// A sorter holds records back until time order is safe.
//
// A recorder copies one CPU's ring buffer after another, so the input is made
// of long runs that are already in order. The sorter merges those runs through
// a heap. Records stay in the blocks they were read into.
//
// A FINISHED_ROUND record does not promise that nothing older follows: a
// record may enter one ring just after the recorder has emptied it. It
// promises that nothing follows that is older than the round before.
//
//	round 1      round 2      round 3
//	1 4 | 2 5    6 9 | 3 7    8 ...
//	                       ^ releases up to 5, the latest time of round 1
type sorter struct {
	heap runHeap
	free []*run
	seq  uint64
	used *block // holds the record that pop last returned, and no other

	limit     uint64 // records up to this time may go; 0 outside a release
	thisRound uint64 // the latest time in each round
	lastRound uint64
	newest    uint64 // the latest time released
	late      int64

	held, capacity int64 // bytes of memory
	spill          spiller
	previewer      *previewer // may be nil
	canSpill       bool       // else records go early when the memory is used up
	err            error
}

// A run is a series of records in time order.
type run struct {
	time uint64 // of its first record
	seq  uint64 // among equal times, the run that was read first wins
	b    *block
	keys []key
	seen int // how many of keys a preview has shown

	// A run on disk has its next records in b, and the rest here.
	file     *spillFile
	off, end int64
}

// runCost is the memory that a run takes beside its records.
const runCost = 96

// add takes the run at the start of keys, which belong to b, and returns its
// length. The first key has a time.
func (s *sorter) add(b *block, keys []key) int {
	n := 1
	for n < len(keys) && keys[n].time >= keys[n-1].time {
		n++
	}
	var r *run
	if last := len(s.free) - 1; last >= 0 {
		r, s.free = s.free[last], s.free[:last]
	} else {
		r = new(run)
	}
	s.seq++
	*r = run{time: keys[0].time, seq: s.seq, b: b, keys: keys[:n]}
	b.runs++
	if b.runs == 1 {
		b.refs++
		s.held += b.footprint()
	}
	s.held += runCost
	s.thisRound = max(s.thisRound, keys[n-1].time)
	s.heap.push(r)
	return n
}

// finishRound starts the release that a FINISHED_ROUND record allows.
func (s *sorter) finishRound() {
	s.limit, s.lastRound, s.thisRound = s.lastRound, s.thisRound, 0
}

// finish starts the release of everything.
func (s *sorter) finish() { s.limit = 1<<64 - 1 }

// pop returns the oldest record if it may go, or else nil. The record is valid
// until the next call.
func (s *sorter) pop() (raw []byte, off int64) {
	if s.used != nil {
		s.used.release()
		s.used = nil
	}
	for len(s.heap) > 0 {
		r := s.heap[0]
		if r.time > s.limit && (s.canSpill || s.held <= s.capacity) {
			break
		}
		if len(r.keys) == 0 {
			s.load(r)
			continue
		}
		if r.time < s.newest {
			s.late++
		} else {
			s.newest = r.time
		}
		if r.seen == 0 && s.previewer != nil {
			r.seen = min(len(r.keys), previewLen)
			s.previewer.preview(r.b, r.keys[:r.seen])
		}
		r.seen--
		k := &r.keys[0]
		raw = r.b.record(k)
		s.used = s.advance(&s.heap)
		return raw, k.off
	}
	s.limit = 0
	return nil, 0
}

// advance drops the oldest record of h. If that was the last use of its block,
// it returns the block for the caller to release.
func (s *sorter) advance(h *runHeap) (done *block) {
	r := (*h)[0]
	r.keys = r.keys[1:]
	if len(r.keys) > 0 {
		r.time = r.keys[0].time
		h.down(0)
		return nil
	}
	if r.file != nil {
		// The run keeps its time, and so its place, until pop loads more.
		done, r.b = r.b, nil
		return done
	}
	s.held -= runCost
	r.b.runs--
	if r.b.runs == 0 {
		done = r.b
		s.held -= done.footprint()
	}
	h.pop()
	*r = run{}
	s.free = append(s.free, r)
	return done
}

// A runHeap is a binary heap with the oldest run first. Written out, it spares
// the interface calls of container/heap, which would be paid for each record.
type runHeap []*run

func (r *run) before(o *run) bool {
	return r.time < o.time || r.time == o.time && r.seq < o.seq
}

func (h *runHeap) push(r *run) {
	*h = append(*h, r)
	s := *h
	for i := len(s) - 1; i > 0 && s[i].before(s[(i-1)/2]); i = (i - 1) / 2 {
		s[i], s[(i-1)/2] = s[(i-1)/2], s[i]
	}
}

func (h *runHeap) pop() {
	s := *h
	last := len(s) - 1
	s[0], s[last] = s[last], nil
	*h = s[:last]
	h.down(0)
}

func (h runHeap) down(i int) {
	for {
		child := 2*i + 1
		if child >= len(h) {
			return
		}
		if child+1 < len(h) && h[child+1].before(h[child]) {
			child++
		}
		if !h[child].before(h[i]) {
			return
		}
		h[i], h[child] = h[child], h[i]
		i = child
	}
}
