// Package demo holds a small real recording with native, kernel and JIT frames.
//
// It is of testdata/calc.c, and testdata/record makes it.
package demo

import (
	"bytes"
	"context"
	_ "embed"

	"github.com/perfsym/perfsym/symbolize"
)

//go:embed demo.zip
var archive []byte

// Read calls use with the samples of the recording.
func Read(ctx context.Context, use func(symbolize.Source) error) error {
	r, err := symbolize.NewReader(ctx, bytes.NewReader(archive), nil)
	if err != nil {
		return err
	}
	defer r.Close()
	return use(r)
}
