package symbolize_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize"
)

// recordRuntime records a runtime that runs a script, and calls each with every
// sample. It returns the name of the recording.
func recordRuntime(t *testing.T, name, script string, command []string, each func(*symbolize.Sample)) string {
	testenv.LinuxAMD64(t)
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o666); err != nil {
		t.Fatal(err)
	}
	data := testenv.Record(t, dir, append(append([]string{"-k", "mono", "-g", "-F", "997", "--"}, command...), name)...)
	r, err := symbolize.Open(t.Context(), data, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	pids := make(map[int]bool)
	for s, err := range r.All() {
		if err != nil {
			t.Fatal(err)
		}
		pids[s.Thread.PID] = true
		each(s)
	}
	t.Cleanup(func() {
		for pid := range pids {
			os.Remove(fmt.Sprintf("/tmp/jit-%d.dump", pid))
			os.Remove(fmt.Sprintf("/tmp/perf-%d.map", pid))
		}
	})
	return data
}

func TestLiveNodeAgreesWithPerf(t *testing.T) {
	const script = `function hot(n) {
  let x = 1.5;
  for (let i = 0; i < n; i++) {
    x = Math.sqrt(x / 1.1 + 3) / 1.3;
  }
  return x;
}
function outer() { return hot(10000) + 1; }
let sum = 0;
for (let i = 0; i < 3000; i++) sum += outer();
console.log(sum);
`
	var ours []string
	var hot, onLine, called int
	command := []string{testenv.Tool(t, "node"), "--perf-prof", "--no-turbo-inlining", "--interpreted-frames-native-stack", "-e", testenv.NodeLoader}
	data := recordRuntime(t, "hot.js", script, command, func(s *symbolize.Sample) {
		ours = append(ours, s.Leaf.Name())
		if name := s.Leaf.Name(); strings.HasPrefix(name, "JS:*") && strings.Contains(name, "hot ") {
			hot++
			if len(s.Leaf.Lines) == 1 && s.Leaf.Lines[0].Line == 4 {
				onLine++
			}
			if strings.Contains(stackText(s.Stack), "outer ") {
				called++
			}
		}
	})
	// The divisions and the root take most of the time.
	if hot < 100 || onLine < hot*6/10 || called < hot*9/10 {
		t.Errorf("%d samples in the optimized function, %d of them on line 4 and %d below its caller", hot, onLine, called)
	}

	dir, perf := filepath.Dir(data), testenv.Tool(t, "perf")
	testenv.Run(t, dir, perf, "--buildid-dir", "/dev/null", "inject", "--jit", "-i", data, "-o", "perf.jit.data")
	theirs := strings.Split(strings.TrimSpace(testenv.Run(t, dir, perf, "script", "-i", "perf.jit.data", "--no-demangle", "-G", "-F", "ip,sym,dso")), "\n")
	if len(theirs) != len(ours) {
		t.Fatalf("%d samples, but perf has %d", len(ours), len(theirs))
	}
	for i, line := range theirs {
		if strings.Contains(line, "/jitted-") && !strings.Contains(line, " "+ours[i]+" (") {
			t.Errorf("sample %d is %q, but perf has %q", i, ours[i], line)
		}
	}
}

// pythonSpin defines a function that takes 0.2 s of a processor of any speed.
const pythonSpin = `import time
def spin():
    x, end = 0, time.process_time() + 0.2
    while time.process_time() < end:
        for i in range(500000): x += i * i
`

func TestLivePythonWithFork(t *testing.T) {
	const script = `import os
` + pythonSpin + `def in_child(): spin()
def in_parent(): spin()
def main():
    if os.fork() == 0:
        in_child()
    else:
        in_parent()
        os.wait()
main()
`
	for _, flag := range []string{"perf_jit", "perf"} {
		t.Run(flag, func(t *testing.T) {
			counts := make(map[string]int)
			recordRuntime(t, "fork.py", script, []string{testenv.Tool(t, "python3.15"), "-X", flag}, func(s *symbolize.Sample) {
				var calls []string
				for _, f := range s.Stack.Frames {
					if name, ok := strings.CutPrefix(f.Name(), "py::"); ok {
						calls = append(calls, name[:strings.IndexByte(name, ':')])
					}
				}
				if len(calls) > 0 && calls[0] == "spin" {
					counts[strings.Join(calls, " ")]++
				}
			})
			if len(counts) != 2 || counts["spin in_child main <module>"] < 20 || counts["spin in_parent main <module>"] < 20 {
				t.Errorf("the stacks of spin are %v, want it under in_child and in_parent, and both under main", counts)
			}
		})
	}
}
