package inject_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/perfsym/perfsym/symbolize/inject"
)

// This example injects a recording in which two JIT functions have samples.
func Example() {
	dir, err := os.MkdirTemp("", "jitted")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	var injected bytes.Buffer // a file would get the file form
	res, err := inject.JIT(context.Background(), &injected, "../../cmd/internal/demo/demo.zip", &inject.Options{OutDir: dir})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d functions in %d ELF files\n", res.Functions, res.Files)
	// Output: 2 functions in 2 ELF files
}
