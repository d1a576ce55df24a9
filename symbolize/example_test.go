package symbolize_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

// recording is an archive of a small real recording. A perf.data opens the same way.
const recording = "../cmd/internal/demo/demo.zip"

// This example counts samples by function, and prints one stack.
func Example() {
	r, err := symbolize.Open(context.Background(), recording, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()

	counts := make(map[string]int)
	stacks := make(map[string]*symbolize.Stack)
	for s, err := range r.All() {
		if err != nil {
			log.Fatal(err)
		}
		counts[s.Leaf.Name()]++
		stacks[s.Leaf.Name()] = s.Stack // s is reused, but its stack may be kept
	}

	fmt.Println(counts["calc:interest"], "samples in")
	for _, f := range stacks["calc:interest"].Frames {
		fmt.Printf("%s (%s)\n", f.Name(), f.Map.DSO.Kind)
	}
	// Output:
	// 269 samples in
	// calc:interest (jit)
	// evaluate (file)
	// main (file)
	// _start (file)
}

// jitOnly passes the samples that fell in JIT code.
type jitOnly struct{ symbolize.Source }

func (j jitOnly) Next() (*symbolize.Sample, error) {
	for {
		s, err := j.Source.Next()
		if err != nil || s.Leaf.Map != nil && s.Leaf.Map.DSO.Kind == maps.JIT {
			return s, err
		}
	}
}

func ExampleSource() {
	r, err := symbolize.Open(context.Background(), recording, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	if err := export.Folded(os.Stdout, jitOnly{r}, nil); err != nil {
		log.Fatal(err)
	}
	// Output:
	// calc;_start;main;evaluate;calc:average 104
	// calc;_start;main;evaluate;calc:interest 269
}

// This example reads a recording without the files of its machine.
func ExampleReader_Summary() {
	r, err := symbolize.Open(context.Background(), "export/testdata/perf.data", &symbolize.Options{
		Root: symbolize.Dir("export"),
		Warn: func(w symbolize.Warning) { log.Printf("warning: %q", w) },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	for _, err := range r.All() {
		if err != nil {
			log.Fatal(err)
		}
	}

	sum := r.Summary()
	fmt.Printf("%d of %d frames have names\n", sum.Named, sum.Frames)
	for _, gap := range sum.Gaps {
		fmt.Printf("%d in %q: %v\n", gap.Frames, gap.Path, gap.Reason)
	}
	// Output:
	// 0 of 8 frames have names
	// 8 in "//anon": no-jit-file
}
