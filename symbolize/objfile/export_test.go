package objfile

import "github.com/perfsym/perfsym/internal/elf/object"

// Inner returns the engine behind f.
func Inner(f *File) *object.File { return f.obj }
