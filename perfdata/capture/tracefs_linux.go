package capture

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/bits"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/cpu"

	"github.com/perfsym/perfsym/perfdata"
)

// findTracefs returns the directory where tracefs is mounted. This package
// never mounts it.
func findTracefs(root fs.FS) (string, error) {
	dirs := []string{"sys/kernel/tracing"}
	mounts, _ := readText(root, "proc/self/mounts") // without them, the usual place is tried
	for line := range strings.Lines(mounts) {
		switch f := strings.Fields(line); {
		case len(f) < 3:
		case f[2] == "tracefs":
			dirs = append(dirs, strings.TrimPrefix(f[1], "/"))
		case f[2] == "debugfs":
			dirs = append(dirs, path.Join(f[1], "tracing")[1:])
		}
	}
	var denied error
	for _, dir := range dirs {
		_, err := fs.ReadFile(root, dir+"/events/header_page")
		if err == nil {
			return dir, nil
		}
		if denied == nil && errors.Is(err, fs.ErrPermission) {
			denied = fmt.Errorf("tracepoints are listed in /%s: %w; record as root, or have root let your group read it", dir, fs.ErrPermission)
		}
	}
	if denied != nil {
		return "", denied
	}
	if types, err := readText(root, "proc/filesystems"); err == nil && !strings.Contains(types, "tracefs") {
		return "", errors.New("tracepoints need tracefs, which this kernel was built without")
	}
	return "", errors.New("tracepoints need tracefs, which is not mounted; root can run: mount -t tracefs nodev /sys/kernel/tracing")
}

// tracepoints returns a copy of e for each tracepoint that matches the patterns.
func (e event) tracepoints(root fs.FS, system, name string) ([]event, error) {
	dir, err := findTracefs(root)
	if err != nil {
		return nil, err
	}
	files, err := fs.Glob(root, dir+"/events/"+system+"/"+name+"/id")
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("no tracepoint matches; those of this kernel are in /%s/available_events", dir)
	}
	events := make([]event, len(files))
	for i, file := range files {
		text, err := readText(root, file)
		if err == nil {
			e.config[0], err = strconv.ParseUint(text, 10, 64)
		}
		if err != nil {
			return nil, fmt.Errorf("reading a tracepoint's number: %w", err)
		}
		e.pmu, e.tracepoint = perfdata.EventTracepoint, path.Dir(file)
		events[i] = e
		full := path.Base(path.Dir(e.tracepoint)) + ":" + path.Base(e.tracepoint)
		events[i].name = strings.Replace(e.name, system+":"+name, full, 1)
	}
	return events, nil
}

// tracingData returns the header feature that holds the formats of tracepoints,
// given their directories, which are TRACEFS/events/SYSTEM/NAME.
func tracingData(root fs.FS, dirs []string) ([]byte, error) {
	tracefs := path.Join(dirs[0], "../../..")
	systems := make(map[string][]string)
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		system := path.Base(path.Dir(dir))
		systems[system] = append(systems[system], dir)
	}

	order := binary.NativeEndian
	b := []byte("\x17\x08\x44tracing0.6\x00")
	var failed error
	addFile := func(name string) {
		text, err := fs.ReadFile(root, name)
		if err != nil {
			failed = fmt.Errorf("capture: reading the formats of tracepoints: %w", err)
		}
		b = append(order.AppendUint64(b, uint64(len(text))), text...)
	}
	var bigEndian byte
	if cpu.IsBigEndian {
		bigEndian = 1
	}
	b = append(b, bigEndian, bits.UintSize/8)
	b = order.AppendUint32(b, uint32(os.Getpagesize()))
	for _, name := range []string{"header_page", "header_event"} {
		b = append(b, name+"\x00"...)
		addFile(tracefs + "/events/" + name)
	}
	b = order.AppendUint32(b, 0) // ftrace's own formats go with the others
	b = order.AppendUint32(b, uint32(len(systems)))
	for _, system := range slices.Sorted(maps.Keys(systems)) {
		b = append(b, system+"\x00"...)
		b = order.AppendUint32(b, uint32(len(systems[system])))
		for _, dir := range systems[system] {
			addFile(dir + "/format")
		}
	}
	b = order.AppendUint32(b, 0) // kallsyms
	// Without the kernel's constant strings, a few fields print as addresses.
	constants, _ := fs.ReadFile(root, tracefs+"/printk_formats")
	b = append(order.AppendUint32(b, uint32(len(constants))), constants...)
	return order.AppendUint64(b, 0), failed // the names of processes are in the records
}
