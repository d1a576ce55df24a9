// Package perfmap reads perf-PID.map files, in which a runtime lists the code it
// generates, one function a line:
//
//	ADDR SIZE NAME
//
// The numbers are hexadecimal, with or without 0x, and the name is the rest of
// the line. Tabs, CRLF, blank lines and a UTF-8 byte-order mark are accepted.
// A line longer than 1 MiB counts as malformed.
package perfmap

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

const maxLine = 1 << 20

// An Entry is one line of a perf map. Size may be zero; Addr+Size does not
// overflow.
type Entry struct {
	Addr, Size uint64
	Name       string
}

// A Reader reads a perf map that may still be growing. It serves one goroutine.
type Reader struct {
	in      *bufio.Reader
	start   []byte // of the current line, if it came in pieces
	tooLong bool   // the current line is past maxLine
	line    int    // how many have ended

	skipped, firstSkipped int
}

// NewReader returns a Reader that reads from r. It buffers, so r need not.
func NewReader(r io.Reader) *Reader {
	return &Reader{in: bufio.NewReaderSize(r, 32<<10)}
}

// Next returns the next entry, skipping malformed lines. At the end of the input
// it returns [io.EOF]; a later call reads on if the input has grown. It holds
// back a last line that has no newline: see [Reader.Partial].
func (r *Reader) Next() (Entry, error) {
	for {
		b, err := r.in.ReadSlice('\n')
		r.tooLong = r.tooLong || len(r.start)+len(b) > maxLine
		if r.tooLong {
			b, r.start = nil, nil
		} else if err != nil || len(r.start) > 0 {
			r.start = append(r.start, b...)
			b = r.start
		}
		switch {
		case err == nil:
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err == io.EOF:
			return Entry{}, io.EOF
		default:
			return Entry{}, fmt.Errorf("perf map line %d: %w", r.line+1, err)
		}
		tooLong := r.tooLong
		r.start, r.tooLong = r.start[:0], false
		r.line++
		b = trim(b)
		if e, ok := parse(b); ok {
			return e, nil
		}
		if len(b) > 0 || tooLong {
			r.skipped++
			if r.skipped == 1 {
				r.firstSkipped = r.line
			}
		}
	}
}

// Skipped returns how many malformed lines Next has skipped, and the number,
// from 1, of the first. Blank lines do not count.
func (r *Reader) Skipped() (n, firstLine int) { return r.skipped, r.firstSkipped }

// Partial returns the line without a newline at which Next last stopped, if
// there is one and it parses. Its name may be cut short. If the line is finished
// later, Next returns it.
func (r *Reader) Partial() (Entry, bool) {
	line := trim(r.start)
	if bytes.IndexByte(line, '\r') >= 0 {
		return Entry{}, false // these are many lines, which end in CR alone
	}
	return parse(line)
}

// Cut reports whether Next last stopped inside a line that is not blank, and
// returns that line's number.
func (r *Reader) Cut() (line int, cut bool) { return r.line + 1, r.tooLong || len(trim(r.start)) > 0 }

// trim removes what surrounds the text of a line. Joined files may have a
// byte-order mark on any line.
func trim(b []byte) []byte {
	b = skipBlanks(bytes.TrimPrefix(b, []byte("\ufeff")))
	for len(b) > 0 {
		if c := b[len(b)-1]; c != '\n' && c != '\r' && !isBlank(c) {
			break
		}
		b = b[:len(b)-1]
	}
	return b
}

func parse(b []byte) (Entry, bool) {
	addr, b, ok1 := hexField(b)
	size, b, ok2 := hexField(b)
	if !ok1 || !ok2 || addr+size < addr || bytes.IndexByte(b, 0) >= 0 {
		return Entry{}, false
	}
	return Entry{addr, size, string(b)}, true
}

// hexField parses a number and the blanks after it, of which there must be one.
func hexField(b []byte) (v uint64, rest []byte, ok bool) {
	if len(b) > 2 && b[0] == '0' && b[1]|0x20 == 'x' {
		b = b[2:]
	}
	for i, c := range b {
		switch {
		case isBlank(c):
			return v, skipBlanks(b[i:]), i > 0
		case v>>60 != 0:
			return 0, nil, false
		case '0' <= c && c <= '9':
			v = v<<4 | uint64(c-'0')
		case 'a' <= c|0x20 && c|0x20 <= 'f':
			v = v<<4 | uint64(c|0x20-'a'+10)
		default:
			return 0, nil, false
		}
	}
	return 0, nil, false
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func skipBlanks(b []byte) []byte {
	for len(b) > 0 && isBlank(b[0]) {
		b = b[1:]
	}
	return b
}
