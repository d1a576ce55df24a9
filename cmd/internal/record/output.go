package record

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/atomicfile"
)

// An output is where a recording goes.
//
// A regular file takes its name as soon as the recording has started, not when
// it is whole, so that it outlives a killed recorder. Until then it has a
// temporary one: a failure to start leaves the earlier recordings alone, and a
// failure to create the file comes before the command has run.
type output struct {
	w          io.Writer
	file       *os.File // nil for standard output
	isStdout   bool
	temp, name string // of a regular file
}

func openOutput(name string, stdout io.Writer) (*output, error) {
	fi, err := os.Stat(name)
	if name == "-" || err == nil && fi.Mode()&fs.ModeDevice == 0 && atomicfile.IsFile(stdout, fi) {
		if console.ScreenOf(stdout).Width > 0 {
			return nil, errors.New("not writing a recording to a terminal; redirect it, or give -o FILE")
		}
		return &output{w: stdout, isStdout: true}, nil
	}
	if err == nil && !fi.Mode().IsRegular() {
		f, err := os.OpenFile(name, os.O_WRONLY, 0)
		return &output{w: f, file: f}, err
	}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	// Only the owner may read it: samples can hold copies of the stack.
	f, err := os.CreateTemp(filepath.Dir(name), ".perfsym-*.tmp")
	if pe, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("creating %s: %w", name, pe.Err)
	} else if err != nil {
		return nil, err
	}
	o := &output{file: f, temp: f.Name(), name: name}
	o.w = namedFile{f, name}
	return o, nil
}

// A namedFile reports errors under the name that its file has been given.
type namedFile struct {
	*os.File
	name string
}

func (f namedFile) Write(b []byte) (int, error) {
	n, err := f.File.Write(b)
	if pe, ok := errors.AsType[*fs.PathError](err); ok {
		pe.Path = f.name
	}
	return n, err
}

// publish gives a regular file its name. What had the name becomes NAME.old,
// unless it is empty.
func (o *output) publish() (err error) {
	if o.temp == "" {
		return nil
	}
	if fi, statErr := os.Stat(o.name); statErr == nil && fi.Size() > 0 {
		err = os.Rename(o.name, o.name+".old")
	}
	if err == nil {
		err = os.Rename(o.temp, o.name)
	}
	if err != nil {
		os.Remove(o.temp)
	}
	return err
}

// discard undoes openOutput.
func (o *output) discard() {
	_ = o.close() // nothing was written
	if o.temp != "" {
		os.Remove(o.temp)
	}
}

func (o *output) close() error {
	if o.file == nil {
		return nil
	}
	return o.file.Close()
}
