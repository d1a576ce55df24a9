package main

import (
	"fmt"
	"strings"
)

// A row compares perfsym with a peer on one input.
type row struct {
	input, title string
	ours         string
	peer         peer
	target       float64 // times as fast, by wall time
	check        check
}

type peer struct{ name, script string }

var (
	perfScript = peer{"`perf script --no-inline`", "perf script --no-inline"}
	perfReport = peer{"`perf report`", "perf report --stdio --no-children -g none"}
	perfInject = peer{"`perf inject --jit`", "perf --buildid-dir /dev/null inject --jit -i perf.data -o out.data"}
	perfBoth   = peer{"`perf inject --jit`, `perf script`", perfInject.script + "; perf script -i out.data"}
	samply     = peer{"`samply import`", "samply import --save-only -o out.json.gz perf.data"}
	llvm       = peer{"`llvm-symbolizer-19`", "llvm-symbolizer-19 --obj=binary <addresses"}
)

var rows = []row{
	{"native", "script --no-inline", "", perfScript, 10, sameScript},
	{"zstd", "script --no-inline", "", perfScript, 10, sameScript},
	{"native", "folded --no-inline", "", perfScript, 7, sameFolded},
	{"native", "pprof", " -o out.pb.gz", samply, 4, sameProfile},
	{"native", "timeline", " -o out.json.gz", samply, 4, sameTimeline},
	{"native", "report --no-children", "", perfReport, 3, sameReport},
	{"jit", "pprof", " -o out.pb.gz", perfBoth, 50, sameProfile},
	{"jit", "pprof", " -o out.pb.gz", samply, 2, sameProfile},
	{"dwarf", "folded", "", perfScript, 4, sameFolded},
	{"dwarf", "folded --no-inline", "", samply, 1.5, sameFolded},
	{"small", "script --no-inline", "", perfScript, 1, sameScript},
	{"jit", "inject --jit --all", " -o out.data", perfInject, 2, sameInjected},
	{"jit", "inject --jit --single-elf", " -o out.data", perfInject, 20, sameInjected},
	{"compiler", "addr2line -f -i -C", " -e binary <addresses", llvm, 3, samePositions},
	{"libc", "addr2line -f -i -C", " -e binary <addresses", llvm, 2, samePositions},
}

// comparePeers prints the table of ratios.
func (b *bench) comparePeers() error {
	table := table{header: "| input | perfsym | peer | wall | target | CPU | memory | perfsym used | peer used | agreement |"}
	for _, r := range rows {
		if !b.only.MatchString(r.input + " " + r.title + " " + r.peer.name) {
			continue
		}
		dir, err := b.input(r.input)
		if err != nil {
			return err
		}
		// The check runs first, so that both sides find the files in memory.
		script := "perfsym " + r.title + r.ours
		agreement, err := r.check(b, dir, script)
		if err != nil {
			return fmt.Errorf("%s, %s: %w", r.input, r.title, err)
		}
		c, err := b.medians(dir, script, r.peer.script)
		if err != nil {
			return err
		}
		ours, theirs := c[0], c[1]
		table.add("| `%s` | `%s` | %s | **%.1f** | %g | %.1f | %.1f | %v | %v | %s |", r.input, r.title, r.peer.name,
			theirs.wall/ours.wall, r.target, theirs.cpu/ours.cpu, theirs.memory/ours.memory, ours, theirs, agreement)
	}
	if b.only.MatchString("threads record") {
		return b.compareRecorders()
	}
	return nil
}

// A table prints its header before its first row.
type table struct {
	header  string
	started bool
}

func (t *table) add(format string, args ...any) {
	if !t.started {
		t.started = true
		fmt.Printf("\n%s\n%s|\n", t.header, strings.Repeat("|---", strings.Count(t.header, "|")-1))
	}
	fmt.Printf(format+"\n", args...)
}
