package jitdump

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"
	"runtime"
	"strings"
	"sync"

	"github.com/perfsym/perfsym/internal/nilarg"
)

// A Writer writes a jitdump. It is safe for many goroutines. It does not buffer,
// so there is nothing to flush, and a process that is killed loses nothing.
//
// For perf to use the file, name it jit-PID.dump, pass it to [Mark], stamp the
// records with [Now], and record with "perf record -k mono".
type Writer struct {
	mu  sync.Mutex
	w   io.Writer
	pid int
	enc encoder
	err error
}

// NewWriter writes the header h to w. A zero PID, Machine or ByteOrder stands
// for that of the running process.
func NewWriter(w io.Writer, h Header) (*Writer, error) {
	if err := nilarg.Check("jitdump.NewWriter", w); err != nil {
		return nil, err
	}
	wr := &Writer{w: w, pid: cmp.Or(h.PID, os.Getpid()), enc: encoder{order: orderOf(h.ByteOrder)}}
	var flags uint64
	if h.Ticks {
		flags = flagTicks
	}
	machine := cmp.Or(h.Machine, machines[runtime.GOARCH])
	wr.enc.put32(magic, 1, headerSize, uint32(machine), 0, uint32(wr.pid))
	wr.enc.put64(h.Time, flags)
	if err := wr.flush(); err != nil {
		return nil, err
	}
	return wr, nil
}

var machines = map[string]elf.Machine{
	"386": elf.EM_386, "amd64": elf.EM_X86_64, "arm": elf.EM_ARM, "arm64": elf.EM_AARCH64,
	"loong64": elf.EM_LOONGARCH, "ppc64": elf.EM_PPC64, "ppc64le": elf.EM_PPC64,
	"mips": elf.EM_MIPS, "mipsle": elf.EM_MIPS, "mips64": elf.EM_MIPS, "mips64le": elf.EM_MIPS,
	"riscv64": elf.EM_RISCV, "s390x": elf.EM_S390,
}

// Write writes the records with one call to the underlying writer, so that no
// other goroutine's come between them. Pass a function's [Lines] and [Unwind] in
// the same call as its [Load], and before it.
//
// Of each [RecordHeader], Write uses Time, and Type for an [Unknown]. A zero PID
// stands for the header's, and a zero TID for the PID. Give each Load its own
// Index: perf names files by it.
//
// If a record cannot be encoded, Write writes none. After an error from the
// underlying writer, every call returns that error.
func (w *Writer) Write(recs ...Record) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.w == nil {
		return nilarg.Unmade("jitdump.Writer")
	}
	if w.err != nil {
		return w.err
	}
	w.enc.buf = w.enc.buf[:0]
	for i, rec := range recs {
		if err := w.encode(rec); err != nil {
			return fmt.Errorf("jitdump: writing record %d of %d: %w", i+1, len(recs), err)
		}
	}
	return w.flush()
}

func (w *Writer) flush() error {
	if _, err := w.w.Write(w.enc.buf); err != nil {
		w.err = fmt.Errorf("jitdump: %w", err)
	}
	return w.err
}

func (w *Writer) encode(rec Record) error {
	e := &w.enc
	start := len(e.buf)
	begin := func(t Type) {
		e.put32(uint32(t), 0)
		e.put64(rec.Header().Time)
	}
	thread := func(pid, tid int) {
		pid = cmp.Or(pid, w.pid)
		e.put32(uint32(pid), uint32(cmp.Or(tid, pid)))
	}
	switch r := rec.(type) {
	case *Load:
		begin(TypeLoad)
		thread(r.PID, r.TID)
		e.put64(r.Addr, r.Addr, uint64(len(r.Code)), r.Index)
		if err := e.putString(r.Name); err != nil {
			return err
		}
		e.buf = append(e.buf, r.Code...)
	case *Move:
		begin(TypeMove)
		thread(r.PID, r.TID)
		e.put64(r.NewAddr, r.OldAddr, r.NewAddr, r.CodeSize, r.Index)
	case *Lines:
		begin(TypeLines)
		e.put64(r.Addr, uint64(len(r.Entries)))
		for _, l := range r.Entries {
			e.put64(l.Addr)
			e.put32(uint32(l.Line), uint32(l.Column))
			if err := e.putString(l.File); err != nil {
				return err
			}
		}
	case *Unwind:
		begin(TypeUnwind)
		e.put64(uint64(len(r.EHFrame)+len(r.EHFrameHdr)), uint64(len(r.EHFrameHdr)), r.MappedSize)
		e.buf = append(append(e.buf, r.EHFrame...), r.EHFrameHdr...) // the order that perf reads
	case *Close:
		begin(TypeClose)
	case *Unknown:
		if r.Type <= TypeUnwind || r.Type == TypeDamage {
			return fmt.Errorf("an Unknown cannot have type %v", r.Type)
		}
		begin(r.Type)
		e.buf = append(e.buf, r.Data...)
	default:
		return errors.New("a Damage or nil record has no encoding")
	}
	size := len(e.buf) - start
	if size > maxRecord {
		return fmt.Errorf("record size %d is above the limit of %d", size, maxRecord)
	}
	binary.LittleEndian.PutUint32(e.buf[start+4:], e.swap32(uint32(size)))
	return nil
}

// An encoder appends fields to a buffer.
type encoder struct {
	order
	buf []byte
}

func (e *encoder) swap32(v uint32) uint32 {
	if e.big {
		return bits.ReverseBytes32(v)
	}
	return v
}

func (e *encoder) put32(vs ...uint32) {
	for _, v := range vs {
		e.buf = binary.LittleEndian.AppendUint32(e.buf, e.swap32(v))
	}
}

func (e *encoder) put64(vs ...uint64) {
	for _, v := range vs {
		if e.big {
			v = bits.ReverseBytes64(v)
		}
		e.buf = binary.LittleEndian.AppendUint64(e.buf, v)
	}
}

func (e *encoder) putString(s string) error {
	if strings.Contains(s, "\x00") {
		return fmt.Errorf("name %.64q holds a NUL byte", s)
	}
	e.buf = append(append(e.buf, s...), 0)
	return nil
}
