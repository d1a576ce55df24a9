package archive

import (
	"io"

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
			return nil, err
		}
		s.file = file
	}
	n, err := fill(io.NewOffsetWriter(s.file, s.size))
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
