package symbolize

import (
	"bytes"
	"context"
	"io/fs"
	"math/bits"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/procmaps"
	"github.com/perfsym/perfsym/internal/rootfs"
)

// locateVDSO looks for the image of the vDSO, which belongs to one build of the
// kernel and to one word size.
func (h *host) locateVDSO(bind *binding) *binary {
	id := h.table().of(bind.dso)
	var places []place
	wide := h.is64Bit() && bind.dso.Path == "[vdso]"
	if h.sym.archive == nil && (id != "" || wide == (bits.UintSize == 64) && h.ranThisKernel()) {
		places = append(places, place{name: "this machine's vDSO", open: openOwnVDSO})
	}
	if id != "" {
		places = append(places, h.sym.byID(id, buildid.VDSO, bind.dso.Path))
		for _, file := range [...]string{"vdso64.so", "vdso32.so", "vdso.so"} {
			name := "/lib/modules/" + h.info().Release + "/vdso/" + file
			places = append(places, inTree(h.fileRoot(), name))
			for _, d := range h.sym.debugDirs(nil) {
				places = append(places, d.byPath(name)...)
			}
		}
		places = append(places, h.sym.placesOfBuild(id, bind.dso.Path)...)
	}
	b := h.search(bind, want{id: id}, slices.Values(places))
	// Meeting the vDSO of another kernel is no news.
	if b == nil && bind.miss.reason != BadFile {
		bind.miss = miss{NoFile, "the vDSO of the recorded kernel was not found; " +
			"run perfsym archive on the profiled machine, or install " + h.kernelPackage()}
	}
	return b
}

// ownVDSO returns the image that the kernel has mapped into this process.
var ownVDSO = sync.OnceValue(func() []byte {
	mappings, _ := procmaps.Read(os.Getpid())
	i := slices.IndexFunc(mappings, func(m procmaps.Mapping) bool { return m.Path == "[vdso]" })
	mem, err := os.Open("/proc/self/mem")
	if err != nil {
		return nil
	}
	defer mem.Close()
	if i < 0 {
		return nil
	}
	image := make([]byte, mappings[i].End-mappings[i].Start)
	if _, err := mem.ReadAt(image, int64(mappings[i].Start)); err != nil {
		return nil
	}
	return image
})

func openOwnVDSO(context.Context) (rootfs.File, error) {
	if ownVDSO() == nil {
		return nil, fs.ErrNotExist
	}
	return memoryFile{bytes.NewReader(ownVDSO())}, nil
}

// A memoryFile is a file with no name, and its own description.
type memoryFile struct{ *bytes.Reader }

func (f memoryFile) Stat() (fs.FileInfo, error) { return f, nil }
func (memoryFile) Close() error                 { return nil }
func (memoryFile) Name() string                 { return "" }
func (memoryFile) Mode() fs.FileMode            { return 0o444 }
func (memoryFile) ModTime() time.Time           { return time.Time{} }
func (memoryFile) IsDir() bool                  { return false }
func (memoryFile) Sys() any                     { return nil }
