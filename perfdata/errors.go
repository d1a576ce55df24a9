package perfdata

import (
	"errors"
	"fmt"
	"io"
)

// A FormatError reports bytes that are not a valid recording.
//
// It matches [io.ErrUnexpectedEOF] if the recording only ends badly: it is
// cut, its recorder was killed, or text follows a stream. The records up to
// there are sound, so a caller of [Reader.Next] may warn and carry on.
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

func corruptf(off int64, format string, args ...any) error {
	return &FormatError{off, fmt.Errorf(format, args...)}
}

func cutf(off int64, format string, args ...any) error {
	return &FormatError{off, badEnd(fmt.Sprintf(format, args...))}
}

// firstError returns the error to report of two, either of which may be nil:
// the earlier one, unless only the later one is worse than a bad end.
func firstError(earlier, later error) error {
	if earlier == nil || later != nil && errors.Is(earlier, io.ErrUnexpectedEOF) && !errors.Is(later, io.ErrUnexpectedEOF) {
		return later
	}
	return earlier
}
