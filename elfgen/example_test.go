package elfgen_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"log"

	"github.com/perfsym/perfsym/elfgen"
)

func Example() {
	var file bytes.Buffer
	layout, err := elfgen.Write(&file, &elfgen.File{
		Machine: elf.EM_X86_64,
		Funcs: []elfgen.Func{{
			Name:  "answer",
			Addr:  0x7f001000,
			Code:  []byte{0xb8, 42, 0, 0, 0, 0xc3},
			Lines: []elfgen.Line{{Addr: 0x7f001000, File: "answer.js", Line: 3}},
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("map %d bytes at %#x: % x\n", layout.Size, layout.Addr, file.Bytes()[layout.TextOffset:][:layout.Size])
	// Output: map 6 bytes at 0x7f001000: b8 2a 00 00 00 c3
}
