package armspe_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/perfsym/perfsym/perfdata/armspe"
)

func Example() {
	trace := []byte{
		0xb0, 0x40, 0x10, 0x40, 0, 0, 0, 0, 0x80, // PC
		0x49, 0x00, // a load
		0x52, 0x0e, 0x00, // events
		0x98, 0x2a, 0x00, // total latency
		0x01, // end
	}
	for rec, err := range armspe.NewReader(bytes.NewReader(trace)).All() {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%v at %#x took %d cycles: %v\n", rec.Op, rec.PC, rec.Latency, rec.Events)
	}
	// Output:
	// load at 0x401040 took 42 cycles: retired,l1d-access,l1d-miss
}
