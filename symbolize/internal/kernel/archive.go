package kernel

import (
	"context"
	"io"

	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
)

// Pack adds the kernel's kallsyms to an archive, or why there is none, if it has
// been sought.
func (k *Kernel) Pack(ctx context.Context, out *archive.Writer) (err error) {
	syms := k.symbols
	if syms == nil {
		return nil
	}
	packed := &archive.Kallsyms{Vouched: syms.Source.Vouched}
	out.Manifest.Kallsyms = packed
	if syms.Table == nil {
		packed.Miss = locate.PackMiss(k.Miss(ctx))
		return nil
	}
	// It is written as it was read, since the running kernel's changes and a
	// pipe cannot be read again.
	text, w := io.Pipe()
	defer text.Close()
	go func() { w.CloseWithError(syms.Write(w)) }()
	packed.Entry, err = out.AddFile("kallsyms", text)
	return err
}
