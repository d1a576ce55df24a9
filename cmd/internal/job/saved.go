package job

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/perfsym/perfsym/internal/tempfile"
)

// A savedInput is an input in a file.
type savedInput struct {
	ctx       context.Context // for the work on it
	name      string
	stream    *Stream // nil unless it came through a pipe
	temporary bool
}

// rereadable returns a file with the contents of an input, which is a temporary
// copy if the input can be read only once.
func (j *Job) rereadable(ctx context.Context, input string) (*savedInput, error) {
	in, src := &savedInput{ctx: ctx, name: input, stream: AwaitStream(ctx, input, j.Stdin, j.Console)}, j.Stdin
	if in.stream != nil {
		in.ctx, src = in.stream.Context(), in.stream
	} else if input != "-" {
		return in, nil
	}
	f, err := os.CreateTemp("", "perfsym-*.data")
	if err != nil {
		in.close()
		return nil, tempfile.Blame(err)
	}
	in.name, in.temporary = f.Name(), true
	_, err = io.Copy(tempfile.Writer(f), src)
	if err = errors.Join(err, f.Close()); err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func (in *savedInput) close() {
	if in.stream != nil {
		in.stream.Close()
	}
	if in.temporary {
		os.Remove(in.name)
	}
}
