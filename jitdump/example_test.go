package jitdump_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/perfsym/perfsym/jitdump"
)

func Example() {
	var file bytes.Buffer
	w, err := jitdump.NewWriter(&file, jitdump.Header{})
	if err != nil {
		log.Fatal(err)
	}
	now := jitdump.RecordHeader{Time: jitdump.Now()}
	err = w.Write(
		&jitdump.Lines{RecordHeader: now, Addr: 0x7f001000, Entries: []jitdump.Line{{Addr: 0x7f001000, File: "answer.js", Line: 3}}},
		&jitdump.Load{RecordHeader: now, Addr: 0x7f001000, Name: "answer", Code: []byte{0xb8, 42, 0, 0, 0, 0xc3}},
	)
	if err != nil {
		log.Fatal(err)
	}

	r, err := jitdump.NewReader(&file)
	if err != nil {
		log.Fatal(err)
	}
	for rec, err := range r.All() {
		if err != nil {
			log.Fatal(err)
		}
		if l, ok := rec.(*jitdump.Load); ok {
			fmt.Printf("%s: %d bytes at %#x\n", l.Name, len(l.Code), l.Addr)
		}
	}
	// Output: answer: 6 bytes at 0x7f001000
}
