package main

import (
	"bufio"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/atomicfile"
	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/perfdata"
)

// A shape is a kind of recording that can be written at any size.
type shape struct {
	name, title string
	pipe        bool // it is read from a pipe
	// write writes the recording at 1 or 10 times its base size.
	write func(b *bench, name string, times int) error
}

var shapes = []shape{
	{"repeated", "`native`, repeated", false, repeat("native", true, nil)},
	{"no-rounds", "the same with no rounds", false, repeat("native", false, nil)},
	{"piped", "the same from a pipe", true, repeat("native", true, &perfdata.WriterOptions{Pipe: true})},
	{"zstd", "`zstd`, repeated", false, repeat("zstd", true, &perfdata.WriterOptions{Compression: 1})},
	{"dwarf", "`dwarf`, repeated", false, repeat("dwarf", true, nil)},
	{"jit", "`jit`, recorded with 500,000 functions", false, linkJIT},
	{"processes", "100,000 short-lived processes", false, constructed(manyProcesses)},
	{"maps", "65,000 maps in one process", false, constructed(manyMaps)},
	{"loads", "1,000,000 JIT loads at reused addresses", false, constructed(manyLoads)},
	{perfMaps, "20,000 processes, half with perf maps", false, constructed(manyPerfMaps)},
	{"cpus", "256 CPUs, 5,120,000 samples", false, constructed(manyCPUs)},
	{"events", "3,000 events", false, manyEvents},
}

// showGrowth prints how time and memory grow when an input grows tenfold.
func (b *bench) showGrowth() error {
	table := table{header: "| input at full size | `script --no-inline` | `folded --no-inline` | `pprof` | `top` |"}
	for _, s := range shapes {
		if !b.only.MatchString("growth " + s.name) {
			continue
		}
		dir := filepath.Join(b.dir, "growth", s.name)
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		for _, times := range []int{1, 10} {
			if name := filepath.Join(dir, fmt.Sprint(times, ".data")); !exists(name) {
				log.Printf("making %s", name)
				if err := s.write(b, name, times); err != nil {
					return err
				}
			}
		}
		line := "| " + s.title + " |"
		// The example top is a plain loop over the library's samples.
		for _, command := range []string{"perfsym script --no-inline", "perfsym folded --no-inline", "perfsym pprof", "top"} {
			format := command + " %d.data"
			if s.name == perfMaps && command == "top" {
				line += " |"
				continue // it has no flag to find them
			} else if s.name == perfMaps {
				format = command + " --jit-dir %[1]d.maps %[1]d.data"
			}
			if s.pipe {
				format = "cat %d.data | " + command + " /dev/stdin"
			}
			scripts := []string{fmt.Sprintf(format, 1), fmt.Sprintf(format, 10)}
			raced := (s.name == "loads" || s.name == "processes" || s.pipe) && strings.Contains(command, "script")
			if raced {
				scripts = append(scripts, strings.Replace(scripts[1], "perfsym", "perfsym-release", 1))
			}
			c, err := b.medians(dir, scripts...)
			if err != nil {
				return err
			}
			line += fmt.Sprintf(" **%.1f**, %.1f s, %.0f to %.0f MiB", c[1].wall/c[0].wall, c[1].wall, c[0].memory, c[1].memory)
			if raced {
				line += fmt.Sprintf("; the release %.1f s, %.0f MiB", c[2].wall, c[2].memory)
			}
			line += " |"
		}
		table.add("%s", line)
	}
	return nil
}

// writeRecording writes the records that fill gives to emit.
func writeRecording(name string, info *perfdata.Info, o *perfdata.WriterOptions, fill func(emit func(perfdata.Record)) error) error {
	return atomicfile.Write(name, 0o666, func(f *os.File) error {
		w, err := perfdata.NewWriter(f, info, o)
		if err != nil {
			return err
		}
		fillErr := fill(func(rec perfdata.Record) {
			if err == nil {
				err = w.Write(rec)
			}
		})
		return errors.Join(fillErr, err, w.Close())
	})
}

// linkJIT links to the recording of the toy JIT at the given size.
func linkJIT(b *bench, name string, times int) error {
	dir, err := b.input(map[int]string{1: "jit", 10: "jit10"}[times])
	if err != nil {
		return err
	}
	return os.Symlink(filepath.Join(dir, "perf.data"), name)
}

// repeat writes the records of an input again and again, at later times.
func repeat(input string, rounds bool, o *perfdata.WriterOptions) func(*bench, string, int) error {
	return func(b *bench, name string, times int) error {
		dir, err := b.input(input)
		if err != nil {
			return err
		}
		open := func() (*perfdata.Reader, error) {
			return perfdata.Open(filepath.Join(dir, "perf.data"), &perfdata.Options{FileOrder: true})
		}
		first, err := open()
		if err != nil {
			return err
		}
		defer first.Close()
		ids := make(map[string]buildid.ID)
		for _, entry := range first.Info().BuildIDs {
			ids[entry.Path] = entry.ID
		}
		const hour = 3600e9
		return writeRecording(name, first.Info(), o, func(emit func(perfdata.Record)) error {
			for i := range uint64(times) {
				r, err := open()
				if err != nil {
					return err
				}
				defer r.Close()
				for rec, err := range r.All() {
					if err != nil {
						return err
					}
					// By their times, the early copies ran before the programs were written.
					if m, ok := rec.(*perfdata.Mmap); ok && m.Type == perfdata.TypeMmap2 && ids[m.Path] != "" {
						m.BuildID = ids[m.Path]
					}
					h := rec.Header()
					h.Event = nil
					if h.Time != 0 {
						h.Time += i * hour
					}
					if h.Time != 0 || i == 0 && h.Type != perfdata.TypeFinishedRound || rounds && h.Type == perfdata.TypeFinishedRound {
						emit(rec)
					}
				}
			}
			return nil
		})
	}
}

