package capture

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

func TestKernelStartsAtTheFirstSymbolThatKallsymsHas(t *testing.T) {
	for list, want := range map[string]string{
		"2000 T _stext\n3000 T x_text\n5000 T _etext\n": "[kernel.kallsyms]_stext 2000+3000",
		"1000 T _text\n2000 T _stext\n5000 T _etext\n":  "[kernel.kallsyms]_text 1000+4000",
		"1000 T _stext\n1000 T _text\n5000 T _etext\n":  "[kernel.kallsyms]_text 1000+4000",
		"0000 T _stext\n0000 T _etext\n":                "[kernel.kallsyms]_text 0+0",
	} {
		m := newModel()
		m.files("proc/kallsyms", list, "sys/kernel/notes", note("kernel-build-id-0123"))
		s, r := m.record(t, Options{})
		text := only[*perfdata.Mmap](rest(t, s, r))[0]
		got := fmt.Sprintf("%s %x+%x", text.Path, text.PgOff, text.Len)
		if got != want || r.Info().BuildIDs[0].Path != "[kernel.kallsyms]" || (droppedNames(s) != "") != (text.Len == 0) {
			t.Errorf("%q: got %s, IDs %v and dropped %q; want %s", list, got, r.Info().BuildIDs, droppedNames(s), want)
		}
	}
}

func TestEarlierBPFProgramsAreDescribed(t *testing.T) {
	for event, want := range map[string][]string{
		"cycles":   {"9000+40 bpf_prog_01_a_name_of_more_than_15_bytes", "9100+10 bpf_prog_02"},
		"cycles:u": nil,
	} {
		m := newModel()
		m.files("proc/kallsyms", "1000 T _text\n2000 T _etext\n9000 t bpf_prog_01_a_name_of_more_than_15_bytes\t[bpf]\n")
		m.bpf = []bpfFunc{{0x9000, 0x40, "bpf_prog_01_a_name_of_more_"}, {0x9100, 0x10, "bpf_prog_02"}}
		s, r := m.record(t, Options{Events: []string{event}})
		var got []string
		for _, k := range only[*perfdata.Ksymbol](rest(t, s, r)) {
			got = append(got, fmt.Sprintf("%x+%x %s", k.Addr, k.Len, k.Name))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", event, got, want)
		}
	}
}

// The program is attached to nothing, and goes with its descriptor.
func TestBPFProgramIsWhereKallsymsSays(t *testing.T) {
	testenv.LinuxAMD64(t)
	code := []byte{0xb7, 0, 0, 0, 0, 0, 0, 0, 0x95, 0, 0, 0, 0, 0, 0, 0} // r0 = 0; exit
	license := []byte("BSD\x00")
	var pins runtime.Pinner
	defer pins.Unpin()
	var attr [64]byte
	for at, b := range map[int][]byte{8: code, 16: license} {
		pins.Pin(&b[0])
		binary.NativeEndian.PutUint64(attr[at:], uint64(uintptr(unsafe.Pointer(&b[0]))))
	}
	attr[0], attr[4] = unix.BPF_PROG_TYPE_SOCKET_FILTER, 2
	name := fmt.Sprint("test_", os.Getpid())
	copy(attr[48:], name)
	fd, err := bpf(unix.BPF_PROG_LOAD, &attr)
	if err != nil || os.Getuid() != 0 {
		t.Skipf("loading and listing BPF programs needs root: %v", err)
	}
	defer unix.Close(fd)

	list, _ := os.ReadFile("/proc/kallsyms")
	for line := range strings.Lines(string(list)) {
		if f := strings.Fields(line); strings.HasSuffix(f[2], name) {
			addr, _ := strconv.ParseUint(f[0], 16, 64)
			funcs := linux{}.bpfFuncs()
			if !slices.ContainsFunc(funcs, func(b bpfFunc) bool { return b.addr == addr && b.name == f[2] && b.size > 0 && b.size < 256 }) {
				t.Errorf("got %x, want one for %s", funcs, line)
			}
			return
		}
	}
	t.Skip("this kernel's kallsyms lists no BPF programs")
}

// mappedCopy copies this program, and returns a mapping of the copy and its ID.
func mappedCopy(t *testing.T) (perfdata.Mmap, buildid.ID) {
	m := newModel()
	id := m.addOwnBinary(t, "app")
	path := filepath.Join(t.TempDir(), "app")
	var st unix.Stat_t
	if err := os.WriteFile(path, m.MapFS["app"].Data, 0o600); err != nil || unix.Stat(path, &st) != nil {
		t.Fatal(err)
	}
	return perfdata.Mmap{RecordHeader: perfdata.RecordHeader{PID: modelPID}, Path: path, Inode: st.Ino}, id
}

