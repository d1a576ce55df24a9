// Package atomicfile writes files that appear under their name only when they
// are whole.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// Write calls fill with a temporary file beside name and renames that file to
// name if fill succeeds. Otherwise it removes the temporary file and leaves
// name as it was. The file gets perm, less the umask.
//
// Whatever is at name is replaced, never written through, even if it is a
// symbolic link or a device.
func Write(name string, perm fs.FileMode, fill func(*os.File) error) error {
	tmp := filepath.Join(filepath.Dir(name), fmt.Sprintf(".perfsym-%016x.tmp", rand.Uint64()))
	f, err := os.OpenFile(tmp, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return rename(err, tmp, name)
	}
	err = fill(f)
	if cerr := f.Close(); err == nil {
		err = cerr
	}
	if err == nil {
		err = os.Rename(tmp, name)
	}
	if err != nil {
		os.Remove(tmp)
	}
	return rename(err, tmp, name)
}

// rename makes an error about the temporary file name the one the user chose.
func rename(err error, tmp, name string) error {
	if pe, ok := errors.AsType[*fs.PathError](err); ok && pe.Path == tmp {
		pe.Path = name
	}
	return err
}
