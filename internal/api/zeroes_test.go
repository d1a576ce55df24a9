package api

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
)

// exportsOf lists the exported functions and types of a public package that are not generic.
func exportsOf(t *testing.T, pkg string) (functions, types []string) {
	const format = `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`
	for file := range strings.Lines(strings.TrimSpace(testenv.Run(t, ".", testenv.Tool(t, "go"), "list", "-f", format, module+pkg))) {
		syntax, err := parser.ParseFile(token.NewFileSet(), strings.TrimSpace(file), nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range syntax.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				if decl.Recv == nil && decl.Name.IsExported() && decl.Type.TypeParams == nil {
					functions = append(functions, decl.Name.Name)
				}
			case *ast.GenDecl:
				for _, spec := range decl.Specs {
					if s, ok := spec.(*ast.TypeSpec); ok && s.Name.IsExported() && s.TypeParams == nil {
						types = append(types, s.Name.Name)
					}
				}
			}
		}
	}
	return functions, types
}

// The program in testdata/zeroes makes the calls. It is given a table of all
// functions and of the zero values of all types, so a new one is tried without a
// change here. A panic on another goroutine ends the program, and so fails the test too.
func TestZeroArgumentsDoNotPanic(t *testing.T) {
	var imports, table strings.Builder
	for i, pkg := range slices.Sorted(maps.Keys(dependencies(t))) {
		if !isPublic(pkg) {
			continue
		}
		functions, types := exportsOf(t, pkg)
		if len(functions) > 0 {
			fmt.Fprintf(&imports, "import p%d %q\n", i, module+pkg)
		}
		for _, name := range functions {
			fmt.Fprintf(&table, "{%q, p%d.%s},\n", pkg+"."+name, i, name)
		}
		for _, name := range types {
			fmt.Fprintf(&table, "{%q, zeroValue[p%d.%s]},\n", "the zero "+pkg+"."+name, i, name)
		}
	}
	dir := t.TempDir()
	virtual, err := filepath.Abs("testdata/zeroes/table.go")
	if err != nil {
		t.Fatal(err)
	}
	overlay, _ := json.Marshal(map[string]map[string]string{"Replace": {virtual: filepath.Join(dir, "table.go")}})
	elf, _ := fixture.ELF(t, "\xab\xcd", "work")
	for name, data := range map[string][]byte{
		"table.go": fmt.Appendf(nil, "package main\n%svar functions = []function{\n%s}\n", &imports, &table), "overlay.json": overlay, "elf": elf,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	program, recording := filepath.Join(dir, "zeroes.exe"), fixture.Program(t)
	testenv.Run(t, ".", testenv.Tool(t, "go"), "build", "-overlay", filepath.Join(dir, "overlay.json"), "-o", program, "./testdata/zeroes")
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "DEBUGINFOD_CACHE_PATH"} {
		t.Setenv(name, dir)
	}
	out := testenv.Run(t, dir, program, recording, filepath.Join(filepath.Dir(recording), "jit-10.dump"), "elf")
	for line := range strings.Lines(out) {
		if !strings.HasPrefix(line, "tried ") {
			t.Error(strings.TrimSpace(line))
		}
	}
	for _, want := range []string{"Reader.Windows", "Client.Send", "Unwinder.Unwind", "Symbolizer.Offsets", "perfdata.Writer.Write", "jitdump.Writer.Write", "objfile.File.Lines", "the zero perfdata.Reader"} {
		if !strings.Contains(out, want+"\n") {
			t.Errorf("%s was not tried", want)
		}
	}
}
