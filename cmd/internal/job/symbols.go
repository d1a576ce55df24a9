package job

import (
	"cmp"
	"fmt"
	"os"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/buildid/debuginfod"
	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/symbolize"
)

// Symbols are the user's choices about naming addresses.
type Symbols struct {
	Symfs              string
	Kallsyms, Vmlinux  string
	DebugDirs, JITDirs []string
	Debuginfod         bool
	TrustFiles         bool

	NoInline, NoLines, NoDemangle, MergeTiers bool
	NoCallers                                 bool // only the sampled frames are needed
	OffCPU, Wall                              bool
}

// Options checks that the named files exist and returns the library's options.
// Warnings and the progress of downloads go to c.
func (s *Symbols) Options(c *console.Console) (*symbolize.Options, error) {
	for _, flag := range []struct {
		name  string
		paths []string
		dir   bool
	}{
		{"symfs", []string{s.Symfs}, true},
		{"debug-dir", s.DebugDirs, true},
		{"jit-dir", s.JITDirs, true},
		{"kallsyms", []string{s.Kallsyms}, false},
		{"vmlinux", []string{s.Vmlinux}, false},
	} {
		for _, path := range flag.paths {
			if err := checkPath(path, flag.dir); err != nil {
				return nil, fmt.Errorf("--%s: %w", flag.name, err)
			}
		}
	}
	o := &symbolize.Options{
		DebugDirs:  s.DebugDirs,
		JITDirs:    s.JITDirs,
		Vmlinux:    s.Vmlinux,
		Kallsyms:   s.Kallsyms,
		TrustFiles: s.TrustFiles,
		NoCallers:  s.NoCallers,
		OffCPU:     s.OffCPU,
		Wall:       s.Wall,
		NoLines:    s.NoLines,
		NoDemangle: s.NoDemangle,
		MergeTiers: s.MergeTiers,
		Warn:       func(w symbolize.Warning) { c.Warnf("%s", w) },
	}
	if s.Symfs != "" {
		o.Root = symbolize.Dir(s.Symfs)
	}
	if s.Debuginfod {
		client, err := newDebuginfod(c)
		if err != nil {
			return nil, fmt.Errorf("--debuginfod: %w", err)
		}
		o.Finder = buildid.Chain(buildid.NewCache(""), client)
	}
	return o, nil
}

func newDebuginfod(c *console.Console) (*debuginfod.Client, error) {
	client, err := debuginfod.FromEnv()
	if err != nil {
		return nil, err
	}
	if len(client.URLs) == 0 {
		c.Warnf("--debuginfod: DEBUGINFOD_URLS names no server, so only files fetched earlier are used")
	}
	client.Progress = func(p debuginfod.Progress) {
		const mib = 1 << 20
		name := cmp.Or(p.Request.Path, p.Request.ID.String())
		switch {
		case p.Done:
			c.EndProgress()
		case p.TotalBytes > 0:
			c.Progressf("fetching %s: %.1f of %.1f MiB", name, float64(p.Bytes)/mib, float64(p.TotalBytes)/mib)
		default:
			c.Progressf("fetching %s: %.1f MiB", name, float64(p.Bytes)/mib)
		}
	}
	return client, nil
}

func checkPath(path string, dir bool) error {
	if path == "" {
		return nil
	}
	fi, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case dir && !fi.IsDir():
		return fmt.Errorf("%s is not a directory", path)
	case !dir && fi.IsDir():
		return fmt.Errorf("%s is a directory", path)
	}
	return nil
}
