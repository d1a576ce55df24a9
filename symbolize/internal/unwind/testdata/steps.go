// A program for the tests to follow one instruction at a time, from run to its
// return, and then into a panic. With nosplit the scheduler cannot step in.
package main

var sink int

//go:noinline
//go:nosplit
func leaf(n int) int { return n*sink + 1 }

//go:noinline
//go:nosplit
func small(n int) int {
	if n == 0 {
		return 0
	}
	return leaf(n) + leaf(n-1)
}

//go:noinline
//go:nosplit
func large(n int) int {
	var a [40]int
	for i := range n {
		a[i] = small(i)
	}
	return a[sink]
}

//go:noinline
//go:nosplit
func run() {
	for i := range 7 {
		sink = min(0, large(i))
	}
}

//go:noinline
func fault(p *int) int { return *p }

func main() {
	run()
	sink = fault(nil)
}