// A scene builds a recording of programs that run the text of a real binary.
type scene struct {
	emit    func(perfdata.Record)
	name    string // of the recording
	binary  string
	text    *elf.Prog
	returns []uint64 // offsets in text that follow a call
	rng     *rand.Rand
	time    uint64
}

func constructed(fill func(s *scene, times int) error) func(*bench, string, int) error {
	return func(b *bench, name string, times int) error {
		dir, err := b.input("small")
		if err != nil {
			return err
		}
		s := &scene{name: name, binary: filepath.Join(dir, "textstats"), rng: rand.New(rand.NewPCG(1, 1))}
		f, err := elf.Open(s.binary)
		if err != nil {
			return err
		}
		defer f.Close()
		for _, p := range f.Progs {
			if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
				s.text = p
			}
		}
		code, err := io.ReadAll(s.text.Open())
		if err != nil {
			return err
		}
		const call, callSize = 0xe8, 5
		for end := callSize; end <= len(code); end++ {
			target := end + int(int32(binary.LittleEndian.Uint32(code[end-4:])))
			if code[end-callSize] == call && 0 <= target && target < len(code) {
				s.returns = append(s.returns, uint64(end))
			}
		}
		info := fx.Info(true)
		info.Events[0].Attr.SampleType |= perfdata.SampleCPU
		return writeRecording(name, info, nil, func(emit func(perfdata.Record)) error {
			s.emit = emit
			return fill(s, times)
		})
	}
}

// now moves the time on and returns it, and ends a round now and then.
func (s *scene) now() uint64 {
	if s.time += 1000; s.time%10e6 == 0 {
		s.emit(&perfdata.FinishedRound{})
	}
	return s.time
}

func (s *scene) mmap(pid int, base uint64) {
	m := fx.Mmap(s.now(), pid, base, s.text.Filesz, s.binary)
	m.PgOff = s.text.Off
	s.emit(m)
}

// sample returns a sample with one of 64 stacks in the text at base.
func (s *scene) sample(time uint64, pid int, base uint64) *perfdata.Sample {
	at := func(n int) uint64 { return base + s.returns[n*len(s.returns)/80] }
	n := 1 + s.rng.IntN(64)
	return fx.Sample(time, pid, at(n), at(n+1), at(n+2), at(n+3), at(70), at(75))
}

const textBase = 0x5500_0000_0000

func manyProcesses(s *scene, times int) error {
	for i := range 10_000 * times {
		pid, base := 100+i, textBase+s.rng.Uint64N(1<<20)<<20
		s.emit(fx.Fork(s.now(), pid, 1))
		s.emit(fx.Exec(s.now(), pid, "worker"))
		for lib := range uint64(5) {
			s.mmap(pid, base+lib<<20)
		}
		for range 10 {
			s.emit(s.sample(s.now(), pid, base))
		}
		s.emit(fx.Exit(s.now(), pid))
	}
	return nil
}

func manyMaps(s *scene, times int) error {
	order := s.rng.Perm(6500 * times)
	for i, place := range order {
		s.mmap(1, textBase+uint64(place)<<20)
		for range 20 {
			s.emit(s.sample(s.now(), 1, textBase+uint64(order[s.rng.IntN(i+1)])<<20))
		}
	}
	return nil
}

func manyLoads(s *scene, times int) error {
	const arena, slots, slot = 0x7e00_0000_0000, 10_000, 256
	dump := filepath.Join(filepath.Dir(s.name), fmt.Sprintf("jit-%d.dump", times))
	s.emit(fx.Mmap(s.now(), times, arena, slots*slot, "//anon"))
	s.emit(fx.Marker(s.now(), times, dump))
	return atomicfile.Write(dump, 0o666, func(f *os.File) error {
		buffered := bufio.NewWriter(f)
		w, err := jitdump.NewWriter(buffered, jitdump.Header{PID: times, Machine: elf.EM_X86_64})
		for i := 0; err == nil && i < 100_000*times; i++ {
			addr := arena + slot*s.rng.Uint64N(slots)
			load := fx.Load(s.now(), addr, 64+s.rng.IntN(slot-64), fmt.Sprint("JS:*function", i%50_000, " app.js"))
			load.PID, load.Index = times, uint64(i)
			err = w.Write(fx.Lines(addr, "app.js", 0, 16, 32), load)
			s.emit(fx.Sample(s.now(), times, addr+20))
		}
		return errors.Join(err, buffered.Flush())
	})
}

func manyCPUs(s *scene, times int) error {
	const cpus, perRound = 256, 500
	s.mmap(1, textBase)
	for range 4 * times {
		for cpu := range cpus {
			for i := range uint64(perRound) {
				sample := s.sample(s.time+i*1000+s.rng.Uint64N(1000), 1, textBase)
				sample.CPU, sample.TID = cpu, 1+cpu
				s.emit(sample)
			}
		}
		s.time += perRound * 1000
		s.emit(&perfdata.FinishedRound{})
	}
	return nil
}
