// Top prints the ten functions of a perf recording that have the most samples.
//
// Usage:
//
//	top FILE
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"

	"github.com/perfsym/perfsym/symbolize"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: top FILE")
		os.Exit(2)
	}
	if err := top(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func top(name string) error {
	r, err := symbolize.Open(context.Background(), name, &symbolize.Options{NoLines: true})
	if err != nil {
		return err
	}
	defer r.Close()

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
	for _, name := range names[:min(10, len(names))] {
		fmt.Printf("%8d %q\n", counts[name], name) // a name can hold any bytes
	}
	return nil
}
