package main

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"

	"github.com/perfsym/perfsym/elfgen"
	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
	"github.com/perfsym/perfsym/symbolize/otlp"
)

// The stream of the soak. A process starts at each step, and takes a sample at
// every so many steps after that until it exits.
const (
	soakProcesses = 100_000
	soakWindows   = 1000
	soakStep      = 10 * fx.Milli
	soakLife      = 200 // steps
	soakSamples   = 10  // of each process
	soakFuncs     = 200 // in the program, and in each jitdump
	soakFuncSize  = 64
)

// showSoak reads a long stream in windows, as an agent does, and prints what the
// process holds after each tenth.
func (b *bench) showSoak() error {
	if !b.only.MatchString("soak") {
		return nil
	}
	dir, err := os.MkdirTemp(b.dir, "soak")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	in, out := io.Pipe()
	defer in.Close()
	go func() { out.CloseWithError(writeSoak(out, dir)) }()
	r, err := symbolize.NewReader(context.Background(), in, nil)
	if err != nil {
		return err
	}
	defer r.Close()

	table := table{header: "| windows | samples | live heap | over the first tenth's | goroutines | descriptors |"}
	var windows int
	var first float64
	for w, err := range r.Windows(soakProcesses / soakWindows * soakStep) {
		if windows++; err == nil && windows%2 == 0 {
			err = export.WritePprof(io.Discard, w, nil)
		} else if err == nil {
			err = otlp.Write(io.Discard, w, nil)
		}
		if err != nil {
			return err
		}
		if windows%(soakWindows/10) != 0 {
			continue
		}
		heap := float64(testenv.LiveHeap())
		if first == 0 {
			first = heap
		}
		table.add("| %d | %d | %.1f MiB | %.2f | %d | %d |", windows, r.Summary().Samples, heap/(1<<20), heap/first, runtime.NumGoroutine(), testenv.Descriptors())
	}
	// A reader that names nothing would keep nothing.
	if s := r.Summary(); s.Samples != soakProcesses*soakSamples || s.Named != s.Frames {
		return fmt.Errorf("soak: %d samples were read, and %d of %d frames named: %+v", s.Samples, s.Named, s.Frames, s.Gaps[:min(3, len(s.Gaps))])
	}
	return nil
}

// writeSoak writes the stream to out, and its files to dir as they are needed.
// All processes run one program, each at an address of its own, and every tenth
// also has JIT code of its own.
func writeSoak(out io.Writer, dir string) error {
	const start, jitBase = 1000 * fx.Milli, 0x1000_0000
	code := bytes.Repeat([]byte{0xff, 0xd0}, soakFuncSize/2) // calls, so that any even address may be a caller's
	program := filepath.Join(dir, "program")
	text, err := writeSoakProgram(program, code)
	if err != nil {
		return err
	}
	w, err := perfdata.NewWriter(out, fx.Info(true), &perfdata.WriterOptions{Pipe: true})
	if err != nil {
		return err
	}
	emit := func(recs ...perfdata.Record) {
		for _, rec := range recs {
			if err == nil {
				err = w.Write(rec)
			}
		}
	}
	rng := rand.New(rand.NewPCG(1, 2))
	anyCall := func(base uint64) uint64 { return base + rng.Uint64N(soakFuncs)*soakFuncSize + 2 + 2*rng.Uint64N(8) }
	pidOf := func(n int) int { return 5_000_000 + n } // beyond any that runs here
	baseOf := func(n int) uint64 { return 0x5500_0000_0000 + uint64(n)<<20 }
	dumpOf := func(n int) string { return filepath.Join(dir, fmt.Sprintf("jit-%d.dump", pidOf(n))) }

	for step := 0; step < soakProcesses+soakLife && err == nil; step++ {
		now := start + uint64(step)*soakStep
		if n, pid := step, pidOf(step); n < soakProcesses {
			emit(fx.Fork(now, pid, 4_999_999), fx.Exec(now, pid, fmt.Sprint("job", n)), fx.Mmap(now, pid, baseOf(n), 1<<20, program))
			if n%10 == 0 {
				err = errors.Join(err, writeSoakDump(dumpOf(n), pid, now, jitBase, code))
				emit(fx.Mmap(now, pid, jitBase, 1<<20, "//anon"), fx.Marker(now, pid, dumpOf(n)))
			}
		}
		for n := step - 1; n >= max(0, step-soakLife); n -= soakLife / soakSamples {
			if n >= soakProcesses {
				continue
			}
			native := baseOf(n) + text
			leaf := native
			if n%10 == 0 {
				leaf = jitBase
			}
			emit(fx.Sample(now, pidOf(n), anyCall(leaf), anyCall(leaf), anyCall(native), anyCall(native)))
		}
		if n := step - soakLife; n >= 0 {
			emit(fx.Exit(now, pidOf(n)))
		}
		if n := step - 10*soakLife; n >= 0 && n%10 == 0 {
			err = errors.Join(err, os.Remove(dumpOf(n)))
		}
		if step%10 == 0 {
			emit(new(perfdata.FinishedRound))
			err = errors.Join(err, w.Flush())
		}
	}
	return errors.Join(err, w.Close())
}

// writeSoakProgram returns the offset of the program's first function.
func writeSoakProgram(name string, code []byte) (uint64, error) {
	f := &elfgen.File{Machine: elf.EM_X86_64, BuildID: "soak"}
	for i := range uint64(soakFuncs) {
		f.Funcs = append(f.Funcs, elfgen.Func{Name: fmt.Sprint("native", i), Addr: 0x1000 + i*soakFuncSize, Code: code})
	}
	var b bytes.Buffer
	layout, err := elfgen.Write(&b, f)
	if err != nil {
		return 0, err
	}
	return layout.TextOffset, os.WriteFile(name, b.Bytes(), 0o666)
}

func writeSoakDump(name string, pid int, now, base uint64, code []byte) error {
	var b bytes.Buffer
	w, err := jitdump.NewWriter(&b, jitdump.Header{Machine: elf.EM_X86_64, PID: pid, Time: now})
	for i := uint64(0); i < soakFuncs && err == nil; i++ {
		load := fx.Load(now+1, base+i*soakFuncSize, 0, fmt.Sprintf("script%d.f%d", pid, i))
		load.PID, load.TID, load.Index, load.Code = pid, pid, i+1, code
		err = w.Write(load)
	}
	return errors.Join(err, os.WriteFile(name, b.Bytes(), 0o666))
}
