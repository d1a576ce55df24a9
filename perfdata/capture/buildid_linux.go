package capture

import (
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/procmaps"
	"github.com/perfsym/perfsym/perfdata"
)

// buildIDs supplies the IDs that the kernel does not: those of mappings from
// before the recording, of the vDSO, of files whose first page was not in
// memory, and before Linux 5.12 of all files.
type buildIDs struct {
	root  fs.FS
	known map[fileKey]buildid.ID
	paths map[string]bool // those that the header has an ID for
}

// A fileKey stands for the content of a file.
type fileKey struct {
	path          string
	device, inode uint64
	changed       int64
}

const (
	maxBuildID = 20 // the kernel leaves out longer IDs too
	maxKnown   = 1 << 16
)

// Offsets in MMAP and MMAP2 records.
const miscAt, pidAt, addrAt, v1PathAt, fileAt, v2PathAt = 4, 8, 16, 40, 40, 72

// decodeMmap decodes what identifies the file of an MMAP or MMAP2 record.
func decodeMmap(record []byte) (m perfdata.Mmap) {
	order := binary.NativeEndian
	misc, file := order.Uint16(record[miscAt:]), record[fileAt:]
	m.PID, m.Data = int(order.Uint32(record[pidAt:])), misc&unix.PERF_RECORD_MISC_MMAP_DATA != 0
	m.Addr, m.Len = order.Uint64(record[addrAt:]), order.Uint64(record[addrAt+8:])
	if typeOf(record) == perfdata.TypeMmap {
		m.Path = unix.ByteSliceToString(record[v1PathAt:])
		return m
	}
	m.Path = unix.ByteSliceToString(record[v2PathAt:])
	if misc&unix.PERF_RECORD_MISC_MMAP_BUILD_ID != 0 {
		m.BuildID = buildid.ID(file[4:][:min(file[0], maxBuildID)])
	} else {
		m.Inode, m.InodeGeneration = order.Uint64(file[8:]), order.Uint64(file[16:])
	}
	return m
}

// withBuildID returns an MMAP2 record with id in the place of its inode.
func withBuildID(record []byte, id buildid.ID) []byte {
	order := binary.NativeEndian
	record = slices.Clone(record) // the ring's data is read-only
	order.PutUint16(record[miscAt:], order.Uint16(record[miscAt:])|unix.PERF_RECORD_MISC_MMAP_BUILD_ID)
	file := record[fileAt:][:4+maxBuildID]
	clear(file)
	file[0] = byte(copy(file[4:], id))
	return record
}

// firstAt reports whether this is the first call for path.
func (ids *buildIDs) firstAt(path string) bool {
	if ids.paths == nil || len(ids.paths) == maxKnown {
		ids.paths = make(map[string]bool)
	}
	seen := ids.paths[path]
	ids.paths[path] = true
	return !seen
}

// complete gives m, which was in place at the given time, the build ID and the
// inode generation of its file. A reader takes that ID as proof, so none is read
// from a file that has changed since.
func (ids *buildIDs) complete(m *perfdata.Mmap, at time.Time) {
	if m.Path == "[vdso]" {
		// 32-bit and 64-bit processes have different images.
		if addr, id := ownVDSO(); (addr>>32 == 0) == (m.Addr>>32 == 0) {
			m.BuildID = id
		}
	}
	if !isFile(m.Path) {
		return
	}
	for f, s := range candidates(ids.root, m) {
		unchanged := !s.Changed.After(at)
		if unchanged {
			m.BuildID = ids.read(fileKey{m.Path, s.Device, s.Inode, s.Changed.UnixNano()}, f)
			m.InodeGeneration = uint64(s.Generation)
		}
		f.Close()
		if unchanged {
			return
		}
	}
}

func (ids *buildIDs) read(key fileKey, f io.ReaderAt) buildid.ID {
	id, ok := ids.known[key]
	if !ok {
		if ids.known == nil || len(ids.known) == maxKnown {
			ids.known = make(map[fileKey]buildid.ID)
		}
		id, _ = buildid.Read(f) // a jitdump, for one, is not ELF
		if len(id) > maxBuildID {
			id = ""
		}
		ids.known[key] = id
	}
	return id
}

// ownVDSO returns the address and ID of this process's vDSO, if it can.
var ownVDSO = sync.OnceValues(func() (uint64, buildid.ID) {
	mem, err := os.Open("/proc/self/mem")
	if err != nil {
		return 0, ""
	}
	defer mem.Close()
	mappings, _ := procmaps.Read(os.Getpid())
	for _, m := range mappings {
		if m.Path == "[vdso]" {
			id, _ := buildid.Read(io.NewSectionReader(mem, int64(m.Start), int64(m.End-m.Start)))
			return m.Start, id
		}
	}
	return 0, ""
})
