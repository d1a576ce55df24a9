package job

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/perfsym/perfsym/internal/atomicfile"
	"github.com/perfsym/perfsym/internal/guard"
)

// A Partial is an error that comes with a result: one that holds all that could
// be read.
type Partial struct{ Err error }

func (p Partial) Error() string { return p.Err.Error() }
func (p Partial) Unwrap() error { return p.Err }

// Output calls write with the named file, or with stdout if the name is empty
// or "-". The file appears only if write succeeds or returns a [Partial]. It must
// not be one of the inputs, which are named as in [Job], nor a file that is read
// meanwhile. A caller that reads earlier calls [guard.Watch] before it does.
func Output(name string, stdout io.Writer, inputs []string, write func(io.Writer) error) error {
	if name == "" || name == "-" {
		return write(stdout)
	}
	defer guard.Watch(name)()
	if err := checkOutput(name, inputs); err != nil {
		return err
	}
	var flaw error
	err := atomicfile.Output(name, func(f *os.File) error {
		flaw = write(f)
		if _, ok := errors.AsType[Partial](flaw); flaw != nil && !ok {
			return flaw
		}
		return checkOutput(name, nil)
	})
	return cmp.Or(err, flaw)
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
	if err := checkOutput(name, nil); err != nil {
		return err
	}
	if _, open := atomicfile.Descriptor(name); open && overwrite {
		return Output(name, nil, nil, func(w io.Writer) error {
			_, err := content.WriteTo(w)
			return err
		})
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
	if guard.WasRead(out) {
		return fmt.Errorf("the output %s is also an input: the recording needs it; choose another name", name)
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
