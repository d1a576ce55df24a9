package perfdata

import (
	"errors"
	"fmt"
	"io"
)

// A FormatError reports bytes that are not a valid recording.
//
// It matches [io.ErrUnexpectedEOF] if the recording only ends badly: it is
// cut, its recorder was killed, text or another recording follows it, or a part
// of a directory is missing or was compressed. The records that were read are
// sound, so a caller of [Reader.Next] may warn and carry on.
type FormatError struct {
	Offset int64 // in the file or stream, after any outer compression is undone
	Err    error
}

// Error returns the place and the cause.
func (e *FormatError) Error() string {
	return fmt.Sprintf("perfdata: offset %#x: %v", e.Offset, e.Err)
}

// Unwrap returns e.Err.
func (e *FormatError) Unwrap() error { return e.Err }

// A badEnd says how a recording ends too early.
type badEnd string

func (e badEnd) Error() string { return string(e) }
func (badEnd) Unwrap() error   { return io.ErrUnexpectedEOF }

const (
	errText  = badEnd("text follows the last record")
	errZeros = badEnd("zeros follow the last record")
)

func corruptf(off int64, format string, args ...any) error {
	return &FormatError{off, fmt.Errorf(format, args...)}
}

func cutf(off int64, format string, args ...any) error {
	return &FormatError{off, badEnd(fmt.Sprintf(format, args...))}
}

func errNoEvent(t Type) error {
	return fmt.Errorf("%v record belongs to none of the recording's events", t)
}

func errShort(t Type, size int) error {
	return fmt.Errorf("%v record of %d bytes is too short for its fields", t, size)
}

// errJoined tells of a second recording at off, as from cat.
func errJoined(off int64) error {
	return cutf(off, "a second recording is joined to the first and is not read; split the input at byte %d and give both parts", off)
}

// firstError returns the error to report of two, either of which may be nil:
// the earlier one, unless only the later one is worse than a bad end.
func firstError(earlier, later error) error {
	if earlier == nil || later != nil && errors.Is(earlier, io.ErrUnexpectedEOF) && !errors.Is(later, io.ErrUnexpectedEOF) {
		return later
	}
	return earlier
}
