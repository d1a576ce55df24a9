// Package printfmt makes the text of a tracepoint's sample by evaluating the
// "print fmt" of its format, which is the arguments of a call of printf in C.
//
// Numbers follow the rules of C. Where the kernel and perf differ in how they
// show a thing, the text is perf's.
package printfmt

import (
	"errors"
	"fmt"

	"github.com/perfsym/perfsym/internal/ptrmap"
	"github.com/perfsym/perfsym/perfdata/tracepoint"
)

// A format is outside input. The limits are far above any kernel's.
const (
	maxSource = 256 << 10 // bytes of a print fmt
	maxDepth  = 256       // of an expression
	maxWidth  = 1 << 10   // of a verb, and its precision
	maxText   = 64 << 10  // bytes for one sample
)

// A Program prints the samples of one format. It serves one goroutine.
type Program struct {
	format *tracepoint.Format
	pieces []piece
	named  []number // the arguments of %ps and its kin
	err    error
	env    env
}

// A piece is some fixed text, and the verb after it, which may be nil.
type piece struct {
	before string
	verb   text
}

// An env is the sample that is being printed.
type env struct {
	raw    []byte
	names  Namer
	failed bool // it lacks a field, or divides by zero
}

// A Namer returns the function that holds an address of the kernel, and the
// offset in it. The name is empty if there is none.
type Namer func(addr uint64) (name string, offset uint64)

// Compile returns the program of a format. If the print fmt is beyond this
// package, the program lists the fields instead, and its Err says why.
func Compile(f *tracepoint.Format) *Program {
	p := &Program{format: f}
	p.err = p.compile()
	if p.err != nil {
		p.pieces, p.named = nil, nil
	}
	return p
}

func (p *Program) compile() error {
	if n := len(p.format.Print); n > maxSource {
		return fmt.Errorf("the print fmt has %d bytes; the limit is %d", n, maxSource)
	}
	args, err := parse(p.format)
	if err != nil {
		return err
	}
	if args[0].literal == nil {
		return errors.New("the print fmt does not start with a string")
	}
	return p.compileVerbs(*args[0].literal, args[1:])
}

// Err returns the reason why the print fmt cannot be evaluated, or nil.
func (p *Program) Err() error { return p.err }

// Addresses appends the addresses whose names [Program.Append] will ask for.
func (p *Program) Addresses(addrs []uint64, raw []byte) []uint64 {
	for _, arg := range p.named {
		p.env = env{raw: raw}
		addrs = append(addrs, arg(&p.env))
	}
	return addrs
}

// Append appends the text of a sample with the given raw data. That text can
// hold any bytes. If it cannot be evaluated, each field is given as name=value.
func (p *Program) Append(b, raw []byte, names Namer) []byte {
	start := len(b)
	p.env.raw, p.env.names, p.env.failed = raw, names, p.err != nil
	for i := 0; i < len(p.pieces) && len(b)-start < maxText; i++ {
		b = append(b, p.pieces[i].before...)
		if verb := p.pieces[i].verb; verb != nil {
			b = verb(&p.env, b)
		}
	}
	if p.env.failed {
		b = p.appendFields(b[:start], raw)
	}
	return b[:min(len(b), start+maxText)]
}

func (p *Program) appendFields(b, raw []byte) []byte {
	start := len(b)
	for _, f := range p.format.Fields {
		v := f.Value(raw)
		if v.Kind() == tracepoint.Invalid || len(b)-start >= maxText {
			continue
		}
		if len(b) > start {
			b = append(b, ' ')
		}
		b = v.Append(append(append(b, f.Name...), '='))
	}
	return b
}

// A Cache compiles each format once. Its zero value is ready for use.
type Cache struct {
	programs ptrmap.Map[tracepoint.Format, *Program]
}

// Program returns the program of f.
func (c *Cache) Program(f *tracepoint.Format) *Program {
	p, ok := c.programs.Get(f)
	if !ok {
		p = Compile(f)
		c.programs.Put(f, p)
	}
	return p
}
