package capture_test

import (
	"context"
	"fmt"
	"log"
	"os/exec"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/capture"
)

// This example prints the samples of a command while it runs. To get names for
// the addresses, give the stream to symbolize.NewReader instead.
func Example() {
	cmd := exec.Command("gzip", "--keep", "big.log")
	stream, err := capture.Start(context.Background(), &capture.Options{Cmd: cmd, Frequency: 99})
	if err != nil {
		log.Fatal(err)
	}
	defer stream.Close()
	for _, feature := range stream.Dropped() {
		log.Print(feature)
	}

	r, err := perfdata.NewReader(stream, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	for rec, err := range r.All() {
		if err != nil {
			log.Fatal(err)
		}
		if s, ok := rec.(*perfdata.Sample); ok {
			fmt.Printf("thread %d at %#x\n", s.TID, s.IP)
		}
	}
	if err := cmd.Wait(); err != nil {
		log.Fatal(err)
	}
}

// Start checks the options before it runs the command.
func ExampleStart_badOptions() {
	cmd := exec.Command("make")
	_, err := capture.Start(context.Background(), &capture.Options{Cmd: cmd, Frequency: 99, Period: 1000})
	fmt.Println(err)
	fmt.Println("started:", cmd.Process != nil)
	// Output:
	// capture: give a frequency or a period, not both
	// started: false
}
