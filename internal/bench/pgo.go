package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/internal/atomicfile"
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
	const script = `perfsym record -N -e cpu-clock:u -F 1000 -g -o guide.data -- sh -ec "$1"; perfsym pprof --pgo -i guide.data -o -`
	cmd := b.command(b.dir, "sh", "-ec", script, "sh", work.String())
	cmd.Stderr = os.Stderr
	data, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("recording for %s: %w", guideProfile, err)
	}
	p, err := profile.ParseData(data)
	if err != nil {
		return err
	}
	return atomicfile.Write(guideProfile, 0o666, func(f *os.File) error { return onlyCalls(p).Write(f) })
}

// onlyCalls keeps what the compiler reads, which is the innermost call of each
// sample. The rest tells of the machine.
func onlyCalls(p *profile.Profile) *profile.Profile {
	p.Comments, p.Mapping, p.TimeNanos = nil, nil, 0
	for _, s := range p.Sample {
		s.Location, s.Label, s.NumLabel, s.NumUnit = s.Location[:min(len(s.Location), 2)], nil, nil, nil
	}
	for _, l := range p.Location {
		l.Mapping, l.Address = nil, 0
	}
	for _, f := range p.Function {
		f.Filename = ""
	}
	return p.Compact()
}
