package testenv

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// Check fails the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must returns v, and panics if err is not nil. Unlike [Check], it can be used
// inside an expression.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// ReadFile returns the contents of a file, whose path may be given in parts.
func ReadFile(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	Check(t, err)
	return data
}

// WriteFile writes a file, and makes its directory if that is missing.
func WriteFile(t testing.TB, name string, data []byte) {
	t.Helper()
	Check(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, data, 0o666)))
}
