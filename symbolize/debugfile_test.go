package symbolize_test

import (
	"path/filepath"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize"
)

// frameAt names an address of the file dir/prog.
func frameAt(t *testing.T, dir string, addr uint64, o *symbolize.Options) symbolize.Frame {
	t.Helper()
	s, frames := symbolize.NewSymbolizer(o), []symbolize.Frame{{Addr: addr}}
	defer s.Close()
	if err := s.File(t.Context(), filepath.Join(dir, "prog"), frames); err != nil {
		t.Fatal(err)
	}
	return frames[0]
}

func TestDamagedDebugFileCountsAsDamage(t *testing.T) {
	dir := t.TempDir()
	putFile(t, dir, "p.c", []byte("int main(void) { return 0; }"))
	testenv.Run(t, dir, testenv.Tool(t, "gcc"), "-g", "-Wl,--build-id", "p.c", "-o", "full")
	testenv.Run(t, dir, testenv.Tool(t, "objcopy"), "--strip-all", "--add-gnu-debuglink=full", "full", "prog")
	full := testenv.ReadFile(t, filepath.Join(dir, "full"))
	for name, test := range map[string]struct {
		data    []byte
		damaged bool
	}{
		"whole": {full, false}, "packed": {gzipOf(full), false},
		"cut": {full[:len(full)/2], true}, "packed and cut": {gzipOf(full)[:200], true}, "no ELF file": {[]byte("BZh91AY&SY"), true},
	} {
		work, damaged := t.TempDir(), false
		putFile(t, work, "prog", testenv.ReadFile(t, filepath.Join(dir, "prog")))
		putFile(t, work, "full", test.data)
		addr, _ := symbolIn(t, filepath.Join(dir, "full"), "main")
		f := frameAt(t, work, addr, &symbolize.Options{Warn: func(w symbolize.Warning) { damaged = damaged || w.Kind == symbolize.WarnDamage }})
		if damaged != test.damaged || (f.Symbol == nil) != test.damaged {
			t.Errorf("%s: got %q, damage: %v", name, f.Name(), damaged)
		}
	}
}

func TestFoldedFunctionHasOneNameInAFrame(t *testing.T) {
	const body = "(long *p) { *p += 7; }\n"
	for _, names := range [][2]string{{"first", "the_second"}, {"the_second", "first"}} {
		dir := t.TempDir()
		putFile(t, dir, "p.c", []byte("void "+names[0]+body+"void "+names[1]+body+"int main(void) { return 0; }"))
		testenv.Tool(t, "ld.gold")
		testenv.Run(t, dir, testenv.Tool(t, "gcc"), "-g", "-O1", "-ffunction-sections", "-fuse-ld=gold", "-Wl,--icf=all", "p.c", "-o", "prog")
		addr, _ := symbolIn(t, filepath.Join(dir, "prog"), "first")
		if f := frameAt(t, dir, addr, nil); len(f.Lines) != 1 || f.Name() != names[f.Lines[0].Line-1] {
			t.Errorf("with %q, got %s at %v", names, f.Name(), f.Lines)
		}
	}
}
