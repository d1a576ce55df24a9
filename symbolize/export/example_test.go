package export_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func Example() {
	r, err := symbolize.Open(context.Background(), "testdata/perf.data", &symbolize.Options{Root: symbolize.Dir("testdata")})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	p, err := export.Pprof(r, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range p.Sample {
		fmt.Println(s.Value[0], s.Label["comm"][0], s.Location[0].Line[0].Function.Name)
	}
	// Output:
	// 2 cc lex
	// 1 cc parse
}

func ExampleFolded() {
	r, err := symbolize.Open(context.Background(), "testdata/perf.data", &symbolize.Options{Root: symbolize.Dir("testdata")})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	if err := export.Folded(os.Stdout, r, nil); err != nil {
		log.Fatal(err)
	}
	// Output:
	// cc;main;parse 1
	// cc;main;parse;lex 2
}
