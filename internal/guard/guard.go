// Package guard keeps a command from writing over a file that it has read.
//
// Which files a run reads is known only afterwards, since recordings name them,
// and many packages open them. Each of those calls [Opened], which does nothing
// unless a command watches its output.
package guard

import (
	"io/fs"
	"os"
	"slices"
	"sync"
)

var (
	mu      sync.RWMutex
	watches []*watch
)

type watch struct {
	file fs.FileInfo
	read bool
}

// Watch starts to note whether the named file is read, if there is one. The
// function that it returns ends that.
func Watch(name string) (stop func()) {
	fi, err := os.Stat(name)
	if err != nil {
		return func() {}
	}
	w := &watch{file: fi}
	mu.Lock()
	defer mu.Unlock()
	watches = append(watches, w)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		watches = slices.DeleteFunc(watches, func(o *watch) bool { return o == w })
	}
}

// Opened notes that f is being read.
func Opened(f fs.File) {
	mu.RLock()
	idle := len(watches) == 0
	mu.RUnlock()
	if idle {
		return
	}
	if fi, err := f.Stat(); err == nil {
		Input(fi)
	}
}

// Input is [Opened] for a file that is not open.
func Input(fi fs.FileInfo) {
	mu.Lock()
	defer mu.Unlock()
	for _, w := range watches {
		w.read = w.read || os.SameFile(w.file, fi)
	}
}

// WasRead reports whether a file has been read while it was watched.
func WasRead(fi fs.FileInfo) bool {
	mu.RLock()
	defer mu.RUnlock()
	return slices.ContainsFunc(watches, func(w *watch) bool { return w.read && os.SameFile(w.file, fi) })
}
