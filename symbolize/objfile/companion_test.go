package objfile_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// Each case is built twice, in the directories right and wrong, from sources
// that differ. The wrong companion is offered first.
func TestOnlyMatchingCompanionsAreUsed(t *testing.T) {
	const (
		cc    = "gcc -O2 -g -fPIC -shared -nostdlib sum.c calls.c -o prog"
		strip = "\n objcopy --only-keep-debug prog extra\n objcopy --strip-all --add-gnu-debuglink=extra prog"
		split = "clang-19 -O2 -g -gsplit-dwarf -fPIC -c sum.c\n gcc -shared -nostdlib sum.o -o prog"
	)
	for _, tt := range []struct {
		name, script, file string
		want               objfile.Companion
	}{
		{"build ID", cc + strip, "extra", objfile.Companion{Kind: objfile.DebugFile, Name: "extra"}},
		{"CRC", cc + " -Wl,--build-id=none" + strip, "extra", objfile.Companion{Kind: objfile.DebugFile, Name: "extra"}},
		{"dwz", cc + "\n cp prog twin\n dwz -m extra prog twin", "extra", objfile.Companion{Kind: objfile.AltFile, Name: "extra"}},
		{"dwz 5", cc + "\n cp prog twin\n dwz -5 -m extra prog twin", "extra", objfile.Companion{Kind: objfile.AltFile, Name: "extra"}},
		{"dwo", split, "sum.dwo", objfile.Companion{Kind: objfile.DWOFile, Name: "sum.dwo"}},
		{"dwp", split + "\n llvm-dwp-19 sum.dwo -o extra", "extra", objfile.Companion{Kind: objfile.DWPFile}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			right, wrong := workDir(t), workDir(t)
			run(t, wrong, "sed -i s/rotate/spin/ mix.h\n"+tt.script)
			run(t, right, tt.script)
			prog, extra := testenv.ReadFile(t, right, "prog"), testenv.ReadFile(t, right, tt.file)
			if tt.want.Kind == objfile.DWOFile {
				tt.want.Dir, _ = filepath.EvalSymlinks(right)
			} else {
				tt.want.BuildID = newFile(t, extra, nil).BuildID()
			}
			syms, _ := parseELF(t, prog).DynamicSymbols()

			// inlined returns the names of the innermost calls, and the last error.
			inlined := func(offer ...[]byte) (names map[string]bool, err error) {
				var asked []objfile.Companion
				f := newFile(t, prog, &objfile.Options{Open: func(c objfile.Companion, use func(io.ReaderAt) error) {
					if c.Kind != tt.want.Kind {
						return
					}
					asked = append(asked, c)
					for i, b := range offer {
						if err := use(bytes.NewReader(b)); i == 0 && !errors.Is(err, objfile.ErrMismatch) || i == 1 && err != nil {
							t.Errorf("candidate %d: %v", i, err)
						}
					}
				}})
				if asked != nil {
					t.Errorf("NewFile asked for %v", asked)
				}
				names = make(map[string]bool)
				for _, s := range syms {
					for off := range s.Size {
						lines, lineErr := f.Lines(s.Value + off)
						if lineErr != nil {
							err = lineErr
						}
						if len(lines) > 0 {
							names[lines[0].Func] = true
						}
					}
				}
				if diff := cmp.Diff([]objfile.Companion{tt.want}, asked); diff != "" {
					t.Errorf("requests (-want +got):\n%s", diff)
				}
				return names, err
			}

			other := testenv.ReadFile(t, wrong, tt.file)
			if names, err := inlined(other, extra); !names["rotate"] || names["spin"] || err != nil {
				t.Errorf("with both files: %v, %v; want rotate", names, err)
			}
			names, err := inlined(other)
			if names["rotate"] || names["spin"] {
				t.Errorf("with the wrong file: %v", names)
			}
			// What the main file has is kept, and the error tells what is missing.
			if tt.want.Kind != objfile.DebugFile && (!names["checksum"] || !errors.Is(err, fs.ErrNotExist)) {
				t.Errorf("with the wrong file: %v, %v; want checksum and fs.ErrNotExist", names, err)
			}
		})
	}
}
