package job

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/unpack"
	"github.com/perfsym/perfsym/symbolize"
)

// BuildIDs writes a line for each file of each input, which is a recording or
// an ELF file. An input that cannot be read adds to failed, and the rest go on.
func (j *Job) BuildIDs(ctx context.Context, w io.Writer) (failed, err error) {
	j.Symbols.NoLines, j.NoWaits = true, true
	o, err := j.options()
	if err != nil {
		return nil, err
	}
	ctx, done := j.Await(ctx)
	defer done()
	for i, input := range j.Inputs {
		var lines [][]string
		if isELF(input) {
			lines, err = fileID(ctx, input, o)
		} else {
			lines, err = j.recordedIDs(ctx, i, *o)
		}
		j.Console.EndProgress()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		failed = errors.Join(failed, err)
		if err == nil && len(lines) == 0 {
			j.Console.Warnf("%s has no build IDs, and no samples in any file", Name(input))
		}
		for _, fields := range lines {
			for i, field := range fields {
				fields[i] = cmp.Or(escape.String(field), "-")
			}
			if _, err := io.WriteString(w, strings.Join(fields, "\t")+"\n"); err != nil {
				return nil, err
			}
		}
	}
	return failed, nil
}

func fileID(ctx context.Context, name string, o *symbolize.Options) ([][]string, error) {
	s := symbolize.NewSymbolizer(o)
	defer s.Close()
	frames := make([]symbolize.Frame, 1)
	if err := s.File(ctx, name, frames); err != nil {
		return nil, err
	}
	return [][]string{{frames[0].Map.DSO.BuildID.String(), name}}, nil
}

func (j *Job) recordedIDs(ctx context.Context, index int, o symbolize.Options) (lines [][]string, err error) {
	r, err := j.open(ctx, index, o)
	if err != nil {
		return nil, err
	}
	defer r.close()
	// Maps can carry IDs that the header lacks.
	for b := batch.New(batch.OfSamples | batch.NoAddresses); err == nil; {
		err = r.Read(b, batch.Len)
	}
	for _, f := range r.Reader.Files() {
		if f.Reason != 0 {
			f.Found = "(" + f.Reason.String() + ")"
		}
		lines = append(lines, []string{f.BuildID.String(), f.Path, f.Found, f.Debug, f.Verdict.String(), f.Evidence})
	}
	if err == io.EOF {
		err = r.flaw()
	}
	return lines, err
}

// isELF reports whether an input is an ELF file, compressed or not.
func isELF(input string) bool {
	if fi, err := os.Stat(input); err != nil || !fi.Mode().IsRegular() || input == "-" {
		return false
	}
	f, err := os.Open(input)
	if err != nil {
		return false
	}
	defer f.Close()
	r, _, err := unpack.Reader(f)
	if err != nil {
		return false
	}
	defer r.Close()
	magic := make([]byte, len(elf.ELFMAG))
	_, err = io.ReadFull(r, magic)
	return err == nil && string(magic) == elf.ELFMAG
}
