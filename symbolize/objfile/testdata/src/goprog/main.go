// Goprog prints its own call stack as the Go runtime sees it, with one line for
// each address and each inlined call.
package main

import (
	"os"
	"runtime"
	"strconv"
)

//go:noinline
func trace() {
	pcs := make([]uintptr, 3)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		os.Stdout.WriteString(strconv.Itoa(int(f.PC)) + " " + f.Function + " " + f.File + " " + strconv.Itoa(f.Line) + "\n")
	}
}

type counter struct{ n int }

func (c *counter) inner() {
	c.n++
	trace()
}

func middle(c *counter) {
	c.inner()
}

//go:noinline
func largest[T int | string](a, b T) T {
	if a > b {
		return a
	}
	return b
}

func main() {
	middle(&counter{largest(1, len(os.Args))})
}
