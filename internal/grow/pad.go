package grow

// Pad moves b[start:] right until it ends a field of the given width.
func Pad(b []byte, start, width int, fill byte) []byte {
	n := start + width - len(b)
	if n <= 0 {
		return b
	}
	b = append(b, make([]byte, n)...)
	copy(b[start+n:], b[start:])
	for i := range n {
		b[start+i] = fill
	}
	return b
}
