package locate

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/perfsym/perfsym/internal/rootfs"
)

func TestFIFOInPlaceOfPackageListsDoesNotBlock(t *testing.T) {
	root := t.TempDir()
	name := filepath.Join(root, dpkgLists)
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mkfifo(name, 0o666); err != nil {
		t.Fatal(err)
	}
	if lists := debugLists(rootfs.Dir(root)); len(lists) > 0 {
		t.Errorf("got the lists %q", lists)
	}
}
