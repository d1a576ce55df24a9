package capture

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/perfdata"
)

// A bpfFunc is the machine code of one function of a BPF program.
type bpfFunc struct {
	addr uint64
	size uint32
	name string // to be used if kallsyms has none
}

// describeBPF writes the BPF programs that are loaded already. kallsyms has
// their full names, but not their sizes, and other code can lie between them.
func (r *recorder) describeBPF() error {
	funcs := r.kernel.bpfFuncs()
	if len(funcs) == 0 {
		return nil
	}
	names := make(map[uint64]string)
	for addr, name := range kallsyms(r.kernel, "\t[bpf]") {
		names[addr] = string(name)
	}
	for _, f := range funcs {
		if name, ok := names[f.addr]; ok {
			f.name = name
		}
		rec := &perfdata.Ksymbol{
			RecordHeader: r.header(perfdata.ModeKernel, -1, 0),
			Addr:         f.addr, Len: f.size, Kind: perfdata.KsymbolBPF, Name: f.name,
		}
		if err := r.out.Write(rec); err != nil {
			return err
		}
	}
	return nil
}

// bpfProgInfo is the start of struct bpf_prog_info, as of Linux 4.18.
type bpfProgInfo struct {
	_              [2]uint32
	tag            [8]byte
	_              [48]byte
	name           [16]byte
	_              [24]byte
	nAddrs, nSizes uint32
	addrs, sizes   uint64 // pointers
}

// bpfFuncs lists nothing without CAP_SYS_ADMIN.
func (linux) bpfFuncs() (funcs []bpfFunc) {
	var next struct{ after, id, _ uint32 }
	for ; ; next.after = next.id {
		next.id = 0
		if _, err := bpf(unix.BPF_PROG_GET_NEXT_ID, &next); err != nil {
			return funcs
		}
		// The program may have been unloaded since.
		if fd, err := bpf(unix.BPF_PROG_GET_FD_BY_ID, &[3]uint32{next.id}); err == nil {
			funcs = append(funcs, funcsOfProgram(fd)...)
			unix.Close(fd)
		}
	}
}

func funcsOfProgram(fd int) []bpfFunc {
	var pins runtime.Pinner
	defer pins.Unpin()
	pointer := func(p unsafe.Pointer) uint64 {
		pins.Pin(p)
		return uint64(uintptr(p))
	}
	info := new(bpfProgInfo)
	query := struct {
		fd, size uint32
		info     uint64
	}{uint32(fd), uint32(unsafe.Sizeof(*info)), pointer(unsafe.Pointer(info))}

	// The first answer has the number of functions.
	if _, err := bpf(unix.BPF_OBJ_GET_INFO_BY_FD, &query); err != nil || info.nAddrs == 0 {
		return nil
	}
	n := info.nAddrs
	addrs, sizes := make([]uint64, n), make([]uint32, n)
	*info = bpfProgInfo{nAddrs: n, nSizes: n, addrs: pointer(unsafe.Pointer(&addrs[0])), sizes: pointer(unsafe.Pointer(&sizes[0]))}
	if _, err := bpf(unix.BPF_OBJ_GET_INFO_BY_FD, &query); err != nil {
		return nil
	}
	var funcs []bpfFunc
	for i, addr := range addrs {
		f := bpfFunc{addr, sizes[i], fmt.Sprintf("bpf_prog_%x", info.tag)}
		if name := unix.ByteSliceToString(info.name[:]); i == 0 && name != "" {
			f.name += "_" + name
		}
		if f.addr != 0 { // else it is hidden
			funcs = append(funcs, f)
		}
	}
	return funcs
}

// bpf makes the system call with a member of union bpf_attr.
func bpf[Attr any](command uintptr, attr *Attr) (int, error) {
	n, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(attr)), unsafe.Sizeof(*attr))
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}
