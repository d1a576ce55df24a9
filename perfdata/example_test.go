package perfdata_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/perfsym/perfsym/perfdata"
)

// This example writes a small recording and reads it back in time order.
func Example() {
	var recording bytes.Buffer
	w, err := perfdata.NewWriter(&recording, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	at := func(time uint64) perfdata.RecordHeader {
		return perfdata.RecordHeader{Mode: perfdata.ModeUser, PID: 42, TID: 42, Time: time}
	}
	err = errors.Join(
		w.Write(&perfdata.Sample{RecordHeader: at(200), IP: 0x401234, Period: 1000}),
		w.Write(&perfdata.Mmap{RecordHeader: at(100), Addr: 0x400000, Len: 0x8000, Prot: 5, Path: "/bin/app"}),
		w.Close(),
	)
	if err != nil {
		log.Fatal(err)
	}

	r, err := perfdata.NewReader(&recording, nil) // or perfdata.Open("perf.data", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	for rec, err := range r.All() {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			log.Print("warning: ", err) // the records so far are sound
		} else if err != nil {
			log.Fatal(err)
		}
		switch rec := rec.(type) {
		case *perfdata.Mmap:
			fmt.Printf("%d: %s mapped at %#x\n", rec.Time, rec.Path, rec.Addr)
		case *perfdata.Sample:
			fmt.Printf("%d: %s at %#x\n", rec.Time, rec.Event.Name, rec.IP)
		}
	}
	// Output:
	// 100: /bin/app mapped at 0x400000
	// 200: cpu-clock at 0x401234
}
