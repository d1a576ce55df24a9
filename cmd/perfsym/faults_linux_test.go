package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perfsym/perfsym/elfgen"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/jitdump"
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
	recording := testenv.ReadFile(t, fixture.Program(t))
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

func TestRecordedPathsOpenOnlyFilesBelowSymfs(t *testing.T) {
	const library, dump, perfMap = "lib.so", "jit-1.dump", "tmp/perf-1.map"
	outside := t.TempDir()
	var elfFile bytes.Buffer
	layout, err := elfgen.Write(&elfFile, &elfgen.File{
		Machine: elf.EM_X86_64, ByteOrder: binary.LittleEndian,
		Funcs: []elfgen.Func{{Name: "native", Addr: 0x1000, Code: make([]byte, 16)}},
	})
	if err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{
		library: elfFile.Bytes(),
		dump:    fixture.Dump(t, jitdump.Header{PID: 1}, fixture.Load(3, 0x2000, 16, "dumped")),
		perfMap: []byte("2100 10 listed\n"),
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(outside, filepath.Base(name)), data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	text := fixture.Mmap(2, 1, 0x1000, 16, "/"+library)
	text.PgOff = layout.Offset(0x1000)
	in := tempFile(t, "perf.data", fixture.Recording(t, fixture.Info(true),
		fixture.Exec(1, 1, "vm"), text, fixture.Mmap(2, 1, 0x2000, 0x1000, "//anon"), fixture.Marker(2, 1, "/"+dump),
		fixture.Sample(4, 1, 0x1004, 0x2004, 0x2104)))

	const unnamed = "vm;[anon];[anon];[lib.so] 1\n"
	for kind, test := range map[string]struct {
		create func(target, path string) error
		want   string
	}{
		"files":          {os.Link, "vm;listed;dumped;native 1\n"},
		"FIFOs":          {func(_, path string) error { return syscall.Mkfifo(path, 0o666) }, unnamed},
		"absolute links": {os.Symlink, unnamed},
		"relative links": {func(target, path string) error { return os.Symlink(strings.Repeat("../", 32)+target, path) }, unnamed},
	} {
		root := t.TempDir()
		if err := os.Mkdir(filepath.Join(root, "tmp"), 0o777); err != nil {
			t.Fatal(err)
		}
		for name := range files {
			if err := test.create(filepath.Join(outside, filepath.Base(name)), filepath.Join(root, name)); err != nil {
				t.Fatal(err)
			}
		}
		bundle := filepath.Join(t.TempDir(), "perf.zip")
		succeed(t, "archive", in, "--symfs", root, "-o", bundle)
		for _, args := range [][]string{{"folded", in, "--symfs", root}, {"folded", bundle}} {
			if got := succeed(t, args...).stdout; got != test.want {
				t.Errorf("%s, %q: got %q, want %q", kind, args, got, test.want)
			}
		}
	}
}
