// Tinyjit is the smallest useful just-in-time compiler: it generates two
// functions, describes them in a jitdump, and runs them. It needs linux/amd64.
//
// To see their names and lines in a profile:
//
//	go build ./examples/tinyjit
//	perf record -k mono ./tinyjit
//	perfsym script
//
// It writes jit-PID.dump in the current directory.
package main

import "log"

func main() {
	log.SetFlags(0)
	log.SetPrefix("tinyjit: ")
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
