package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"
)

// A check runs our script in dir, compares the result with an outside tool's,
// and says how well they agree. It fails if they agree too little for times to
// be worth comparing.
type check func(b *bench, dir, script string) (string, error)

// counts holds samples by the name of their innermost function.
type counts map[string]int

// agreement returns the share of the samples that the reference names to which
// we give the same name.
func agreement(ours, reference counts) (string, error) {
	var same, named, total int
	for name, n := range reference {
		if total += n; name != "[unknown]" {
			// Folded stacks have a colon for a semicolon.
			named, same = named+n, same+min(n, max(ours[name], ours[strings.ReplaceAll(name, ";", ":")]))
		}
	}
	for _, n := range ours {
		total -= n
	}
	if total != 0 {
		return "", fmt.Errorf("the reference has %d more samples than we do", total)
	}
	return share(same, named)
}

func share(same, all int) (string, error) {
	if all == 0 || same*100 < all*98 {
		return "", fmt.Errorf("only %d of %d results agree", same, all)
	}
	return fmt.Sprintf("%.2f %%", 100*float64(same)/float64(all)), nil
}

// perfLeaves returns perf's counts for a recording.
func (b *bench) perfLeaves(dir, name string) (counts, error) {
	text, err := b.output(dir, "perf script --no-inline -G -F ip,sym -i "+name)
	c := make(counts)
	for line := range strings.Lines(text) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		c[name]++
	}
	return c, err
}

// against runs our script, reads its output with parse, and compares the counts
// with perf's for the named recording.
func (b *bench) against(dir, name, script string, parse func(string, counts) error) (string, error) {
	reference, err := b.perfLeaves(dir, name)
	if err != nil {
		return "", err
	}
	text, err := b.output(dir, script)
	if err != nil {
		return "", err
	}
	ours := make(counts)
	if err := parse(text, ours); err != nil {
		return "", err
	}
	return agreement(ours, reference)
}

func sameScript(b *bench, dir, script string) (string, error) {
	// Keep the line after each sample's first, less its address, offset and file.
	const leaves = ` | awk '/^[^\t]/ { getline; sub(/^[ \t]*[0-9a-f]+ /, ""); sub(/(\+0x[0-9a-f]+)? \([^(]*\)$/, ""); print }'`
	return b.against(dir, "perf.data", script+leaves, func(text string, c counts) error {
		for line := range strings.Lines(text) {
			c[strings.TrimSuffix(line, "\n")]++
		}
		return nil
	})
}

func sameFolded(b *bench, dir, script string) (string, error) {
	return b.against(dir, "perf.data", script+" --no-inline", func(text string, c counts) error {
		for line := range strings.Lines(text) {
			space := strings.LastIndexByte(line, ' ')
			n, err := strconv.Atoi(strings.TrimSpace(line[space+1:]))
			if err != nil {
				return err
			}
			c[line[strings.LastIndexByte(line, ';')+1:space]] += n
		}
		return nil
	})
}

func sameReport(b *bench, dir, script string) (string, error) {
	row := regexp.MustCompile(`(?m)^ *[0-9.]+% +([0-9]+)  (.*?) *$`)
	return b.against(dir, "perf.data", script+" --sort symbol", func(text string, c counts) error {
		for _, m := range row.FindAllStringSubmatch(text, -1) {
			n, _ := strconv.Atoi(m[1])
			c[m[2]] += n
		}
		return nil
	})
}

// sameProfile compares a profile with what perf shows after perf inject, if the
// recording has a jitdump, or else with what it shows at once.
func sameProfile(b *bench, dir, script string) (string, error) {
	name := "perf.data"
	if dumps, _ := filepath.Glob(filepath.Join(dir, "jit-*.dump")); len(dumps) > 0 {
		name = "out.data"
		if _, err := b.output(dir, perfInject.script); err != nil {
			return "", err
		}
	}
	return b.against(dir, name, script, func(_ string, c counts) error {
		data, err := os.ReadFile(filepath.Join(dir, "out.pb.gz"))
		if err != nil {
			return err
		}
		p, err := profile.ParseData(data)
		if err != nil {
			return err
		}
		for _, s := range p.Sample {
			name := "[unknown]"
			if lines := s.Location[0].Line; len(lines) > 0 {
				name = lines[len(lines)-1].Function.Name
			}
			c[name] += int(s.Value[0])
		}
		return nil
	})
}

// sameInjected compares what perf shows of our output and of its own.
func sameInjected(b *bench, dir, script string) (string, error) {
	var results [2]counts
	for i, script := range []string{script, perfInject.script} {
		_, err := b.output(dir, "rm -f out.data; "+script)
		if err == nil {
			results[i], err = b.perfLeaves(dir, "out.data")
		}
		if err != nil {
			return "", err
		}
	}
	return agreement(results[0], results[1])
}

// samePositions compares the line numbers of each address's inlined calls,
// where llvm-symbolizer knows the functions and the lines.
func samePositions(b *bench, dir, script string) (string, error) {
	number := regexp.MustCompile(`(?m):([0-9]+)(?: \(discriminator [0-9]+\))?$`)
	var results [2][]string
	for i, script := range []string{script + " -a", llvm.script + " -a --output-style=GNU"} {
		text, err := b.output(dir, script)
		if err != nil {
			return "", err
		}
		for _, answer := range strings.Split(text, "\n0x") {
			var lines string
			if strings.Contains(answer, "\n??\n") {
				answer = "" // padding between functions
			}
			for _, m := range number.FindAllStringSubmatch(answer, -1) {
				lines += m[1] + " "
			}
			results[i] = append(results[i], lines)
		}
	}
	if len(results[0]) != len(results[1]) {
		return "", fmt.Errorf("%d answers, but the peer has %d", len(results[0]), len(results[1]))
	}
	var same, known int
	for i, want := range results[1] {
		if want != "" && !strings.HasPrefix(want, "0 ") {
			if known++; results[0][i] == want {
				same++
			}
		}
	}
	return share(same, known)
}

// sameLines compares whole lines with perf's, but for the width of their columns.
func sameLines(b *bench, dir, script string) (string, error) {
	var texts [2][]string
	for i, command := range []string{script, "perf script -i perf.data"} {
		out, err := b.output(dir, command+" | tr -s ' '")
		if err != nil {
			return "", err
		}
		texts[i] = strings.Split(out, "\n")
	}
	ours, theirs := texts[0], texts[1]
	if len(ours) != len(theirs) {
		return "", fmt.Errorf("perf has %d lines, and we have %d", len(theirs), len(ours))
	}
	same := 0
	for i := range ours {
		if ours[i] == theirs[i] {
			same++
		}
	}
	return share(same, len(theirs))
}
