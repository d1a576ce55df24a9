package symbolize

import (
	"debug/elf"
	"errors"
	"fmt"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// Code is the machine code of one function. Its addresses count as its symbol's
// do: at link time, or for JIT code at run time. Its methods serve the
// goroutine of the Reader that it came from, until that is closed.
type Code struct {
	Machine elf.Machine
	Bytes   []byte // from the symbol's address on

	r    *Reader
	file *objfile.File // nil for JIT code

	fn   *jit.Func
	sym  *objfile.Symbol
	task replay.Task // as it was at the sample
	time uint64
}

// maxCodeSize is far above the size of any real function.
const maxCodeSize = 16 << 20

// Code returns the function that holds f, which must be a frame of the latest
// sample. The bytes are those of the file or the jitdump, without what the
// loader, the kernel or the runtime has patched since. Kernel code needs a vmlinux.
func (r *Reader) Code(f *Frame) (*Code, error) {
	c, err := r.code(f)
	if err != nil {
		return nil, fmt.Errorf("no code for %s: %w", f.Name(), err)
	}
	return c, nil
}

func (r *Reader) code(f *Frame) (*Code, error) {
	switch {
	case f.Symbol == nil || r.sample.Thread == nil:
		return nil, errors.New("the frame is in no known function")
	case f.Symbol.Size > maxCodeSize:
		return nil, fmt.Errorf("its size, %d bytes, is above the limit of %d", f.Symbol.Size, maxCodeSize)
	case f.Map.DSO.Kind == maps.JIT:
		return r.jitCode(f)
	}
	obj := r.frames.host.file(r.sample.Thread.PID, f.Map)
	switch dso := f.Map.DSO; {
	case obj == nil && dso.Kind == maps.Kernel:
		return nil, errors.New("a list of symbols holds no code; give --vmlinux FILE")
	case obj == nil:
		return nil, fmt.Errorf("there is no file for %s", dso.Path)
	case object.Of(obj).DebugOnly():
		return nil, fmt.Errorf("only the debug file of %s was found; try --symfs DIR", dso.Path)
	}
	file := object.Of(obj)
	code, err := file.ReadAddr(f.Symbol.Addr, f.Symbol.Size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Map.DSO.Path, err)
	}
	return &Code{Machine: file.Machine(), Bytes: code, r: r, file: obj}, nil
}

func (r *Reader) jitCode(f *Frame) (*Code, error) {
	s := &r.sample
	task := r.state.Task(s.Thread.PID, s.Thread.TID)
	c := &Code{r: r, sym: f.Symbol, task: *task, time: s.Time}
	c.task.Space = task.Space.Clone() // the runtime may reuse the addresses that the code calls
	if c.fn = c.jitFunc(f.pc()); c.fn == nil {
		return nil, errors.New("the frame is not of the latest sample")
	}
	var err error
	if c.Bytes, err = c.fn.Code(); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Map.DSO.Path, err)
	}
	if !c.fn.Exact() {
		return nil, errors.New("it was compiled more than once at this address, and the clocks do not tell which code ran; record with -k mono")
	}
	c.Machine = c.fn.Header().Machine
	return c, nil
}

func (c *Code) jitFunc(addr uint64) *jit.Func {
	fn, _ := c.task.JIT.Resolve(addr, c.time, c.task.Space.Find(addr).Map, jit.Unnamed)
	return fn
}

// Lines returns the source positions of an address in c, as [Frame.Lines] has them.
func (c *Code) Lines(addr uint64) []objfile.Line {
	opts := c.r.frames.opts
	switch {
	case opts.NoLines:
		return nil
	case c.file == nil:
		f := Frame{Addr: addr}
		nameJIT(&f, c.fn, opts)
		return f.Lines
	}
	lines, _ := c.file.Lines(addr) // with an error, it still gives what it can
	return lines
}

// Target returns the symbol at an address that c calls or jumps to, and the
// offset in it. The symbol is nil if there is none.
func (c *Code) Target(addr uint64) (sym *objfile.Symbol, offset uint64) {
	if c.file != nil {
		if sym = c.file.Symbol(addr); sym != nil {
			offset = addr - sym.Addr
		}
		return sym, offset
	}
	if addr-c.sym.Addr < c.sym.Size {
		return c.sym, addr - c.sym.Addr
	}
	span := c.task.Space.Find(addr)
	if f := (Frame{Addr: addr, Map: span.Map}); f.Map != nil && isNative(f.Map) {
		if c.r.frames.host.resolve(c.task.Thread.PID, &f, span); f.Symbol != nil {
			return f.Symbol, f.Offset
		}
	}
	if fn := c.jitFunc(addr); fn != nil {
		return &fn.Symbol, addr - fn.Map.Start
	}
	return nil, 0
}
