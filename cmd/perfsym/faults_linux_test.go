package main

import (
	"bytes"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
)

// writers are the commands that turn a recording into output.
var writers = []string{"script", "folded", "pprof", "report", "annotate", "dump", "archive", "inject --jit"}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

// Signals and SIGPIPE need a process of their own.
func TestFaultsEndTheProcessCleanly(t *testing.T) {
	perfsym := filepath.Join(t.TempDir(), "perfsym")
	testenv.Run(t, ".", testenv.Tool(t, "go"), "build", "-o", perfsym, ".")
	recording := mustRead(t, fixture.Program(t))
	// command reads the recording from a pipe, which makes temporary files.
	command := func(t *testing.T, writer, output string) (cmd *exec.Cmd, stderr *strings.Builder, tmp string) {
		tmp, stderr = t.TempDir(), new(strings.Builder)
		t.Cleanup(func() { wantEmpty(t, tmp) })
		cmd = exec.CommandContext(t.Context(), perfsym, append(strings.Fields(writer), "-q", "-i", "-", "-o", output)...)
		cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "TMPDIR="+tmp), bytes.NewReader(recording), stderr
		return cmd, stderr, tmp
	}
	pipe := func(t *testing.T) (r, w *os.File) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { r.Close(); w.Close() })
		return r, w
	}

	for _, writer := range writers {
		t.Run("full disk/"+writer, func(t *testing.T) {
			cmd, stderr, _ := command(t, writer, "/dev/full")
			if err := cmd.Run(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "no space left") {
				t.Errorf("got %v and %q", err, stderr)
			}
		})
		t.Run("closed pipe/"+writer, func(t *testing.T) {
			cmd, stderr, _ := command(t, writer, "-")
			r, w := pipe(t)
			r.Close()
			cmd.Stdout = w
			if err := cmd.Run(); cmd.ProcessState.ExitCode() != 141 || stderr.Len() > 0 {
				t.Errorf("got %v and %q", err, stderr)
			}
		})
	}
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(sig.String(), func(t *testing.T) {
			t.Parallel() // each waits for the pipe to end
			if sig == syscall.SIGHUP && signal.Ignored(sig) {
				t.Log("not tried, since the command would inherit that it is ignored")
				return
			}
			dir := t.TempDir()
			cmd, stderr, tmp := command(t, "inject --jit", filepath.Join(dir, "out"))
			cmd.Stdin, _ = pipe(t)
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			for start := time.Now(); ; time.Sleep(time.Millisecond) {
				if begun, _ := os.ReadDir(tmp); len(begun) > 0 {
					break
				} else if time.Since(start) > time.Minute {
					t.Fatal("the command made no copy of its input")
				}
			}
			if err := cmd.Process.Signal(sig); err != nil {
				t.Fatal(err)
			}
			if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
				t.Errorf("got %v and %q", err, stderr)
			}
			wantEmpty(t, dir)
		})
	}
}
