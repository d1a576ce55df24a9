package objfile_test

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

const benchAddrs = 100_000

// forPrograms runs f for the Go compiler and for libc, with random addresses
// inside their functions.
func forPrograms(b *testing.B, f func(b *testing.B, path string, addrs []uint64)) {
	sample := func(b *testing.B, path string) []uint64 {
		return sampleAddrs(functions(b, parseELF(b, readFile(b, path))), benchAddrs)
	}
	b.Run("compile", func(b *testing.B) {
		path := *extraFile
		if path == "" {
			// The compiler that comes with Go is stripped.
			path = filepath.Join(b.TempDir(), "compile")
			run(b, "", goBuild+" -o "+path+" cmd/compile")
		}
		f(b, path, sample(b, path))
	})
	b.Run("libc", func(b *testing.B) { f(b, libcPath, sample(b, libcDebugPath(b))) })
}

// BenchmarkCold opens a file and looks up addresses with their inlined calls.
func BenchmarkCold(b *testing.B) {
	forPrograms(b, func(b *testing.B, path string, addrs []uint64) {
		for _, n := range []int{1, benchAddrs} {
			b.Run(fmt.Sprint("lines-", n), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					f := open(b, path, objfile.Options{})
					for _, addr := range addrs[:n] {
						if _, err := f.Lines(addr); err != nil {
							b.Fatal(err)
						}
					}
				}
			})
		}
		b.Run("symbols-1", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if open(b, path, objfile.Options{}).Symbol(addrs[0]) == nil {
					b.Fatal("no symbol")
				}
			}
		})
	})
}

// BenchmarkAgainstLLVM gives the same addresses to llvm-symbolizer and to
// symbolizeInput, each in a new process, and reports LLVM's cost over ours.
// GNU time measures them: a child of this process would inherit its peak memory.
func BenchmarkAgainstLLVM(b *testing.B) {
	forPrograms(b, func(b *testing.B, path string, addrs []uint64) {
		var llvm, ours cost
		for b.Loop() {
			cmd := llvmCommand(b, path, addrs)
			llvm.add(b, cmd)
			cmd = llvmCommand(b, path, addrs)
			cmd.Args = []string{os.Args[0], "-symbolize=" + path}
			ours.add(b, cmd)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(llvm.wall/ours.wall, "llvm/ours-wall")
		b.ReportMetric(llvm.cpu/ours.cpu, "llvm/ours-cpu")
		b.ReportMetric(llvm.peak/ours.peak, "llvm/ours-peak")
		b.ReportMetric(ours.cpu/float64(b.N), "cpu-s")
		b.ReportMetric(ours.peak/1024, "peak-MiB")
	})
}

type cost struct{ wall, cpu, peak float64 }

func (c *cost) add(b *testing.B, cmd *exec.Cmd) {
	timed := exec.Command(testenv.Tool(b, "time"), append([]string{"-f", "%e %U %S %M"}, cmd.Args...)...)
	var report strings.Builder
	timed.Stdin, timed.Stderr = cmd.Stdin, &report
	var wall, user, system, peak float64
	err := timed.Run()
	if err == nil {
		_, err = fmt.Sscan(report.String(), &wall, &user, &system, &peak)
	}
	if err != nil {
		b.Fatalf("%v: %v\n%s", timed, err, &report)
	}
	c.wall, c.cpu, c.peak = c.wall+wall, c.cpu+user+system, max(c.peak, peak)
}

var symbolizeFile = flag.String("symbolize", "", "run no tests; symbolize the addresses on standard input in `file`")

func TestMain(m *testing.M) {
	flag.Parse()
	if *symbolizeFile == "" {
		m.Run()
	} else if err := symbolizeInput(*symbolizeFile); err != nil {
		log.Fatal(err)
	}
}

// symbolizeInput prints what llvm-symbolizer would.
func symbolizeInput(path string) error {
	f, err := openPath(path, objfile.Options{Signatures: true}, func(*os.File) {})
	if err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		addr, err := strconv.ParseUint(in.Text(), 0, 64)
		if err != nil {
			return err
		}
		lines, err := f.Lines(addr)
		if err != nil {
			return err
		}
		for _, l := range lines {
			fmt.Fprintf(out, "%s\n%s:%d:%d\n", l.Func, l.File, l.Line, l.Column)
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}
