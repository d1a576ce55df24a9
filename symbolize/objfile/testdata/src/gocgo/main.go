// Gocgo mixes C and Go code, which makes the system's linker link it.
package main

// static int triple(int x) { return 3 * x; }
import "C"

func main() { println(C.triple(14)) }
