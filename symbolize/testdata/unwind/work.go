// Spends time in its own code, in the allocator and in the vDSO.
package main

import "time"

var sink []byte

//go:noinline
func spin() {
	for i := range 3000 {
		sink[0] += byte(i)
	}
}

//go:noinline
func work() {
	for range 10000 {
		sink = make([]byte, 1000)
		spin()
		sink[1] = byte(time.Now().Unix())
	}
}

func main() { work() }
