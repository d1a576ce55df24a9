package objfile_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// pair returns two lines of C: the function name, and before it name_body, which is
// inlined into it. Pairs with the same steps have the same code.
func pair(attributes, name string, steps int) string {
	return fmt.Sprintf("static inline __attribute__((always_inline)) void %[2]s_body(volatile long *p) { %[3]s}\n"+
		"__attribute__((noinline%[1]s)) void %[2]s(volatile long *p) { %[2]s_body(p); *p = 1; }\n",
		attributes, name, strings.Repeat("*p += 3; ", steps))
}

// checkPairs requires of each byte of the functions named f_* in dir/prog that it
// has lines, and that they lie in the source of the function that is named with them.
func checkPairs(t *testing.T, dir, build string) {
	t.Helper()
	f := open(t, filepath.Join(dir, "prog"), objfile.Options{})
	source := map[string][]string{}
	checked := 0
	for _, s := range functions(t, parseELF(t, testenv.ReadFile(t, dir, "prog"))) {
		for addr := s.Value; addr < s.Value+s.Size && strings.HasPrefix(s.Name, "f_"); addr++ {
			lines, err := f.Lines(addr)
			if err != nil || len(lines) == 0 {
				t.Errorf("%s: %s+%#x has no lines: %v", build, s.Name, addr-s.Value, err)
				return
			}
			for _, l := range lines {
				if source[l.File] == nil {
					source[l.File] = strings.Split("\n"+string(testenv.ReadFile(t, l.File)), "\n")
				}
				outer := lines[len(lines)-1].Func
				if text := source[l.File][l.Line]; !strings.Contains(text, outer+"_body(") || !strings.HasPrefix(l.Func, outer) {
					t.Errorf("%s: %s+%#x has the lines %v", build, s.Name, addr-s.Value, lines)
					return
				}
			}
			checked++
		}
	}
	if checked == 0 {
		t.Errorf("%s: there are no functions", build)
	}
}

// When a section with many functions is discarded, only the first of them is sure to
// be described at address 0. The others may lie over real code, of any unit.
func TestDiscardedSectionIsIgnored(t *testing.T) {
	t.Parallel()
	dir := workDir(t)
	files := map[string]string{}
	var declared, calls string
	for i := range 40 {
		files["a.c"] += pair("", fmt.Sprint("dead", i), 20+i)
		name, file := fmt.Sprint("f_", i), []string{"a.c", "b.c"}[i%2]
		files[file] += pair(`, section(".text.kept")`, name, 3+i)
		declared += "void " + name + "(volatile long *);\n"
		calls += name + "(&n); "
	}
	files["m.c"] = declared + "int main(void) { long n = 0; " + calls + "}"
	writeFiles(t, dir, files)
	for _, cc := range []string{"gcc -g", "clang-19 -gdwarf-4 -fdebug-ranges-base-address", "clang-19 -gdwarf-5", "clang-19 -gsplit-dwarf -g"} {
		run(t, dir, cc+" -O1 -c a.c b.c m.c")
		for _, linker := range []string{"bfd", "gold", "lld-19", "mold"} {
			run(t, dir, "clang-19 a.o b.o m.o -Wl,--gc-sections -o prog -fuse-ld="+linker)
			checkPairs(t, dir, cc+", "+linker)
		}
	}
}

// Link-time optimization folds functions whose names are in other units, and
// -gline-tables-only does not say where a function is declared.
func TestFoldedFunctionsWithScantEntries(t *testing.T) {
	t.Parallel()
	dir := workDir(t)
	const main = "int main(void) { long n = 0; f_a(&n); f_longer(&n); }"
	for _, names := range [][2]string{{"f_a", "f_longer"}, {"f_longer", "f_a"}} {
		writeFiles(t, dir, map[string]string{"a.c": pair("", names[0], 9) + pair("", names[1], 9) + main})
		for _, build := range []string{"gcc -g -flto", "clang-19 -gline-tables-only -ffunction-sections -fuse-ld=gold -Wl,--icf=all"} {
			run(t, dir, build+" -O2 a.c -o prog")
			starts := map[uint64]bool{}
			for _, s := range functions(t, parseELF(t, testenv.ReadFile(t, dir, "prog"))) {
				if strings.HasPrefix(s.Name, "f_") {
					starts[s.Value] = true
				}
			}
			if len(starts) != 1 {
				t.Fatalf("%s did not fold the functions", build)
			}
			checkPairs(t, dir, build)
		}
	}
}
