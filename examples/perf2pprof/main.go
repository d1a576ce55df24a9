// Perf2pprof converts a perf recording to a symbolized pprof profile.
//
// Usage:
//
//	perf2pprof IN OUT
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"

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
	r, err := symbolize.Open(context.Background(), in, &symbolize.Options{
		Warn: func(w symbolize.Warning) { log.Printf("warning: %q", w) },
	})
	if err != nil {
		return err
	}
	defer r.Close()
	var profile bytes.Buffer
	if err := export.WritePprof(&profile, r, nil); err != nil {
		return err
	}
	return os.WriteFile(out, profile.Bytes(), 0o666)
}
