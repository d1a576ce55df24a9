// Agent is a continuous profiler. It samples one process until that exits, and
// makes a profile of each window of time: it sends it to an OpenTelemetry
// receiver, or else writes it as a pprof file. It needs Linux, but not perf.
//
//	agent -pid 812 -every 10s -endpoint http://localhost:4318
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/perfsym/perfsym/perfdata/capture"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
	"github.com/perfsym/perfsym/symbolize/otlp"
)

var (
	pid      = flag.Int("pid", os.Getpid(), "the process to profile")
	every    = flag.Duration("every", 10*time.Second, "the length of a window")
	endpoint = flag.String("endpoint", "", "the receiver's URL; without one, files are written")
	zone     = []symbolize.Label{{Key: "zone", Text: "north"}}
)

// What the agent adds to each sample: a label, and a count of its own.
func labels(*symbolize.Sample) []symbolize.Label { return zone }

var values = []symbolize.Value{{Name: "frames", Of: func(s *symbolize.Sample) int64 { return int64(len(s.Stack.Frames)) }}}

func main() {
	flag.Parse()
	if *endpoint == "" {
		check(profile(save))
		return
	}
	client, err := otlp.NewClient(*endpoint, &otlp.ClientOptions{Timeout: 5 * time.Minute})
	check(err)
	err = profile(func(w *symbolize.Window) error {
		if s := client.Stats(); s.Dropped > 0 {
			log.Printf("%d samples sent and %d dropped: %v", s.Sent, s.Dropped, s.Err)
		}
		return client.Enqueue(w, &otlp.Options{Service: "shop", Labels: labels, Values: values})
	})
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	err = errors.Join(err, client.Close(ctx))
	cancel()
	check(err)
}

// profile calls use for each window, until the process exits or a signal comes.
func profile(use func(*symbolize.Window) error) error {
	ctx := context.Background()
	stream, err := capture.Start(ctx, &capture.Options{PIDs: []int{*pid}, Events: []string{"cpu-clock:u"}, Frequency: 99})
	if err != nil {
		return err
	}
	defer stream.Close()
	signalled, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer context.AfterFunc(signalled, func() { _ = stream.Stop() })() // the last window still comes

	r, err := symbolize.NewReader(ctx, stream, &symbolize.Options{MemoryLimit: 256 << 20, Warn: func(w symbolize.Warning) { log.Print(w) }})
	if err != nil {
		return err
	}
	defer r.Close()
	for w, err := range r.Windows(*every) {
		if err == nil {
			err = use(w)
		}
		if err != nil {
			return err
		}
		s := w.Summary()
		log.Printf("%v: %d samples, %d lost, %d frames unnamed", w.Info().Interval.Length, s.Samples, s.Lost, s.Frames-s.Named)
	}
	return nil
}

// save writes a window to a file that is named for its start.
func save(w *symbolize.Window) error {
	f, err := os.CreateTemp(".", "window")
	if err != nil {
		return err
	}
	err = export.WritePprof(f, w, &export.PprofOptions{Labels: labels, Values: values})
	if err := errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return os.Rename(f.Name(), fmt.Sprintf("%d.pb.gz", w.Info().Interval.Start.UnixMilli()))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
