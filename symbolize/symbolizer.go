package symbolize

import (
	"io"
	"sync"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A Symbolizer names native addresses. It is safe for many goroutines.
type Symbolizer struct {
	opts Options

	mu    sync.Mutex
	files map[string]*objfile.File
	open  []io.Closer
}

// NewSymbolizer returns a Symbolizer that has loaded nothing yet.
func NewSymbolizer(o *Options) *Symbolizer {
	s := &Symbolizer{files: make(map[string]*objfile.File)}
	if o != nil {
		s.opts = *o
	}
	if s.opts.Root == nil {
		s.opts.Root = rootfs.Host
	}
	return s
}

// Close closes the files that s opened.
func (s *Symbolizer) Close() error {
	for _, f := range s.open {
		f.Close()
	}
	return nil
}

func (s *Symbolizer) file(path string) *objfile.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	obj, ok := s.files[path]
	if !ok {
		if f, err := rootfs.Open(s.opts.Root, path); err == nil {
			s.open = append(s.open, f)
			obj, _ = objfile.NewFile(f, &objfile.Options{NoDemangle: s.opts.NoDemangle})
		}
		s.files[path] = obj
	}
	return obj
}
