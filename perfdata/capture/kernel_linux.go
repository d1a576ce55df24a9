package capture

import (
	"io/fs"
	"math/bits"
	"os"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/perfdata"
)

// A kernel has the system calls that are special to perf events, and the files
// of the machine. Tests put models of other kernels and PMUs in its place.
type kernel interface {
	fs.FS
	openEvent(attr *perfdata.Attr, tid, cpu, leader int) (fd int, err error)
	setFilter(fd int, filter string) error
	ioctl(fd int, request uint, arg int) error
	read(fd int, b []byte) (int, error)
	mmap(fd, size int) ([]byte, error)
	munmap(b []byte) error
	bpfFuncs() []bpfFunc
}

// linux is the running kernel.
type linux struct{}

// Open does not block on a FIFO, which a profiled program could put in the
// place of a file that it has mapped.
func (linux) Open(name string) (fs.File, error) {
	f, err := os.OpenFile("/"+name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// ReadFile starts with a large read. [fs.ReadFile] by itself would ask a sysctl
// for one byte, and a second read of one gives nothing.
func (linux) ReadFile(name string) ([]byte, error) { return os.ReadFile("/" + name) }

func (linux) Stat(name string) (fs.FileInfo, error) { return os.Stat("/" + name) }

func (linux) ioctl(fd int, request uint, arg int) error { return unix.IoctlSetInt(fd, request, arg) }

func (linux) setFilter(fd int, filter string) error {
	text, err := unix.BytePtrFromString(filter)
	if err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.PERF_EVENT_IOC_SET_FILTER, uintptr(unsafe.Pointer(text))); errno != 0 {
		return errno
	}
	return nil
}

func (linux) read(fd int, b []byte) (int, error) { return unix.Read(fd, b) }

func (linux) mmap(fd, size int) ([]byte, error) {
	return unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

func (linux) munmap(b []byte) error { return unix.Munmap(b) }

func (linux) openEvent(a *perfdata.Attr, tid, cpu, leader int) (int, error) {
	attr := unix.PerfEventAttr{
		Type: uint32(a.Type), Config: a.Config, Ext1: a.Config1, Ext2: a.Config2,
		Sample: a.SamplePeriod, Sample_type: uint64(a.SampleType), Read_format: uint64(a.ReadFormat),
		Bits: nativeFlags(a), Clockid: a.ClockID, Branch_sample_type: uint64(a.BranchSampleType),
		Sample_regs_user: a.SampleRegsUser, Sample_stack_user: a.SampleStackUser,
	}
	attr.Size = uint32(unsafe.Sizeof(attr))
	// PERF_FLAG_FD_CLOEXEC came only in Linux 3.14. The lock keeps a fork from
	// seeing the descriptor before it is marked.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.PerfEventOpen(&attr, tid, cpu, leader, 0)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	return fd, err
}

// nativeFlags lays out the attr's bit fields as this machine's C compiler does.
func nativeFlags(a *perfdata.Attr) uint64 {
	const preciseShift = 15
	if cpu.IsBigEndian {
		return bits.Reverse64(uint64(a.Flags)) | uint64(a.PreciseIP)<<(62-preciseShift)
	}
	return uint64(a.Flags) | uint64(a.PreciseIP)<<preciseShift
}

// sysctl returns the value of kernel.NAME.
func sysctl(root fs.FS, name string) (value int, ok bool) {
	text, _ := readText(root, "proc/sys/kernel/"+name)
	value, err := strconv.Atoi(text)
	return value, err == nil
}
