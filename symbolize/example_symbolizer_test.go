//go:build linux

package symbolize_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path"
	"runtime"

	"github.com/perfsym/perfsym/symbolize"
)

func ExampleSymbolizer_Process() {
	s := symbolize.NewSymbolizer(nil)
	defer s.Close()

	// The address could as well come from another process's stack.
	pcs := make([]uintptr, 1)
	runtime.Callers(1, pcs)
	frames := []symbolize.Frame{{Addr: uint64(pcs[0]), Caller: true}}
	if err := s.Process(context.Background(), os.Getpid(), frames); err != nil {
		log.Fatal(err)
	}
	fmt.Println(path.Base(frames[0].Name()))
	// Output: symbolize_test.ExampleSymbolizer_Process
}
