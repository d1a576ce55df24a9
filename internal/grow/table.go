package grow

// Table returns n zero elements for a hash table. It writes them at once, because a
// fresh page that is first read and then written costs two faults.
func Table[E any](n int) []E {
	table := make([]E, n)
	clear(table)
	return table
}
