// Perf2otlp converts a recording to OpenTelemetry profiles. It sends them to the
// receiver at URL, or else writes them to standard output.
//
//	perf2otlp perf.data [URL]
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/otlp"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: perf2otlp perf.data [URL]")
	}
	if err := convert(context.Background(), os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func convert(ctx context.Context, name string, urls []string) error {
	r, err := symbolize.Open(ctx, name, nil)
	if err != nil {
		return err
	}
	defer r.Close()
	if len(urls) == 0 {
		return otlp.Write(os.Stdout, r, nil)
	}
	client, err := otlp.NewClient(urls[0], nil)
	if err != nil {
		return err
	}
	return errors.Join(client.Send(ctx, r, nil), client.Close(ctx))
}
