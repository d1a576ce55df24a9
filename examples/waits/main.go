// Waits prints the ten longest times that a thread of a recording was off the
// CPU, each with the stack in which it waited.
//
// Usage:
//
//	perfsym record --off-cpu -g -- PROGRAM
//	waits perf.data
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: waits FILE")
		os.Exit(2)
	}
	if err := longest(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

type wait struct {
	length time.Duration
	kind   symbolize.Wait
	thread *maps.Thread
	stack  *symbolize.Stack
}

func longest(name string) error {
	r, err := symbolize.Open(context.Background(), name, &symbolize.Options{
		OffCPU: true,
		Warn:   func(w symbolize.Warning) { log.Printf("warning: %q", w) },
	})
	if err != nil {
		return err
	}
	defer r.Close()

	var waits []wait // the longest first
	for s, err := range r.All() {
		if err != nil {
			return err
		}
		if s.Wait != 0 {
			waits = append(waits, wait{time.Duration(s.Period), s.Wait, s.Thread, s.Stack}) // these outlive s
			slices.SortStableFunc(waits, func(a, b wait) int { return cmp.Compare(b.length, a.length) })
			waits = waits[:min(len(waits), 10)]
		}
	}

	for _, w := range waits {
		fmt.Printf("%v: %q (thread %d) %v\n", w.length, w.thread.Comm, w.thread.TID, w.kind)
		for _, f := range w.stack.Frames {
			if f.Mode != perfdata.ModeKernel {
				fmt.Printf("\t%q\n", f.Name()) // a name can hold any bytes
			}
		}
	}
	return nil
}
