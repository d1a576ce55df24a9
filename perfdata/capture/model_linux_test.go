package capture

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// A model is a kernel with four CPUs that samples only when a test tells it to.
type model struct {
	fstest.MapFS
	rules     []rule // why it refuses an event, in the order of its checks
	lockLimit int    // on the bytes of all rings; 0 is none
	bpf       []bpfFunc
	onOpen    func() // called for each event that opens

	mu     sync.Mutex
	events map[int]*modelEvent // by descriptor
	rings  map[int]*modelRing  // by CPU
	lastID uint64
	locked int
}

type rule func(a *perfdata.Attr, tid int) error

type modelEvent struct {
	attr     perfdata.Attr
	tid, cpu int
	id, lost uint64
	leader   uint64 // its ID
	filter   string
	enabled  bool
	hasRing  bool
}

type modelRing struct {
	*ring
	lost uint64 // not yet reported
}

// modelPID is above the largest PID of Linux, so no real process has it.
const modelPID = 5_000_000

func newModel(rules ...rule) *model {
	m := &model{MapFS: fstest.MapFS{}, rules: rules, events: map[int]*modelEvent{}, rings: map[int]*modelRing{}}
	m.files(
		"sys/devices/system/cpu/online", "0-3\n",
		"proc/sys/kernel/perf_event_paranoid", "2\n",
		"proc/sys/kernel/perf_event_max_sample_rate", "50000\n",
		"proc/kallsyms", "ffffffff81000000 T _stext\nffffffff81000000 T _text\nffffffff82000000 T _etext\n",
		"proc/5000000/status", "Name:\tapp\nState:\tR (running)\nTgid:\t5000000\n",
		"proc/5000000/task/5000000/comm", "app\n",
	)
	return m
}

// files takes names and contents in turn.
func (m *model) files(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		m.MapFS[pairs[i]] = &fstest.MapFile{Data: []byte(pairs[i+1])}
	}
}

func (m *model) openEvent(a *perfdata.Attr, tid, cpu, leader int) (int, error) {
	for _, refuse := range m.rules {
		if err := refuse(a, tid); err != nil {
			return -1, err
		}
	}
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC) // something to poll and close
	if err != nil {
		return -1, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastID++
	m.events[fd] = &modelEvent{attr: *a, tid: tid, cpu: cpu, id: m.lastID, enabled: a.Flags&perfdata.AttrDisabled == 0}
	if leader >= 0 {
		m.events[fd].leader = m.events[leader].id
	}
	if m.onOpen != nil {
		m.onOpen()
	}
	return fd, nil
}

func (m *model) bpfFuncs() []bpfFunc { return m.bpf }

func (m *model) setFilter(fd int, filter string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.events[fd].filter = filter
	return nil
}

func (m *model) ioctl(fd int, request uint, arg int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch e := m.events[fd]; request {
	case unix.PERF_EVENT_IOC_ENABLE, unix.PERF_EVENT_IOC_DISABLE:
		e.enabled = request == unix.PERF_EVENT_IOC_ENABLE
	case unix.PERF_EVENT_IOC_SET_OUTPUT:
		if to := m.events[arg]; to.cpu != e.cpu || !to.hasRing || to.attr.ClockID != e.attr.ClockID {
			return unix.EINVAL
		}
		e.hasRing = true
	default:
		return unix.ENOTTY
	}
	return nil
}

func (m *model) read(fd int, b []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.events[fd]
	if e.attr.ReadFormat&perfdata.FormatGroup != 0 {
		return copy(b, words(1, 0, e.id, e.lost)), nil
	}
	if e.attr.ReadFormat&perfdata.FormatLost == 0 {
		return copy(b, words(0, e.id)), nil
	}
	return copy(b, words(0, e.id, e.lost)), nil
}

func (m *model) mmap(fd, size int) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, data := m.events[fd], size-os.Getpagesize()
	if data&(data-1) != 0 || e.cpu < 0 {
		return nil, unix.EINVAL
	}
	if m.lockLimit != 0 && m.locked+size > m.lockLimit {
		return nil, unix.EPERM
	}
	m.locked += size
	e.hasRing = true
	m.rings[e.cpu] = &modelRing{ring: newRing(make([]byte, size), os.Getpagesize())}
	return m.rings[e.cpu].mem, nil
}

