package console

import "fmt"

// Count returns a number with a noun whose plural ends in s, as in "1 sample".
func Count[N int | int64 | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
