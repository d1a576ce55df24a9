// Perf2pprof converts a perf recording to a symbolized pprof profile.
//
// Usage:
//
//	perf2pprof IN OUT
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: perf2pprof IN OUT")
		os.Exit(2)
	}
	if err := convert(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func convert(in, out string) error {
	a, _ := os.Stat(in)
	if b, _ := os.Stat(out); os.SameFile(a, b) {
		return fmt.Errorf("the output %s is the input", out)
	}
	r, err := symbolize.Open(context.Background(), in, &symbolize.Options{
		Warn: func(w symbolize.Warning) { log.Printf("warning: %q", w) },
	})
	if err != nil {
		return err
	}
	defer r.Close()

	// The profile gets its name only when it is whole.
	f, err := os.CreateTemp(filepath.Dir(out), ".perf2pprof-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err := errors.Join(export.WritePprof(f, r, nil), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), out)
}
