package rootfs

import (
	"encoding/binary"
	"io/fs"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func status(fi fs.FileInfo) (changed time.Time, links uint64) {
	if st, ok := fi.Sys().(*syscall.Stat_t); ok {
		return time.Unix(st.Ctim.Unix()), uint64(st.Nlink) //nolint:unconvert // its type differs between processors
	}
	return time.Time{}, 0
}

// getVersion is FS_IOC_GETVERSION. It differs from FS_IOC_GETFLAGS, whose
// number depends on the processor, only in the letter of its family.
const getVersion = unix.FS_IOC_GETFLAGS&^0xff00 | 'v'<<8

// complete adds what only an open file tells.
func (s *Stamp) complete(f fs.File) {
	file, ok := f.(*os.File)
	if !ok {
		return
	}
	conn, err := file.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Control(func(fd uintptr) { // a closed file tells nothing
		var st unix.Statx_t
		err := unix.Statx(int(fd), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &st)
		if err == nil && st.Mask&unix.STATX_BTIME != 0 && st.Btime.Sec != 0 {
			s.Born = time.Unix(st.Btime.Sec, int64(st.Btime.Nsec))
		}
		// The request states a long, but file systems store an int.
		var buf [8]byte
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, getVersion, uintptr(unsafe.Pointer(&buf)))
		if errno == 0 {
			s.Generation = binary.NativeEndian.Uint32(buf[:])
		}
		var fs unix.Statfs_t
		s.Overlay = unix.Fstatfs(int(fd), &fs) == nil && fs.Type == unix.OVERLAYFS_SUPER_MAGIC
	})
}
