// Bench makes the benchmark inputs, runs perfsym beside its peers, checks that
// their outputs agree, and prints the ratios of time and memory as Markdown.
// docs/benchmarks.md has the method and the current figures.
//
// Usage, from the root of the module:
//
//	go run ./internal/bench [-runs N] [-scale N] [-only REGEXP] DIR
//	go run ./internal/bench -pgo DIR
//
// DIR keeps the inputs between runs. Do not move it: recordings name their
// binaries by absolute path.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// A bench is one run of the benchmark.
type bench struct {
	dir   string
	runs  int
	scale int
	pgo   bool
	only  *regexp.Regexp
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	var b bench
	flag.IntVar(&b.runs, "runs", 5, "run each command `N` times and take the medians")
	flag.IntVar(&b.scale, "scale", 1, "make new recordings `N` times as long")
	flag.BoolVar(&b.pgo, "pgo", false, "measure nothing, but renew "+guideProfile)
	only := flag.String("only", "", "run only the rows whose title matches `REGEXP`")
	flag.Parse()
	if flag.NArg() != 1 || b.runs < 1 || b.scale < 1 {
		fmt.Fprintln(os.Stderr, "usage: go run ./internal/bench [flags] DIR")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := b.run(flag.Arg(0), *only); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(dir, only string) (err error) {
	if b.only, err = regexp.Compile(only); err != nil {
		return err
	}
	if b.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(b.dir, 0o777); err != nil {
		return err
	}
	guide := "-pgo=auto"
	if b.pgo {
		guide = "-pgo=off"
	}
	build := exec.Command("go", "build", guide, "-o", filepath.Join(b.dir, "bin")+"/", "./cmd/perfsym", "./examples/top")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building perfsym: %w\n%s", err, out)
	}
	if b.pgo {
		return b.writeGuide()
	}
	if err := b.buildRelease(); err != nil {
		return err
	}
	if err := b.comparePeers(); err != nil {
		return err
	}
	if err := b.showGrowth(); err != nil {
		return err
	}
	if err := b.showSoak(); err != nil {
		return err
	}
	return b.showMergedArchives()
}
