package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// release is the commit that the benchmark races. A peer's time swings by a third
// between runs, and an older perfsym's swings with ours.
const release = "873c884"

// buildRelease builds the command of that commit as bin/perfsym-release. It must
// run in a clone with the commit.
func (b *bench) buildRelease() error {
	name := filepath.Join(b.dir, "bin", "perfsym-release")
	if exists(name) {
		return nil
	}
	cmd := exec.Command("sh", "-ec", `source=$(mktemp -d); trap 'rm -rf "$source"' EXIT
		git archive "$1" | tar -x -C "$source"; go build -C "$source" -o "$2" ./cmd/perfsym`, "sh", release, name)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building release %s: %w\n%s", release, err, out)
	}
	return nil
}
