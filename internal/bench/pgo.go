package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// guideProfile is the profile with which go build optimizes the command.
const guideProfile = "cmd/perfsym/default.pgo"

// writeGuide makes that profile anew. The command records itself at the work of each row.
func (b *bench) writeGuide() error {
	var work strings.Builder
	for _, r := range rows {
		dir, err := b.input(r.input)
		if err != nil {
			return err
		}
		// Writing 50,000 files is the kernel's work.
		if !strings.Contains(r.title, "--all") {
			fmt.Fprintf(&work, "cd '%s'; perfsym %s%s >/dev/null 2>&1; ", dir, r.title, r.ours)
		}
	}
	out, err := filepath.Abs(guideProfile)
	if err != nil {
		return err
	}
	const script = `perfsym record -N -e cpu-clock:u -F 1000 -g -o guide.data -- sh -ec "$1"; perfsym pprof --pgo -i guide.data -o "$2"`
	if text, err := b.command(b.dir, "sh", "-ec", script, "sh", work.String(), out).CombinedOutput(); err != nil {
		return fmt.Errorf("making %s: %w\n%s", guideProfile, err, text)
	}
	return nil
}
