// Package grow makes room in large slices.
package grow

// Double returns s with room for n more elements, doubling it if they do not
// fit. Left to itself, append grows a large slice by a quarter, and so copies it
// five times over.
func Double[E any](s []E, n int) []E {
	if cap(s)-len(s) >= n {
		return s
	}
	return append(make([]E, 0, 2*len(s)+n), s...)
}
