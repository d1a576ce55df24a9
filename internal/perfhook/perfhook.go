// Package perfhook lets the rest of the module call code of package perfdata
// that is not part of its API. perfdata sets the functions when it is
// initialized, so their types cannot be named here. Package records has them
// with their types, and is the only other package that imports this one.
package perfhook

var (
	// CopySample takes two *perfdata.Sample.
	CopySample func(dst, src any)
	// Parts takes a *perfdata.Reader.
	Parts func(r any) []string
)
