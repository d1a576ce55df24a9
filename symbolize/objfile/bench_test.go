package objfile_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

const benchAddrs = 100_000

// forPrograms runs f for the Go compiler and for libc, with random addresses
// inside their functions.
func forPrograms(b *testing.B, f func(b *testing.B, path string, addrs []uint64)) {
	sample := func(b *testing.B, path string) []uint64 {
		return sampleAddrs(functions(b, parseELF(b, testenv.ReadFile(b, path))), benchAddrs)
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
