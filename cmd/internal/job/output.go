package job

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/perfsym/perfsym/internal/atomicfile"
)

// Output calls write with the named file, or with stdout if the name is empty
// or "-". The file appears only if write succeeds. It must not be one of the
// inputs, which are named as in [Job].
func Output(name string, stdout io.Writer, inputs []string, write func(io.Writer) error) error {
	if name == "" || name == "-" {
		return write(stdout)
	}
	if err := checkOutput(name, inputs); err != nil {
		return err
	}
	return atomicfile.Output(name, func(f *os.File) error { return write(f) })
}

// OutputInPlace is like [Output], but writes into the file that has the name,
// once write has succeeded. Unless overwrite is set, a file of that name is an
// error that matches [fs.ErrExist].
func OutputInPlace(name string, overwrite bool, inputs []string, write func(io.Writer) error) error {
	if err := checkOutput(name, inputs); err != nil {
		return err
	}
	mode := os.O_TRUNC
	if !overwrite {
		if _, err := os.Lstat(name); err == nil {
			return &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
		}
		mode = os.O_EXCL
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return err
	}
	_, err = content.WriteTo(f)
	return errors.Join(err, f.Close())
}

// checkOutput returns an error if writing the named file would change an input.
func checkOutput(name string, inputs []string) error {
	out, err := os.Stat(name)
	if err != nil || !out.Mode().IsRegular() {
		return nil
	}
	for _, input := range inputs {
		in, err := os.Stat(input)
		if input == "-" {
			in, err = os.Stdin.Stat()
		} else if err == nil && in.IsDir() {
			in, err = os.Stat(filepath.Join(input, filepath.Base(name)))
		}
		if err == nil && os.SameFile(in, out) {
			return fmt.Errorf("the output %s is also an input", name)
		}
	}
	return nil
}