// overwriteID changes the build ID of a file in place.
func overwriteID(t *testing.T, path string, id buildid.ID) (other buildid.ID) {
	other = buildid.ID(strings.Repeat("x", len(id)))
	b, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, bytes.Replace(b, []byte(id), []byte(other), 1), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return other
}

func TestBuildIDIsReadOnlyFromTheFileThatWasMapped(t *testing.T) {
	mapping, id := mappedCopy(t)
	ids := buildIDs{root: linux{}}
	complete := func(m perfdata.Mmap, at time.Time) perfdata.Mmap {
		ids.complete(&m, at)
		return m
	}
	mapped := time.Now()
	whole := complete(mapping, mapped)
	if whole.BuildID != id {
		t.Fatalf("got ID %v, want %v", whole.BuildID, id)
	}
	otherInode, otherGeneration := mapping, mapping
	otherInode.Inode++
	otherGeneration.InodeGeneration = whole.InodeGeneration + 1
	if got := complete(otherInode, mapped).BuildID; got != "" {
		t.Errorf("another inode has the ID %v", got)
	}
	if got := complete(otherGeneration, mapped).BuildID; got != "" && whole.InodeGeneration != 0 {
		t.Errorf("another generation has the ID %v", got)
	}

	testenv.Check(t, testenv.AwaitFileClock(0))
	other := overwriteID(t, mapping.Path, id)
	if before, after := complete(mapping, mapped).BuildID, complete(mapping, time.Now()).BuildID; before != "" || after != other {
		t.Errorf("mappings from before and after a change have the IDs %q and %q, want none and %q", before, after, other)
	}
}

func TestGenerationIsThatOfLsattr(t *testing.T) {
	lsattr := testenv.Tool(t, "lsattr")
	m, _ := mappedCopy(t)
	var fs unix.Statfs_t
	if err := unix.Statfs(m.Path, &fs); err != nil || fs.Type != unix.EXT4_SUPER_MAGIC {
		t.Skip("the temporary directory is not on ext4")
	}
	(&buildIDs{root: linux{}}).complete(&m, time.Now())
	if want := strings.Fields(testenv.Run(t, "", lsattr, "-v", m.Path))[0]; fmt.Sprint(m.InodeGeneration) != want {
		t.Errorf("got generation %d, want %s", m.InodeGeneration, want)
	}
}

func TestCacheGetsTheFilesOfSampledProcesses(t *testing.T) {
	const child = modelPID + 1
	record := func(typ perfdata.Type, misc uint16, body ...uint64) []byte {
		b := binary.NativeEndian.AppendUint32(nil, uint32(typ))
		return append(binary.NativeEndian.AppendUint16(b, misc), append([]byte{0, 0}, words(body...)...)...)
	}
	sample := func(pid int) []byte { return record(perfdata.TypeSample, 0, 0x1000, pair(pid, pid), 1, 0) }
	fork := record(perfdata.TypeFork, 0, pair(child, modelPID), pair(child, modelPID), 1, pair(modelPID, modelPID), 1, 0)
	exec := record(perfdata.TypeComm, unix.PERF_RECORD_MISC_COMM_EXEC, pair(child, child), 0, pair(child, child), 1, 0)
	for name, tt := range map[string]struct {
		records        [][]byte
		change         string
		cached, warned bool
	}{
		"sampled":              {records: [][]byte{sample(modelPID)}, cached: true},
		"not sampled":          {records: [][]byte{sample(child)}},
		"child, read first":    {records: [][]byte{sample(child), fork}, cached: true},
		"child after its exec": {records: [][]byte{exec, sample(child), fork}},
		"deleted":              {records: [][]byte{sample(modelPID)}, change: "delete", cached: true},
		"overwritten":          {records: [][]byte{sample(modelPID)}, change: "overwrite", warned: true},
	} {
		m, id := mappedCopy(t)
		m.BuildID = id
		dir := t.TempDir()
		k := newKeeper(linux{}, buildid.NewCache(dir))
		k.noteMapping(&m)
		for _, r := range tt.records {
			k.note(layout{}, r)
		}
		switch tt.change {
		case "delete":
			os.Remove(m.Path)
		case "overwrite":
			overwriteID(t, m.Path, id)
		}
		warnings := k.save(t.Context())
		k.close()
		f, err := os.Open(filepath.Join(dir, m.Path, id.String(), "elf"))
		if (err == nil) != tt.cached || (warnings != nil) != tt.warned {
			t.Errorf("%s: opening the copy gives %v, and the warnings are %q", name, err, warnings)
		}
		if err == nil {
			got, _ := io.ReadAll(f)
			if want, _ := os.ReadFile("/proc/self/exe"); !bytes.Equal(got, want) {
				t.Errorf("%s: the copy differs", name)
			}
			f.Close()
		}
	}
}
