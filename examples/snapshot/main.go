// Snapshot prints the stack of a thread from a copy of its registers and memory,
// such as an eBPF profiler takes. It reads that copy as JSON from standard input.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/unwind"
)

func main() {
	root := flag.String("root", "/", "the directory that holds the binaries")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, os.Stdin, *root); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, w io.Writer, r io.Reader, root string) error {
	var in struct {
		Arch, Maps string // as from uname -m, and the text of /proc/PID/maps
		Regs       unwind.Regs
		Stack      []byte // from Regs.SP up
	}
	if err := json.NewDecoder(r).Decode(&in); err != nil {
		return err
	}
	list, err := maps.Parse(strings.NewReader(in.Maps))
	if err != nil {
		return err
	}
	space := new(maps.Space)
	for _, m := range list {
		space.Mmap(m)
	}

	s := symbolize.NewSymbolizer(&symbolize.Options{Root: symbolize.Dir(root)})
	defer s.Close()
	u, err := unwind.New(s, in.Arch)
	if err != nil {
		return err
	}
	stack, err := u.Unwind(ctx, space, in.Regs, in.Stack)
	if err != nil {
		return err
	}
	if err := s.Mapped(ctx, stack.Frames); err != nil {
		return err
	}
	for _, f := range stack.Frames {
		fmt.Fprintf(w, "%#x %q\n", f.Addr, f.Name())
	}
	if stack.Cut != "" {
		fmt.Fprintln(w, "the stack is cut:", stack.Cut)
	}
	return nil
}
