package symbolize_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize"
)

// perfLine is a sample as "perf script -G -F ip,sym,dso" prints it.
var perfLine = regexp.MustCompile(`^\s*[0-9a-f]+ (.*) \((.*)\)$`)

// agreeWithPerf records prog and compares the samples per symbol with perf's.
// Each of the hot functions must have some.
func agreeWithPerf(t *testing.T, prog string, hot ...string) {
	dir := filepath.Dir(prog)
	data := testenv.Record(t, dir, "-g", "-F", "4000", "--", prog)
	script := testenv.Run(t, dir, testenv.Tool(t, "perf"), "--buildid-dir", "/dev/null", "script", "-i", data, "-G", "-F", "ip,sym,dso")
	lines := strings.Split(strings.TrimRight(script, "\n"), "\n")

	r, err := symbolize.Open(t.Context(), data, &symbolize.Options{NoLines: true, Finder: buildid.Chain()})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	ours, theirs := map[string]int{}, map[string]int{}
	n := 0
	for s, err := range r.All() {
		if n++; err != nil || n > len(lines) {
			t.Fatalf("sample %d of perf's %d: %v", n, len(lines), err)
		}
		m := perfLine.FindStringSubmatch(lines[n-1])
		if m == nil {
			t.Fatalf("perf printed %q", lines[n-1])
		}
		f, name := s.Leaf, m[1]
		// perf names no stub of an indirect function, counts other stubs
		// toward _init, and lets a label run on to the next symbol of a
		// stripped file. It reads the vDSO only from its cache.
		if strings.HasSuffix(f.Name(), "@plt") || f.Reason == symbolize.Stripped || f.Map != nil && f.Map.DSO.Kind == maps.VDSO {
			continue
		}
		ours[f.Name()]++
		theirs[name]++
	}
	if diff := cmp.Diff(theirs, ours); diff != "" || n != len(lines) {
		t.Errorf("%d samples, and perf has %d (-perf +ours):\n%s", n, len(lines), diff)
	}
	for _, name := range hot {
		if ours[name] == 0 {
			t.Errorf("no samples in %s: %v", name, ours)
		}
	}
}

func TestLiveCPlusPlusAgreesWithPerf(t *testing.T) {
	testenv.LinuxAMD64(t)
	dir := t.TempDir()
	putFile(t, dir, "prog.cc", []byte(`#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>
namespace work {
template <class T> __attribute__((noinline)) T spin(T x) { for (int i = 0; i < 3000; i++) x = x * 3 / 2 + 1; return x; }
struct Reader { int fd; char buf[65536]; __attribute__((noinline)) long fill() { return read(fd, buf, sizeof buf); } };
}
int main() {
	static work::Reader r{open("/dev/zero", O_RDONLY)};
	volatile double sum = 0;
	for (int i = 0; i < 6000; i++) {
		sum = work::spin<unsigned>(i) + work::spin<float>(i) + r.fill();
		for (int j = 0; j < 100; j++) sum = cos(sum + j), free(malloc(j));
	}
}`))
	testenv.Run(t, dir, testenv.Tool(t, "g++"), "-O1", "-g", "-fno-builtin", "-o", "prog", "prog.cc")
	agreeWithPerf(t, dir+"/prog", "work::spin<unsigned int>", "work::spin<float>")
}

func TestLiveGoAgreesWithPerf(t *testing.T) {
	testenv.LinuxAMD64(t)
	dir := t.TempDir()
	putFile(t, dir, "prog.go", []byte(`package main

type node struct{ next *node }

//go:noinline
func (n *node) length() (count int) {
	for ; n != nil; n = n.next {
		count++
	}
	return count
}

func main() {
	lengths := map[int]int{}
	for i := range 10000 {
		var list *node
		for range 1000 {
			list = &node{list}
		}
		lengths[i] = list.length()
	}
}`))
	testenv.Run(t, dir, testenv.Tool(t, "go"), "build", "-o", "prog", "prog.go")
	agreeWithPerf(t, dir+"/prog", "main.main", "main.(*node).length")
}
