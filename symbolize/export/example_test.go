package export_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/google/pprof/profile"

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

// convert writes the named recording to w as a symbolized pprof profile.
func convert(ctx context.Context, w io.Writer, name string) error {
	r, err := symbolize.Open(ctx, name, nil)
	if err != nil {
		return err
	}
	defer r.Close()
	return export.WritePprof(w, r, nil)
}

func ExampleWritePprof() {
	var file bytes.Buffer
	if err := convert(context.Background(), &file, "../../cmd/internal/demo/demo.zip"); err != nil {
		log.Fatal(err)
	}
	p, err := profile.Parse(&file)
	if err != nil {
		log.Fatal(err)
	}
	var samples int64
	for _, s := range p.Sample {
		samples += s.Value[0]
	}
	fmt.Println(samples, p.SampleType[0].Type)
	// Output: 653 cpu-clock_sample
}
