package archive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/perfsym/perfsym/internal/tempfile"
)

// A spool is one temporary file that holds many unpacked entries.
type spool struct {
	file *tempfile.File // nil until the first entry
	size int64
}

// add appends what fill writes.
func (s *spool) add(fill func(io.Writer) (int64, error)) (*io.SectionReader, error) {
	if s.file == nil {
		file, err := tempfile.New()
		if err != nil {
			return nil, tempError(err)
		}
		s.file = file
	}
	n, err := fill(tempWriter{io.NewOffsetWriter(s.file, s.size)})
	if err != nil {
		return nil, err
	}
	s.size += n
	return io.NewSectionReader(s.file, s.size-n, n), nil
}

func (s spool) close() {
	if s.file != nil {
		s.file.Close()
	}
}

// A tempWriter blames its errors on the temporary folder.
type tempWriter struct{ w io.Writer }

func (t tempWriter) Write(b []byte) (int, error) {
	n, err := t.w.Write(b)
	if err != nil {
		err = tempError(err)
	}
	return n, err
}

// tempError does not wrap err, lest a missing folder pass for a missing entry.
func tempError(err error) error {
	if pe, ok := errors.AsType[*fs.PathError](err); ok {
		err = pe.Err
	}
	return fmt.Errorf("the temporary folder %s is full or cannot be written: %s; set TMPDIR to one with room", os.TempDir(), err.Error())
}
