package stream

import (
	"bytes"
	"fmt"

	"github.com/perfsym/perfsym/internal/tempfile"
)

// maxTraceBytes is how much of the traces waits in memory.
const maxTraceBytes = 32 << 20

// A traceStore keeps pieces of traces until they are decoded: in memory while
// there is room, then in a temporary file.
type traceStore struct {
	room int
	file *tempfile.File
	end  int64
}

type storedBytes struct {
	data []byte // nil if they are in the file
	at   int64
	size int
}

func (s *traceStore) put(b []byte) (_ storedBytes, err error) {
	if len(b) <= s.room {
		s.room -= len(b)
		return storedBytes{data: bytes.Clone(b), size: len(b)}, nil
	}
	if s.file == nil {
		s.file, err = tempfile.New()
	}
	if err == nil {
		_, err = s.file.WriteAt(b, s.end)
	}
	if err != nil {
		return storedBytes{}, fmt.Errorf("symbolize: setting the SPE trace aside: %w", err)
	}
	s.end += int64(len(b))
	return storedBytes{at: s.end - int64(len(b)), size: len(b)}, nil
}

// read fills b with the stored bytes from pos on.
func (s *traceStore) read(b []byte, from storedBytes, pos int) error {
	if from.data != nil {
		copy(b, from.data[pos:])
	} else if _, err := s.file.ReadAt(b, from.at+int64(pos)); err != nil {
		return fmt.Errorf("symbolize: reading the SPE trace back: %w", err)
	}
	return nil
}

func (s *traceStore) free(b storedBytes) { s.room += len(b.data) }

func (s *traceStore) close() {
	if s.file != nil {
		s.file.Close()
	}
}