func (m *model) munmap(b []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.locked -= len(b)
	return nil
}

// active returns the events that would write records now.
func (m *model) active() (events []modelEvent) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.events {
		if e.enabled && e.hasRing {
			events = append(events, *e)
		}
	}
	return events
}

func words(values ...uint64) []byte {
	b, _ := binary.Append(nil, binary.NativeEndian, values)
	return b
}

// pair returns the word that holds two 32-bit fields.
func pair(first, second int) uint64 {
	b, _ := binary.Append(nil, binary.NativeEndian, []uint32{uint32(first), uint32(second)})
	return binary.NativeEndian.Uint64(b)
}

// put writes a record to a ring if it fits.
func (r *modelRing) put(typ perfdata.Type, body []byte) bool {
	b := binary.NativeEndian.AppendUint32(nil, uint32(typ))
	b, _ = binary.Append(b, binary.NativeEndian, []uint16{uint16(perfdata.ModeUser), uint16(recordHeaderSize + len(body))})
	b = append(b, body...)
	head, size := r.head.Load(), uint64(len(r.data))
	if head+uint64(len(b))-r.tail.Load() > size {
		return false
	}
	for i, c := range b {
		r.data[(head+uint64(i))%size] = c
	}
	r.head.Add(uint64(len(b)))
	return true
}

// write sends records from the one event of a CPU, all in one go. The function
// makes the body of each, given the words that tell the thread, time and CPU.
func (m *model) write(cpu, n int, time uint64, typ perfdata.Type, body func(i int, id []byte) []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.events {
		if e.cpu != cpu || !e.enabled || !e.hasRing {
			continue
		}
		r := m.rings[cpu]
		for i := range n {
			id := words(pair(modelPID, modelPID), time+uint64(i), pair(cpu, 0))
			if r.lost > 0 && r.put(perfdata.TypeLost, append(words(e.id, r.lost), id...)) {
				r.lost = 0
			}
			if r.lost > 0 || !r.put(typ, body(i, id)) {
				r.lost++
				e.lost++
			}
		}
	}
}

// sample writes n samples whose addresses and times count up from first.
func (m *model) sample(cpu, n int, first uint64) {
	m.write(cpu, n, first, perfdata.TypeSample, func(i int, id []byte) []byte {
		return append(append(words(first+uint64(i)), id...), words(1)...)
	})
}

// record starts a recording on the model and a reader of it.
func (m *model) record(t *testing.T, o Options) (*Stream, *perfdata.Reader) {
	t.Helper()
	if o.launches() {
		o.PIDs = []int{modelPID}
	}
	s, err := startOn(t.Context(), m, &o)
	testenv.Check(t, err)
	return s, readerOf(t, s)
}

// readerOf returns a reader of a recording, which ends with the test.
func readerOf(t *testing.T, s *Stream) *perfdata.Reader {
	t.Helper()
	t.Cleanup(func() { s.Close() })
	r, err := perfdata.NewReader(s, nil)
	testenv.Check(t, err)
	return r
}

// rest stops a recording and returns the records that r has not yet given.
func rest(t *testing.T, s *Stream, r *perfdata.Reader) (records []perfdata.Record) {
	t.Helper()
	if err := s.Stop(); err != nil {
		t.Fatal(err)
	}
	for {
		rec, err := r.Next()
		if errors.Is(err, io.EOF) {
			return records
		} else if err != nil {
			t.Fatal(err)
		}
		records = append(records, perfdata.Clone(rec))
	}
}

// next returns the next record of type R.
func next[R perfdata.Record](t *testing.T, r *perfdata.Reader) R {
	t.Helper()
	for {
		rec, err := r.Next()
		if err != nil {
			t.Fatal(err)
		}
		if rec, ok := rec.(R); ok {
			return rec
		}
	}
}

func only[R perfdata.Record](records []perfdata.Record) (some []R) {
	for _, rec := range records {
		if rec, ok := rec.(R); ok {
			some = append(some, rec)
		}
	}
	return some
}
