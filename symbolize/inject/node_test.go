package inject_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize/inject"
)

// Most of the time of hot goes to line 4.
const script = `function hot(n) {
  let x = 1.5;
  for (let i = 0; i < n; i++) {
    x = Math.sqrt(x / 1.1 + 3) / 1.3;
  }
  return x;
}
let sum = 0;
for (let i = 0; i < 3000; i++) sum += hot(10000);
console.log(sum);
`

func TestPerfReadsLiveNode(t *testing.T) {
	testenv.LinuxAMD64(t)
	perf, node := testenv.Tool(t, "perf"), testenv.Tool(t, "node")
	testenv.Tool(t, "objdump")
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "hot.js"), []byte(script), 0o666); err != nil {
		t.Fatal(err)
	}
	in := testenv.Record(t, dir, "-k", "mono", "-F", "500", "--", node, "--perf-prof", "--no-turbo-inlining", "-e", testenv.NodeLoader, "hot.js")
	ours := ourNames(t, in, nil)
	hot := regexp.MustCompile(`^JS:\*'?hot `)

	for _, single := range []bool{false, true} {
		out, _ := run(t, dir, inject.Options{SingleELF: single})
		theirs := perfNames(t, out)
		if len(theirs) != len(ours) {
			t.Fatalf("perf shows %d samples, want %d", len(theirs), len(ours))
		}
		var name string
		var samples int
		for i, want := range ours {
			if strings.HasPrefix(want, "JS:") && theirs[i] != want {
				t.Errorf("perf calls sample %d %q, want %q", i, theirs[i], want)
			}
			if hot.MatchString(want) {
				name, samples = want, samples+1
			}
		}
		if samples < 50 {
			t.Fatalf("only %d samples are in the optimized function", samples)
		}
		lines := testenv.Run(t, dir, perf, "script", "-i", out, "--no-demangle", "--symbols", name, "-F", "+srcline")
		if n := strings.Count(lines, "hot.js:4\n"); n < samples*6/10 {
			t.Errorf("perf puts %d of %d samples on line 4", n, samples)
		}
		listing := testenv.Run(t, dir, perf, "annotate", "-i", out, "--stdio", "--no-demangle", "-s", name)
		if !strings.Contains(listing, "sqrtsd") {
			t.Errorf("perf annotate shows no sqrtsd:\n%s", listing)
		}
	}
}
