package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
)

// A row compares perfsym with the release and with a peer on one input.
type row struct {
	input, title string
	ours         string
	peer         peer
	// The targets, as times as fast by wall time; 0 if there is none. Without
	// one for the release, that lacks the feature and is not run.
	overRelease, overPeer float64
	check                 check
}

// A peer is another tool's way to the same result. Where its script says "$PERF",
// each perf is tried, and the quicker one counts.
type peer struct{ name, script string }

var (
	perfScript = peer{"`perf script --no-inline`", `"$PERF" script --no-inline -i perf.data`}
	perfReport = peer{"`perf report`", `"$PERF" report --stdio --no-children -g none -i perf.data`}
	perfInject = peer{"`perf inject --jit`", `"$PERF" --buildid-dir /dev/null inject --jit -i perf.data -o out.data`}
	samply     = peer{"`samply import`", "samply import --save-only -o out.json.gz perf.data"}
	llvm       = peer{"`llvm-symbolizer-19`", "llvm-symbolizer-19 --obj=binary <addresses"}
)

var rows = []row{
	{"native", "script --no-inline", "", perfScript, 1.5, 0, sameScript},
	{"zstd", "script --no-inline", "", perfScript, 1.5, 0, sameScript},
	{"native", "folded --no-inline", "", perfScript, 1.5, 0, sameFolded},
	{"native", "pprof", " -o out.pb.gz", samply, 1.5, 0, sameProfile},
	{"native", "timeline", " -o out.json.gz", samply, 0, 4, sameTimeline},
	{"native", "report --no-children", "", perfReport, 2, 4, sameReport},
	{"shell", "script --no-inline", "", perfScript, 1, 0, sameScript},
	{"shell", "pprof", " -o out.pb.gz", samply, 1, 0, sameProfile},
	{"jit", "pprof", " -o out.pb.gz", samply, 1, 2, sameProfile},
	{"dwarf", "folded", "", perfScript, 1.4, 0, sameFolded},
	{"small", "script --no-inline", "", perfScript, 1, 0, sameScript},
	{"jit", "inject --jit --all", " -o out.data", perfInject, 1, 0, sameInjected},
	{"jit", "inject --jit --single-elf", " -o out.data", perfInject, 1, 0, sameInjected},
	{"compiler", "addr2line -f -i -C", " -e binary <addresses", llvm, 1, 0, samePositions},
	{"libc", "addr2line -f -i -C", " -e binary <addresses", llvm, 1, 0, samePositions},
	{"tracepoints", "script", "", peer{"`perf script`", `"$PERF" script -i perf.data`}, 0, 8, sameLines},
}

// comparePeers prints the table of ratios.
func (b *bench) comparePeers() error {
	table := table{header: "| input | perfsym | it used | times the release | the release's memory | peer | times the peer | the peer's memory | agreement |"}
	peers := make(map[string]cost) // by input and script
	for _, r := range rows {
		if !b.only.MatchString(r.input+" "+r.title+" "+r.peer.name) || !canMake(r.input) {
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
		scripts, key := []string{script}, r.input+r.peer.script
		if r.overRelease > 0 {
			scripts = append(scripts, "perfsym-release "+r.title+r.ours)
		}
		own := len(scripts)
		if _, measured := peers[key]; !measured {
			scripts = append(scripts, r.peer.variants()...)
		}
		c, err := b.medians(dir, scripts...)
		if err != nil {
			return err
		}
		if len(c) > own {
			peers[key] = slices.MinFunc(c[own:], func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })
		}
		released := " | "
		if r.overRelease > 0 {
			released = compare(c[0], c[1], r.overRelease)
		}
		table.add("| `%s` | `%s` | %v | %s | %s | %s | %s |", r.input, r.title, c[0], released, r.peer.name, compare(c[0], peers[key], r.overPeer), agreement)
	}
	if b.only.MatchString("threads record") {
		return b.compareRecorders()
	}
	return nil
}

// variants returns the script of p for each perf, or just once if it runs none.
func (p peer) variants() []string {
	scripts := []string{p.script}
	if os.Getenv("PERFSYM_NEW_PERF") != "" && strings.Contains(p.script, "$PERF") {
		scripts = append(scripts, "PERF=$PERFSYM_NEW_PERF; "+p.script)
	}
	return scripts
}

// compare returns two cells: how many times as fast ours is, with any target, and
// the memory of theirs.
func compare(ours, theirs cost, target float64) string {
	text := fmt.Sprintf("**%.2f**", theirs.wall/ours.wall)
	if target > 0 {
		text += fmt.Sprintf(" (%g)", target)
	}
	return fmt.Sprintf("%s | %.0f MiB", text, theirs.memory)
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
