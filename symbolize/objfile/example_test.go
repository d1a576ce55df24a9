package objfile_test

import (
	"fmt"
	"log"
	"os"

	"github.com/perfsym/perfsym/symbolize/objfile"
)

func Example() {
	r, err := os.Open("testdata/sum.so")
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	f, err := objfile.NewFile(r, nil)
	if err != nil {
		log.Fatal(err)
	}

	// A profiler knows the offset of a sample in the mapped file.
	addr, ok := f.Addr(0x320)
	if !ok {
		log.Fatal("the offset is in no segment")
	}
	if s := f.Symbol(addr); s != nil {
		fmt.Printf("%s+%#x\n", s.Name, addr-s.Addr)
	}
	lines, err := f.Lines(addr)
	if err != nil {
		log.Print(err) // lines has what could be read
	}
	for _, l := range lines {
		fmt.Printf("  %s at %s:%d\n", l.Func, l.File, l.Line)
	}
	// Output:
	// checksum+0x20
	//   rotate at /src/mix.h:7
	//   mix at /src/mix.h:12
	//   step at /src/sum.c:11
	//   checksum at /src/sum.c:28
}
