package symbolize

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"

	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/store"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// Code is the machine code of one function. Its addresses count as its symbol's
// do: at link time, or for JIT code at run time. Its methods serve the
// goroutine of the Reader that it came from, until that is closed.
type Code struct {
	Machine elf.Machine
	Bytes   []byte // from the symbol's address on

	ctx    context.Context
	native native
	file   *store.Binary // nil for JIT code

	fn  *jit.Func
	sym *objfile.Symbol
	at  moment // of the sample
}

// maxCodeSize is far above the size of any real function.
const maxCodeSize = 16 << 20

// Code returns the function that holds f, which must be a frame of the latest
// sample and have a Symbol or a Start. The bytes are those of the file or the jitdump, without what the
// loader, the kernel or the runtime has patched since. Kernel code needs a vmlinux.
func (r *Reader) Code(f *Frame) (*Code, error) {
	if err := nilarg.Check("symbolize.Reader.Code", f); err != nil {
		return nil, err
	}
	c, err := r.samples.code(f)
	if err != nil {
		return nil, fmt.Errorf("no code for %s: %w", f.Name(), err)
	}
	return c, nil
}

func (p *pipeline) code(f *Frame) (*Code, error) {
	thread := p.latest.thread
	if f.Symbol == nil && f.Start == 0 || f.Map == nil || thread == nil {
		return nil, errors.New("the frame is in no known function")
	}
	c := &Code{ctx: p.ctx, native: p.table.native, sym: f.Symbol}
	if f.Map.DSO.Kind != maps.JIT {
		return c, c.readFile(thread.PID, f)
	}
	task := *p.state.Task(thread.PID, thread.TID)
	task.Space = task.Space.Clone() // the runtime may reuse the addresses that the code calls
	c.at = moment{Task: &task, time: p.latest.time}
	return c, c.readJIT(f)
}

func (c *Code) readFile(pid int, f *Frame) (err error) {
	m := f.Map
	c.file = c.native.binary(c.ctx, pid, m)
	switch {
	case c.file == nil && m.DSO.Kind == maps.Kernel:
		return errors.New("a list of symbols holds no code; give Options.Vmlinux")
	case c.file == nil:
		return fmt.Errorf("there is no file for %s", m.DSO.Path)
	case c.file.DebugOnly():
		return fmt.Errorf("only the debug file of %s was found; try Options.Root", m.DSO.Path)
	}
	if c.sym == nil {
		start, size := c.file.Bounds().Find(f.Start)
		c.sym = &objfile.Symbol{Addr: start, Size: size}
	}
	if c.sym.Size > maxCodeSize {
		return fmt.Errorf("its size, %d bytes, is above the limit of %d", c.sym.Size, maxCodeSize)
	}
	c.Machine = c.file.Machine()
	c.Bytes, err = c.file.ReadAddr(c.sym.Addr, c.sym.Size)
	if err != nil {
		return fmt.Errorf("%s: %w", m.DSO.Path, err)
	}
	return nil
}

func (c *Code) readJIT(f *Frame) (err error) {
	c.fn = c.jitFunc(f.pc())
	if c.fn == nil || c.sym == nil {
		return errors.New("the frame is not of the latest sample")
	}
	if c.sym.Size > maxCodeSize {
		return fmt.Errorf("its size, %d bytes, is above the limit of %d", c.sym.Size, maxCodeSize)
	}
	c.Bytes, err = c.fn.Code()
	if err != nil {
		return fmt.Errorf("%s: %w", f.Map.DSO.Path, err)
	}
	if !c.fn.Exact() {
		return errors.New("it was compiled more than once at this address, and the clocks do not tell which code ran; record with -k mono")
	}
	c.fn.Pin()
	c.Machine = c.fn.Header().Machine
	return nil
}

func (c *Code) jitFunc(addr uint64) *jit.Func {
	fn, _ := c.at.JIT.Resolve(addr, c.at.time, c.at.Space.Find(addr).Map, jit.Unnamed)
	return fn
}

// Lines returns the source positions of an address in c, as [Frame.Lines] has them.
func (c *Code) Lines(addr uint64) []objfile.Line {
	switch {
	case c.file != nil:
		return c.native.files.Lines(c.ctx, c.file, addr)
	case c.fn != nil:
		return c.fn.Position(addr)
	}
	return nil
}

// Target returns the symbol at an address that c calls or jumps to, and the
// offset in it. The symbol is nil if there is none.
func (c *Code) Target(addr uint64) (sym *objfile.Symbol, offset uint64) {
	if c.file != nil {
		name := c.native.files.Symbol(c.ctx, c.file, addr)
		if name.Symbol == nil {
			return nil, 0
		}
		return name.Symbol, name.Offset
	}
	if c.fn == nil {
		return nil, 0
	}
	if addr-c.sym.Addr < c.sym.Size {
		return c.sym, addr - c.sym.Addr
	}
	if span := c.at.Space.Find(addr); span.Map != nil && isNative(span.Map.DSO) {
		if name := c.native.name(c.ctx, c.at.Thread.PID, addr, span); name.Symbol != nil {
			return name.Symbol, name.Offset
		}
	}
	if fn := c.jitFunc(addr); fn != nil {
		return &fn.Symbol, addr - fn.Map.Start
	}
	return nil, 0
}
