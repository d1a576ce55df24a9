package objfile_test

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// workDir returns a new directory with a copy of testdata/src.
func workDir(t testing.TB) string {
	t.Helper()
	testenv.LinuxAMD64(t)
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/src")); err != nil {
		t.Fatal(err)
	}
	return dir
}

// run runs commands in dir, given one on a line, and returns the output of the
// last. There is no quoting; "~" stands for a space inside an argument.
func run(t testing.TB, dir, script string) (out string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		args := strings.Fields(line)
		for i, arg := range args {
			args[i] = strings.ReplaceAll(arg, "~", " ")
			if strings.Contains(arg, "-extld=") {
				needCgo(t)
			}
			if linker, ok := strings.CutPrefix(arg, "-fuse-ld="); ok {
				testenv.Tool(t, "ld."+linker)
			}
		}
		if !strings.HasPrefix(args[0], "./") {
			args[0] = testenv.Tool(t, args[0])
		}
		out = runCommand(t, dir, args)
	}
	return out
}

// needCgo ends the test unless Go can compile C, and link it with clang and lld.
func needCgo(t testing.TB) {
	t.Helper()
	testenv.Tool(t, "clang-19")
	testenv.Tool(t, "ld.lld-19")
	if run(t, "", "go env CGO_ENABLED") != "1\n" {
		testenv.Missing(t, "cgo is disabled, or there is no C compiler")
	}
}

// goMu keeps builds from compiling the same packages at the same time.
var goMu sync.Mutex

func runCommand(t testing.TB, dir string, args []string) string {
	t.Helper()
	if filepath.Base(args[0]) == "go" {
		goMu.Lock()
		defer goMu.Unlock()
	}
	return testenv.Run(t, dir, args[0], args[1:]...)
}

func newFile(t testing.TB, b []byte, o *objfile.Options) *objfile.File {
	t.Helper()
	f, err := objfile.NewFile(bytes.NewReader(b), o)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// open opens the file at path, with the companions that are in the usual places.
func open(t testing.TB, path string, o objfile.Options) *objfile.File {
	t.Helper()
	f, err := openPath(path, o, func(r *os.File) { t.Cleanup(func() { r.Close() }) })
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func openPath(path string, o objfile.Options, opened func(*os.File)) (*objfile.File, error) {
	openFile := func(path string) (*os.File, error) {
		r, err := os.Open(path)
		if err == nil {
			opened(r)
		}
		return r, err
	}
	o.Open = func(c objfile.Companion, use func(io.ReaderAt) error) {
		paths := []string{filepath.Join(filepath.Dir(path), filepath.Base(c.Name)), path + ".dwp"}
		if id := c.BuildID.String(); id != "" {
			paths = append(paths, "/usr/lib/debug/.build-id/"+id[:2]+"/"+id[2:]+".debug")
		}
		for _, p := range paths {
			if r, err := openFile(p); err == nil && use(r) == nil {
				if c.Kind == objfile.DWOFile {
					r.Close() // as the contract allows
				}
				return
			}
		}
	}
	r, err := openFile(path)
	if err != nil {
		return nil, err
	}
	return objfile.NewFile(r, &o)
}

// parseELF reads a file with the standard library, as a source of expected values.
func parseELF(t testing.TB, b []byte) *elf.File {
	t.Helper()
	e, err := elf.NewFile(bytes.NewReader(b))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// functions returns the symbols of e that are code and have a size.
func functions(t testing.TB, e *elf.File) (list []elf.Symbol) {
	t.Helper()
	syms, err := e.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range syms {
		typ := elf.ST_TYPE(s.Info)
		if typ != elf.STT_FUNC && typ != elf.STT_GNU_IFUNC || s.Size == 0 || s.Section == elf.SHN_UNDEF {
			continue
		}
		if e.Type == elf.ET_REL && e.Sections[s.Section].Name != ".text" {
			continue
		}
		if e.Machine == elf.EM_ARM {
			s.Value &^= 1
		}
		list = append(list, s)
	}
	return list
}

// function returns the function symbol of e with the given name.
func function(t testing.TB, e *elf.File, name string) elf.Symbol {
	t.Helper()
	for _, s := range functions(t, e) {
		if s.Name == name {
			return s
		}
	}
	t.Fatalf("no function %s", name)
	return elf.Symbol{}
}

// name returns the name of the symbol at addr, or "".
func name(f *objfile.File, addr uint64) string {
	if s := f.Symbol(addr); s != nil {
		return s.Name
	}
	return ""
}

const libcPath = "/lib/x86_64-linux-gnu/libc.so.6"

// libcDebugPath returns the path of libc's debug file, from libc6-dbg.
func libcDebugPath(t testing.TB) string {
	t.Helper()
	testenv.LinuxAMD64(t)
	if _, err := os.Stat(libcPath); err != nil {
		testenv.Missing(t, "%v", err)
	}
	id := open(t, libcPath, objfile.Options{}).BuildID().String()
	path := "/usr/lib/debug/.build-id/" + id[:2] + "/" + id[2:] + ".debug"
	if _, err := os.Stat(path); err != nil {
		testenv.Missing(t, "libc6-dbg is not installed: %v", err)
	}
	return path
}
