package annotate_test

import (
	"context"
	"fmt"
	"log"

	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/annotate"
)

func ExampleFuncs() {
	r, err := symbolize.Open(context.Background(), "testdata/perf.data", &symbolize.Options{Root: symbolize.Dir("testdata")})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	funcs, err := annotate.Funcs(r, &annotate.Options{Top: 1})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range funcs {
		fmt.Println(f.Symbol.Name)
		for _, in := range f.Insts {
			fmt.Printf("%x %d %s\n", in.Addr, in.Samples, in.Text)
		}
	}
	// Output:
	// sum
	// 10000 0 xor %eax,%eax
	// 10002 1 add %rdi,%rax
	// 10005 4 dec %rdi
	// 10008 1 jne 0x10002
	// 1000a 0 retq
}
