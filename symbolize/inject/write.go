package inject

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/perfsym/perfsym/elfgen"
	"github.com/perfsym/perfsym/internal/atomicfile"
)

// writeFiles writes the files, on all cores.
func writeFiles(ctx context.Context, files []*file) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	type job struct {
		*file
		contents *elfgen.File
	}
	jobs := make(chan job, 64)
	var wg sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		wg.Go(func() {
			for j := range jobs {
				if ctx.Err() != nil {
					continue
				}
				if err := j.write(j.contents); err != nil {
					stop(err)
				}
			}
		})
	}
	for _, f := range files {
		contents, err := f.read()
		if err != nil {
			stop(err)
		}
		if ctx.Err() != nil {
			break
		}
		jobs <- job{f, contents}
	}
	close(jobs)
	wg.Wait()
	return context.Cause(ctx)
}

// write writes f. An earlier output may map the file that has its name, so that
// is never replaced: unless it is the same, f gets a digest in its name.
func (f *file) write(contents *elfgen.File) error {
	fill := func(w io.Writer) (err error) {
		f.layout, err = elfgen.Write(w, contents)
		return err
	}
	for {
		err := atomicfile.Create(f.local, 0o666, func(w *os.File) error { return fill(w) })
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		h := sha256.New()
		if err := fill(h); err != nil {
			return err
		}
		digest := h.Sum(nil)
		if old, err := os.Lstat(f.local); err == nil && old.Mode().IsRegular() && bytes.Equal(digest, digestOf(f.local)) {
			return nil
		}
		suffix := fmt.Sprintf("-%x.so", digest[:6])
		f.local, f.recorded = strings.TrimSuffix(f.local, ".so")+suffix, strings.TrimSuffix(f.recorded, ".so")+suffix
	}
}

// digestOf returns the SHA-256 of a file, or nil if it cannot be read.
func digestOf(name string) []byte {
	f, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return nil
	}
	return h.Sum(nil)
}

// read gets the contents of f from its jitdump.
func (f *file) read() (*elfgen.File, error) {
	h := f.functions[0].Header()
	contents := &elfgen.File{
		Machine: h.Machine, ByteOrder: h.ByteOrder, Funcs: make([]elfgen.Func, len(f.functions)),
		SegmentAtText: strings.HasPrefix(f.recorded, "/tmp/jitted-"),
	}
	var lines []elfgen.Line
	for i, fn := range f.functions {
		out := &contents.Funcs[i]
		out.Name, out.Addr = fn.Name, fn.Map.Start
		var err error
		if out.Code, err = fn.Code(); err != nil {
			return nil, fmt.Errorf("inject: %s: offset %#x: %w", fn.Map.DSO.Path, fn.Map.Offset, err)
		}
		lines = lines[:0]
		for row := range fn.Lines() {
			lines = append(lines, elfgen.Line(row))
		}
		out.Lines = slices.Clone(lines)
		if u := fn.Unwind(); u != nil {
			out.EHFrame = u.EHFrame
		}
	}
	return contents, nil
}
