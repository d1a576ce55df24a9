package main

import (
	"os"
	"path/filepath"
	"strings"
)

// showMergedArchives prints how the cost of a merge grows with the number of
// archives of one program, beside that of as many plain recordings.
func (b *bench) showMergedArchives() error {
	if !b.only.MatchString("growth archives") {
		return nil
	}
	if _, err := b.input("small"); err != nil {
		return err
	}
	dir := filepath.Join(b.dir, "growth", "archives")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	const plain, packed = "../../small/perf.data", "small.zip"
	if _, err := b.output(dir, "perfsym archive -i "+plain+" -o "+packed); err != nil {
		return err
	}
	merge := func(n int, name string) string { return "perfsym pprof" + strings.Repeat(" "+name, n) }
	c, err := b.medians(dir, merge(4, packed), merge(40, packed), merge(40, plain))
	if err != nil {
		return err
	}
	table := table{header: "| 4 archives of `small` | 40 archives | time | memory | 40 recordings | archives to recordings |"}
	table.add("| %v | %v | %.1f | %.1f | %v | %.1f |", c[0], c[1], c[1].wall/c[0].wall, c[1].memory/c[0].memory, c[2], c[1].wall/c[2].wall)
	return nil
}
