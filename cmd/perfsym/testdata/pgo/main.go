// This program makes a hot call through an interface, nearly always to one type.
package main

import "os"

type hasher interface{ hash(x uint64) uint64 }

type common struct{}

// The call to mix gives hash a frame. Without one, a walk of frame pointers
// from inside it would miss its caller.
func (common) hash(x uint64) uint64 { return mix(x) * x }

type rare struct{}

func (rare) hash(x uint64) uint64 { return x + 1 }

//go:noinline
func mix(x uint64) uint64 { return x ^ x>>7 | 1 }

//go:noinline
func churn(hashers []hasher) (x uint64) {
	for i := range 60_000_000 {
		x += hashers[i%1024].hash(x)
	}
	return x
}

func main() {
	hashers := []hasher{rare{}}
	for len(hashers) < 1024 {
		hashers = append(hashers, common{})
	}
	if churn(hashers) == 1 {
		os.Exit(1)
	}
}
