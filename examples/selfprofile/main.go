// Selfprofile samples its own process while it works, and prints the functions
// that were running. It needs Linux, but not perf.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"

	"github.com/perfsym/perfsym/perfdata/capture"
	"github.com/perfsym/perfsym/symbolize"
)

func main() {
	log.SetFlags(0)
	if err := profile(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func profile(ctx context.Context) error {
	stream, err := capture.Start(ctx, &capture.Options{
		PIDs:      []int{os.Getpid()},
		Events:    []string{"cpu-clock:u"},
		Frequency: 999,
	})
	if err != nil {
		return err
	}
	defer stream.Close()
	r, err := symbolize.NewReader(ctx, stream, &symbolize.Options{NoLines: true})
	if err != nil {
		return err
	}
	defer r.Close()

	go func() {
		fmt.Println("longest Collatz sequence:", longestCollatz(1_000_000))
		_ = stream.Stop() // the loop below ends, with the same error if there is one
	}()

	counts := make(map[string]int)
	for s, err := range r.All() {
		if err != nil {
			return err
		}
		counts[s.Leaf.Name()]++
	}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b))
	})
	for _, name := range names[:min(5, len(names))] {
		fmt.Printf("%8d %s\n", counts[name], name)
	}
	return nil
}

// longestCollatz is the work to profile.
//
//go:noinline
func longestCollatz(limit uint64) (longest int) {
	for start := uint64(1); start < limit; start++ {
		steps := 0
		for n := start; n != 1; steps++ {
			if n%2 == 0 {
				n /= 2
			} else {
				n = 3*n + 1
			}
		}
		longest = max(longest, steps)
	}
	return longest
}
