package capture

import (
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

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
}

type fileKey struct {
	path         string
	major, minor uint32
	inode        uint64
	generation   uint64
}

const (
	maxBuildID = 20 // the kernel leaves out longer IDs too
	maxKnown   = 1 << 16
)

// Offsets in MMAP and MMAP2 records.
const miscAt, pidAt, addrAt, v1PathAt, fileAt, v2PathAt = 4, 8, 16, 40, 40, 72

// startOfMmap decodes what the two versions of the record share.
func startOfMmap(record []byte, pathAt int) (m perfdata.Mmap, misc uint16) {
	order := binary.NativeEndian
	m.PID, m.Addr = int(order.Uint32(record[pidAt:])), order.Uint64(record[addrAt:])
	m.Path = unix.ByteSliceToString(record[pathAt:])
	return m, order.Uint16(record[miscAt:])
}

// complete returns an MMAP2 record of code with its build ID, if there is one.
func (ids *buildIDs) complete(record []byte) []byte {
	order := binary.NativeEndian
	m, misc := startOfMmap(record, v2PathAt)
	if misc&(unix.PERF_RECORD_MISC_MMAP_DATA|unix.PERF_RECORD_MISC_MMAP_BUILD_ID) != 0 {
		return record
	}
	file := record[fileAt:]
	m.Major, m.Minor = order.Uint32(file), order.Uint32(file[4:])
	m.Inode, m.InodeGeneration = order.Uint64(file[8:]), order.Uint64(file[16:])
	id := ids.find(&m)
	if id == "" {
		return record
	}
	record = slices.Clone(record) // the ring's data is read-only
	order.PutUint16(record[miscAt:], misc|unix.PERF_RECORD_MISC_MMAP_BUILD_ID)
	file = record[fileAt:][:4+maxBuildID]
	clear(file)
	file[0] = byte(copy(file[4:], id))
	return record
}

// entryFor returns the ID of the code in an MMAP record, which has no room for
// one. It does so once for each file.
func (ids *buildIDs) entryFor(record []byte) (entry perfdata.BuildID, ok bool) {
	m, misc := startOfMmap(record, v1PathAt)
	if _, seen := ids.known[fileKey{path: m.Path}]; seen || !isFile(m.Path) || misc&unix.PERF_RECORD_MISC_MMAP_DATA != 0 {
		return entry, false
	}
	entry = perfdata.BuildID{Mode: perfdata.ModeUser, PID: -1, ID: ids.find(&m), Path: m.Path}
	return entry, entry.ID != ""
}

func isFile(path string) bool { return strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") }

// find returns the ID of what m maps, or "".
func (ids *buildIDs) find(m *perfdata.Mmap) buildid.ID {
	if m.Path == "[vdso]" {
		// 32-bit and 64-bit processes have different images.
		if addr, id := ownVDSO(); (addr>>32 == 0) == (m.Addr>>32 == 0) {
			return id
		}
	}
	if !isFile(m.Path) {
		return ""
	}
	key := fileKey{m.Path, m.Major, m.Minor, m.Inode, m.InodeGeneration}
	id, ok := ids.known[key]
	if !ok {
		if ids.known == nil || len(ids.known) == maxKnown {
			ids.known = make(map[fileKey]buildid.ID)
		}
		id = ids.read(m)
		ids.known[key] = id
	}
	return id
}

// read looks in the process's own root first, for it may be in a container,
// and then in ours, for it may have exited.
func (ids *buildIDs) read(m *perfdata.Mmap) buildid.ID {
	for _, name := range []string{fmt.Sprintf("proc/%d/root%s", m.PID, m.Path), m.Path[1:]} {
		fi, err := fs.Stat(ids.root, name)
		if err != nil || !fi.Mode().IsRegular() {
			continue
		}
		if st, ok := fi.Sys().(*syscall.Stat_t); ok && m.Inode != 0 && st.Ino != m.Inode {
			continue // another file has taken the name
		}
		f, err := ids.root.Open(name)
		if err != nil {
			continue
		}
		var id buildid.ID
		if r, ok := f.(io.ReaderAt); ok {
			id, _ = buildid.Read(r) // a jitdump, for one, is not ELF
		}
		f.Close()
		if len(id) <= maxBuildID {
			return id
		}
	}
	return ""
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
