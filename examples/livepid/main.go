// Livepid names addresses of a running process, as an eBPF profiler or a crash
// tool would.
//
// Usage:
//
//	livepid PID ADDRESS...
//
// The addresses are hexadecimal and form a stack: all but the first are return
// addresses.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/symbolize"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("livepid: ")
	if len(os.Args) < 3 {
		log.Print("usage: livepid PID ADDRESS...")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, process string, addrs []string) error {
	pid, err := strconv.Atoi(process)
	if err != nil {
		return fmt.Errorf("reading the PID: %w", err)
	}
	frames := make([]symbolize.Frame, len(addrs))
	for i, text := range addrs {
		addr, err := strconv.ParseUint(strings.TrimPrefix(text, "0x"), 16, 64)
		if err != nil {
			return fmt.Errorf("reading an address: %w", err)
		}
		frames[i] = symbolize.Frame{Addr: addr, Caller: i > 0}
	}

	// A profiler would keep one Symbolizer for all its processes and goroutines.
	s := symbolize.NewSymbolizer(&symbolize.Options{MemoryLimit: 256 << 20})
	defer s.Close()
	if err := s.Process(ctx, pid, frames); err != nil {
		return err
	}

	// Names come from the other process's files, so they are quoted.
	for _, f := range frames {
		if f.Reason != 0 {
			fmt.Printf("%#x has no name: %v\n", f.Addr, f.Reason)
			continue
		}
		fmt.Printf("%#x %q+%#x in %q\n", f.Addr, f.Name(), f.Offset, f.Map.DSO.Path)
		for _, line := range f.Lines {
			fmt.Printf("\t%q at %q:%d\n", line.Func, line.File, line.Line)
		}
	}
	return nil
}
