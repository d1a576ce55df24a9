// Records prints the processes and mappings of a perf recording in time order,
// then counts its records by type. It names no addresses, so it needs only
// package perfdata.
//
// Usage:
//
//	records FILE
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"

	"github.com/perfsym/perfsym/perfdata"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: records FILE")
		os.Exit(2)
	}
	if err := walk(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func walk(name string) error {
	r, err := perfdata.Open(name, nil)
	if err != nil {
		return err
	}
	defer r.Close()

	counts := make(map[perfdata.Type]int)
	for rec, err := range r.All() {
		if err != nil {
			return err
		}
		counts[rec.Header().Type]++
		switch rec := rec.(type) { // rec is reused; perfdata.Clone would keep it
		case *perfdata.Comm:
			fmt.Printf("thread %d is named %q\n", rec.TID, rec.Name)
		case *perfdata.Fork:
			fmt.Printf("thread %d starts thread %d\n", rec.PTID, rec.TID)
		case *perfdata.Mmap:
			fmt.Printf("process %d maps %q at %#x\n", rec.PID, rec.Path, rec.Addr)
		}
	}
	for _, t := range slices.Sorted(maps.Keys(counts)) {
		fmt.Printf("%8d %v\n", counts[t], t)
	}
	return nil
}
