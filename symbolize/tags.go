package symbolize

// A Label is a fact of the caller's own that an exporter attaches to a sample,
// such as the container that it came from. Samples with different labels are
// not merged. A label with no Key, or with the key of another label of the
// sample, is left out.
type Label struct {
	_ [0]func()

	Key    string
	Text   string // if empty, the label is a number
	Number int64
	Unit   string // of Number; may be empty
}

// A Value is a quantity of the caller's own that an exporter sums over the
// samples, beside the events that were recorded.
type Value struct {
	_ [0]func()

	Name string
	Unit string // "count" if empty
	// Of returns what a sample adds. It runs inside the call of the exporter.
	Of func(*Sample) int64
}
