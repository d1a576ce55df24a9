package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/jitdump"
)

// realPrograms each record some tenths of a second, at a sample a millisecond.
var realPrograms = map[string]func(*testing.T) string{
	"stripped": func(t *testing.T) string {
		gzip := testenv.Tool(t, "gzip")
		rng, text := rand.New(rand.NewPCG(1, 2)), make([]byte, 1<<20)
		for i := range text {
			text[i] = "abcd"[rng.IntN(4)]
		}
		return testenv.Record(t, t.TempDir(), "-g", "-c", "1000000", gzip, "-k", "-7", tempFile(t, "text", text))
	},
	"node": func(t *testing.T) string {
		const script = `function fib(n) { return n < 2 ? n : fib(n-1) + fib(n-2) }; for (let i = 0; i < 10; i++) fib(30)`
		return testenv.Record(t, t.TempDir(), "-g", "-c", "1000000", "-k", "mono", testenv.Tool(t, "node"), "--perf-prof", "-e", script)
	},
}

// selfSamples returns report's count for each function that has samples.
func selfSamples(t *testing.T, recording string) map[string]float64 {
	t.Helper()
	table := succeed(t, "report", "--no-children", "--sort", "symbol", recording).stdout
	counts := make(map[string]float64)
	for _, m := range regexp.MustCompile(`(?m)^ *[\d.]+% +(\d+)  (.*?) *$`).FindAllStringSubmatch(table, -1) {
		counts[m[2]], _ = strconv.ParseFloat(m[1], 64)
	}
	// Either program spends its time in code that the recording's files do not name.
	if !regexp.MustCompile(`\[gzip\+0x[0-9a-f]+\]|JS:.fib `).MatchString(fmt.Sprint(counts)) {
		t.Fatalf("the report lacks the hot function:\n%s", table)
	}
	return counts
}

// A name that would run a script if it were taken for markup, and how it must show.
const (
	oddName = "</script><img src=x onerror=\"document.title='ran'\"><!--\xff\n    stackViewer("
	oddText = `</script><img src=x onerror="document.title='ran'"><!--\xff\x0a    stackViewer(`
)

// oddRecording has one sample, whose thread, function and program have oddName.
func oddRecording(t *testing.T) string {
	t.Helper()
	dump := tempFile(t, "jit-10.dump", fixture.Dump(t, jitdump.Header{PID: 10}, fixture.Load(4, 0x1000, 16, oddName)))
	name := filepath.Join(filepath.Dir(dump), "perf.data")
	data := fixture.Recording(t, fixture.Info(true),
		fixture.Exec(1, 10, oddName), fixture.Mmap(2, 10, 0x1000, 0x1000, "//anon"), fixture.Marker(3, 10, dump),
		fixture.Mmap(3, 10, 0x8000, 0x1000, "/"+oddName), fixture.Sample(5, 10, 0x1004, 0x8004))
	if err := os.WriteFile(name, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return name
}
