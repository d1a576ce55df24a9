package symbolize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/internal/recording"
	"github.com/perfsym/perfsym/internal/rootfs"
)

// WriteArchive writes to w a zip file that holds the recording in the named
// file or directory, with the binaries, debug files, jitdumps, perf maps and
// kernel symbols that its samples need. [Open] reads such an archive on any
// machine and gives the same samples, without using that machine's files.
//
// The options say where to find the files. Those that ask for less detail are
// ignored, so that the archive serves any later choice. The Summary tells which
// frames will have no name.
func WriteArchive(ctx context.Context, w io.Writer, name string, o *Options) (Summary, error) {
	if err := nilarg.Check("symbolize.WriteArchive", ctx, w); err != nil {
		return Summary{}, err
	}
	opts := o.unshared()
	opts.NoLines, opts.NoCallers, opts.MemoryLimit = false, false, 0
	in, err := recording.Open(ctx, name)
	switch {
	case err != nil:
		return Summary{}, err
	case in.Archive != nil:
		return Summary{}, errors.Join(errors.New("symbolize: the input is an archive already"), in.Close())
	case !in.Rereadable():
		return Summary{}, fmt.Errorf("symbolize: %s can be read only once; save the recording to a file first", name)
	}
	out := archive.NewWriter(contextWriter{ctx, w})
	tree := &copyingTree{root: cmp.Or[fs.FS](opts.Root, rootfs.Host), dirs: opts.JITDirs, out: out}
	r, err := newReader(ctx, in, &opts, tree)
	if err != nil {
		return Summary{}, err
	}
	defer r.Close()
	err = out.AddRecording(name)
	for b := batch.New(batch.OfSamples | batch.NoAddresses); err == nil; {
		err = r.samples.Read(b, batch.Len)
	}
	if err != io.EOF {
		return Summary{}, err
	}
	n := r.samples.table.native
	n.bindListed(ctx)
	if err := cmp.Or(tree.err, n.files.Pack(ctx, out, n.bindings()), n.kernel.Pack(ctx, out)); err != nil {
		return Summary{}, err
	}
	return r.Summary(), out.Close()
}

// A contextWriter stops writing when its context ends.
type contextWriter struct {
	ctx context.Context
	w   io.Writer
}

func (w contextWriter) Write(b []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.w.Write(b)
}
