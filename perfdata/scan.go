package perfdata

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/perfsym/perfsym/internal/unpack"
)

// readAhead is the number of blocks by which a scanner may lead its reader.
const readAhead = 8

var errClosed = errors.New("perfdata: use after Close")

// A scanner reads, decompresses and frames records in a goroutine of its own.
//
// On a live input it runs only while the reader waits for it. A read that
// blocks therefore blocks Next, and never Close.
type scanner struct {
	events    *eventTable // the scanner's own
	pipe      bool
	openEnded bool // no header says where the records end
	live      bool

	skipDamage bool
	packed     bool // the header announces compressed records

	blocks chan *block   // closed when the goroutine ends
	resume chan struct{} // on a live input, asks for a block
	quit   chan struct{}

	// These belong to the reader's goroutine.
	asked bool   // for a block that next has yet to return
	early *block // that block, if it has come

	part         string // the file of a directory that is being read, if any
	finished     int64  // the sizes of the files already read
	position     int64  // in the current file
	compressedAt int64  // the offset of the latest compressed record
}

// start scans records from src, which begins at offset off of a file of size
// bytes, and then from the named files of a directory recording.
func (s *scanner) start(src io.Reader, off, size int64, parts []string) {
	s.blocks = make(chan *block, readAhead)
	s.resume = make(chan struct{}, 1)
	s.quit = make(chan struct{})
	go func() {
		defer close(s.blocks)
		if s.wait() != nil || !s.report(s.scan(src, off)) {
			return
		}
		s.position, s.openEnded = size, true
		for _, name := range parts {
			s.finished, s.position = s.finished+s.position, 0
			if !s.report(s.scanPart(name)) {
				return
			}
		}
	}()
}

// next returns the next block, or nil at the end.
func (s *scanner) next() *block {
	b := s.early
	if b == nil {
		s.ask()
		b = <-s.blocks
	}
	s.asked, s.early = false, nil
	return b
}

// ask lets the goroutine read one block of a live input.
func (s *scanner) ask() {
	if s.live && !s.asked {
		s.asked = true
		select {
		case s.resume <- struct{}{}:
		default: // the goroutine has ended
		}
	}
}

// stop ends the goroutine. It waits for it, unless an alarm has left it in a
// read; then it ends when that read does.
func (s *scanner) stop() {
	close(s.quit)
	if s.asked {
		return
	}
	for range s.blocks {
	}
}

// wait returns when the goroutine may read on.
func (s *scanner) wait() error {
	if s.live {
		select {
		case <-s.resume:
		case <-s.quit:
		}
	}
	select {
	case <-s.quit:
		return errClosed
	default:
		return nil
	}
}

func (s *scanner) emit(b *block) error {
	b.progress = s.finished + s.position
	s.blocks <- b
	return s.wait()
}

// report passes on the error that ended a file, and says whether to go on.
func (s *scanner) report(err error) bool {
	return err == nil || !errors.Is(err, errClosed) && s.emit(&block{err: err}) == nil
}

// locate makes a *FormatError name the part of a directory that is being read.
func (s *scanner) locate(err error) error {
	if fe, ok := errors.AsType[*FormatError](err); ok && s.part != "" {
		return &FormatError{fe.Offset, fmt.Errorf("%s: %w", s.part, fe.Err)}
	}
	return err
}

// scanPart emits the records of a data.N file, which someone may have compressed.
func (s *scanner) scanPart(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	s.part = name
	var head [recordHeaderSize]byte
	n, _ := f.ReadAt(head[:], 0) // the scan meets any error again
	format := unpack.FormatOf(head[:n])
	if format == "" {
		return s.locate(s.scan(f, 0))
	}
	var in input
	defer in.close()
	src, err := in.unwrap(format, f)
	if err == nil {
		err = s.scan(src, 0)
	}
	return s.locate(cmp.Or(err, cutf(0, "this part is compressed with %s; it was read, but perf would not read it", format)))
}

// scan emits the records of one file or stream.
func (s *scanner) scan(src io.Reader, off int64) error {
	packed := &compressedData{outer: s.newFramer(src, off, false)}
	packed.fetch()
	for packed.err == nil {
		err := packed.scan()
		fe, damage := errors.AsType[*FormatError](err)
		if packed.err != nil || !s.skipDamage || !damage || errors.Is(err, unpack.ErrExpansion) {
			packed.err = err
		} else if err := packed.skipFrame(fe.Err); err != nil {
			return err
		}
	}
	if packed.err == io.EOF {
		return nil
	}
	return packed.err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
