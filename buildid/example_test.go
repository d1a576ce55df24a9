package buildid_test

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/elfgen"
)

func Example() {
	var lib bytes.Buffer // any ELF file would do
	_, err := elfgen.Write(&lib, &elfgen.File{
		Machine: elf.EM_X86_64,
		Funcs:   []elfgen.Func{{Name: "py::main", Addr: 0x7f0000001000, Code: []byte{0xc3}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	id, err := buildid.Read(bytes.NewReader(lib.Bytes()))
	if err != nil {
		log.Fatal(err)
	}

	dir, err := os.MkdirTemp("", "cache")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	cache := buildid.NewCache(dir)
	if err := cache.Add(buildid.Request{ID: id, Path: "/usr/lib/libdemo.so"}, &lib); err != nil {
		log.Fatal(err)
	}

	f, err := cache.Find(context.Background(), buildid.Request{ID: id})
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	fmt.Println(buildid.Read(f.(io.ReaderAt)))
	// Output: 91f94324b14ba4827e0ca6d19008e4084df3c3f2 <nil>
}
