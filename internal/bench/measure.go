package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A cost is what a command used.
type cost struct {
	wall, cpu float64 // seconds
	memory    float64 // peak resident MiB of its largest process
}

func (c cost) String() string {
	return fmt.Sprintf("%.3f s, %.2f s CPU, %.0f MiB", c.wall, c.cpu, c.memory)
}

// command returns a command that runs in dir, with our programs first on PATH,
// no debuginfod server, and a home with no cache in it.
func (b *bench) command(dir, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "DEBUGINFOD_URLS=", "LC_ALL=C", "PERF=perf", "HOME="+filepath.Join(b.dir, "home"),
		"PATH="+filepath.Join(b.dir, "bin")+string(filepath.ListSeparator)+os.Getenv("PATH"))
	return cmd
}

// output runs a shell script in dir and returns what it prints.
func (b *bench) output(dir, script string) (string, error) {
	cmd := b.command(dir, "sh", "-ec", script)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", script, err, &stderr)
	}
	return string(out), nil
}

// measure runs a shell script in dir, with its output going to /dev/null. It
// first removes what earlier runs left.
func (b *bench) measure(dir, script string) (cost, error) {
	if _, err := b.output(dir, `rm -rf "$HOME"; mkdir "$HOME"; find . -name 'jitted*.so' -delete; rm -f out.*; sync`); err != nil {
		return cost{}, err
	}
	// A child of this program would start with our own peak memory.
	cmd := b.command(dir, "time", "-f", "%M", "sh", "-ec", script)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	start := time.Now()
	err := cmd.Run()
	wall := time.Since(start)
	if err != nil {
		return cost{}, fmt.Errorf("%s: %w\n%s", script, err, &stderr)
	}
	words := append([]string{""}, strings.Fields(stderr.String())...)
	kib, err := strconv.ParseFloat(words[len(words)-1], 64)
	return cost{wall.Seconds(), (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), kib / 1024}, err
}

// medians runs the scripts in turn, b.runs times, and returns the cost of each.
func (b *bench) medians(dir string, scripts ...string) ([]cost, error) {
	all := make([][]cost, len(scripts))
	for range b.runs {
		for i, script := range scripts {
			c, err := b.measure(dir, script)
			if err != nil {
				return nil, err
			}
			all[i] = append(all[i], c)
		}
	}
	var result []cost
	for _, costs := range all {
		median := func(field func(cost) float64) float64 {
			values := make([]float64, len(costs))
			for i, c := range costs {
				values[i] = field(c)
			}
			slices.Sort(values)
			return values[len(values)/2]
		}
		result = append(result, cost{
			median(func(c cost) float64 { return c.wall }),
			median(func(c cost) float64 { return c.cpu }),
			median(func(c cost) float64 { return c.memory }),
		})
	}
	return result, nil
}
